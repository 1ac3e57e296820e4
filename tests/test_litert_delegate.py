"""Delegates that earn no pass."""

import subprocess

import pytest
from conftest import ROOT

pytestmark = pytest.mark.usefixtures("litert")

# It computes nothing. By its option it claims no node, `all`, the `first` or the `third`. With
# `scribble`, it claims the first and overwrites the model's input.
SOURCE = """
#include <stdio.h>
#include <string.h>

typedef struct { void *calls[5]; int code; const char *name; int version; void *rest[3]; } Kernel;
typedef struct Context {
    size_t tensor_count;
    int (*get_plan)(struct Context *, void **);
    struct { int type; float *data; } *first_tensor;
    void *others[5];
    int (*replace_nodes)(struct Context *, Kernel, void *, void *);
} Context;

static char mode[16];

static int succeed(void) { return 0; }

static void *start(Context *context, struct { void *delegate; int *nodes; } *partition) {
    fprintf(stderr, "a partition of %d\\n", partition->nodes[0]);
    return 0;
}

static int invoke(Context *context) {
    if (!strcmp(mode, "scribble")) context->first_tensor->data[0] = 9;
    return 0;
}

static int claim(Context *context, void *delegate) {
    Kernel kernel = {{start, 0, succeed, invoke}, 0, "Idle", 1};
    int size_and_node[] = {1, strcmp(mode, "third") ? 0 : 2};
    void *nodes = size_and_node;
    if (!strcmp(mode, "all")) context->get_plan(context, &nodes);
    return context->replace_nodes(context, kernel, nodes, delegate);
}

void *tflite_plugin_create_delegate(char **keys, char **values, size_t count, void report(char *)) {
    static struct { void *data, *prepare, *rest[5]; } delegate = {0, succeed};
    if (!count) return &delegate;
    if (!strstr("all first third scribble", values[0])) {
        report("no such setting");
        return 0;
    }
    strcpy(mode, values[0]);
    delegate.prepare = claim;
    return &delegate;
}

void tflite_plugin_destroy_delegate(void *delegate) {}
"""


@pytest.fixture
def run_delegate(cli, write, tmp_path):
    library = tmp_path / "idle.so"
    subprocess.run(
        ["cc", "-w", "-shared", "-fPIC", "-o", library, write("idle.c", SOURCE)], check=True
    )

    def run(spec, *options, more=(), backend="litert"):
        settings = [word for option in (f"delegate={library}", *options) for word in ("-o", option)]
        return cli("run", spec, "--backend", backend, "--jobs", 1, *settings, *more)

    return run


def test_a_delegate_that_claims_no_node_passes_nothing(run_delegate, three_cases):
    run = run_delegate(three_cases)
    assert run.outcomes == ["unsupported"] * 3
    assert run.observed[0]["message"] == "the delegate left NEG on the CPU"
    assert run.stored["driver"]["device"] == "idle.so"


def test_a_refusal_by_the_cpu_kernel_is_not_the_delegates(run_delegate, shared):
    run = run_delegate(shared / "corpus/aosp/V1_3_cts_only/conv2d_v1_3_invalid_rank.mod.py")
    assert set(run.outcomes) == {"unsupported"}


def test_a_delegate_that_computes_nothing_passes_nothing(run_delegate, write):
    """Zeros would match a fresh buffer, and LiteRT itself works out a rank as it prepares."""
    spec = write(
        "idle.mod.py",
        """
        x = Input("x", "TENSOR_FLOAT32", "{2}")
        for operation, y, values in (
            ("RELU", Output("y", "TENSOR_FLOAT32", "{2}"), [0, 0]),
            ("RANK", Output("y", "INT32", "{}"), [1]),
        ):
            Model().Operation(operation, x).To(y)
            Example({x: [-1, -2], y: values}, name=operation).DisableLifeTimeVariation()
        """,
    )
    assert run_delegate(spec, "delegate.claims=all").outcomes == ["mismatch", "mismatch"]


def test_nor_does_it_where_the_cpu_passes_its_result_on(run_delegate, write):
    """A fresh buffer holds zeros, and LiteRT works out a product of constants as it prepares."""
    spec = write(
        "passed_on.mod.py",
        """
        x = Input("x", "TENSOR_FLOAT32", "{2}")
        y = Output("y", "TENSOR_FLOAT32", "{1}")
        Model().Operation("REDUCE_SUM", x, [0], False).To(y)
        Example({x: [1, -1], y: [0]}, name="zero").DisableLifeTimeVariation()

        Model().Operation("REDUCE_PROD", Float32Vector("x", [2, 3]), [0], False).To(y)
        Example({y: [6]}, name="folded").DisableLifeTimeVariation()
        """,
    )
    assert run_delegate(spec).outcomes == ["unsupported"] * 2
    assert run_delegate(spec, "delegate.claims=first").outcomes == ["mismatch"] * 2


def test_nor_is_it_judged_by_a_cast_to_or_from_a_scale(run_delegate):
    """LiteRT's GPU casts to and from real values, and its CPU kernel stored ones."""
    names = "wider_types_equal_int8,wider_types_max_pool_2d_uint8"
    spec = ROOT / "specs/modern/wider_types.mod.py"
    run = run_delegate(spec, "delegate.claims=all", more=["-k", names])
    assert run.outcomes == ["unsupported"] * 2
    assert all("does not define a CAST" in seen["message"] for seen in run.observed)


def test_nor_is_it_blamed_for_dynamic_tensors_or_a_crash_of_the_cpu(run_delegate):
    run = run_delegate(ROOT / "specs", more=["--op", "FILL,TILE,QUANTIZED_LSTM,WHILE"])
    assert set(run.outcomes) == {"unsupported"}
    assert any("shapes are found during the run" in seen["message"] for seen in run.observed)
    assert any("a CPU kernel crashes" in seen["message"] for seen in run.observed)


CHAIN = """
    x, y = Input("x", "TENSOR_FLOAT32", "{4}"), Output("y", "TENSOR_FLOAT32", "{4}")
    a, b, c = (Internal(name, "TENSOR_FLOAT32", "{4}") for name in "abc")
    model = Model().Operation("ABS", x).To(a).Operation("SQRT", a).To(b)
    model = model.Operation("ABS", b).To(c).Operation("SQRT", c).To(y)
    Example({x: [1, 0, 1, 0], y: [1, 0, 1, 0]}).DisableLifeTimeVariation()
"""


def test_a_delegate_gets_the_partitions_of_an_application(run_delegate, write):
    (seen,) = run_delegate(write("chain.mod.py", CHAIN), "delegate.claims=all").observed
    assert "a partition of 4" in seen["log"]


def test_a_result_does_not_inherit_the_values_of_an_earlier_tensor(run_delegate, write):
    """The third node's result would get the memory of the first's, which has the right values."""
    spec = write("chain.mod.py", CHAIN)
    run = run_delegate(spec, "delegate.claims=third", backend="faulty_runtimes:third_node_tested")
    assert run.outcomes == ["mismatch"]


def test_a_delegate_that_overwrites_an_input_is_caught(run_delegate, three_cases):
    seen = run_delegate(three_cases, "delegate.claims=scribble").observed[0]
    assert "input" in [mismatch["kind"] for mismatch in seen["mismatches"]]


@pytest.mark.parametrize(
    ("option", "words"),
    [("delegate.claims=some", "no such setting"), ("kernels=xnnpack", "cannot be combined")],
)
def test_a_delegate_that_cannot_start_is_one_error(run_delegate, three_cases, option, words):
    run = run_delegate(three_cases, option)
    assert run.exit_code == 2
    assert words in run.stderr
