"""Delegates that earn no pass."""

import subprocess

import pytest

pytestmark = pytest.mark.usefixtures("litert")

# With no option it claims no node. Otherwise it claims `all` or the `first`, and computes nothing.
SOURCE = """
#include <string.h>

typedef struct { void *calls[5]; int code; const char *name; int version; void *rest[3]; } Kernel;
typedef struct Context {
    size_t tensor_count;
    int (*get_plan)(struct Context *, void **);
    void *others[6];
    int (*replace_nodes)(struct Context *, Kernel, void *, void *);
} Context;

static int succeed(void) { return 0; }

static int claim_all(Context *context, void *delegate) {
    Kernel kernel = {{0, 0, succeed, succeed}, 0, "Idle", 1};
    void *plan;
    context->get_plan(context, &plan);
    return context->replace_nodes(context, kernel, plan, delegate);
}

static int claim_first(Context *context, void *delegate) {
    Kernel kernel = {{0, 0, succeed, succeed}, 0, "Idle", 1};
    int size_and_node[] = {1, 0};
    return context->replace_nodes(context, kernel, size_and_node, delegate);
}

void *tflite_plugin_create_delegate(char **keys, char **values, size_t count, void report(char *)) {
    static struct { void *data, *prepare, *rest[5]; } delegate = {0, succeed};
    if (!count) return &delegate;
    if (!strcmp(values[0], "all")) delegate.prepare = claim_all;
    else if (!strcmp(values[0], "first")) delegate.prepare = claim_first;
    else {
        report("no such setting");
        return 0;
    }
    return &delegate;
}

void tflite_plugin_destroy_delegate(void *delegate) {}
"""


@pytest.fixture
def run_delegate(cli, write, tmp_path):
    library = tmp_path / "idle.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, write("idle.c", SOURCE)], check=True)

    def run(spec, *options):
        settings = [word for option in (f"delegate={library}", *options) for word in ("-o", option)]
        return cli("run", spec, "--backend", "litert", "--jobs", 1, *settings)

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


@pytest.mark.parametrize(
    ("option", "words"),
    [("delegate.claims=some", "no such setting"), ("kernels=xnnpack", "cannot be combined")],
)
def test_a_delegate_that_cannot_start_is_one_error(run_delegate, three_cases, option, words):
    run = run_delegate(three_cases, option)
    assert run.exit_code == 2
    assert words in run.stderr
