"""The backends `onnx` and `tflite`, on runtimes that misbehave and on real ones."""

import pytest
from conftest import ROOT, import_runtime
from drivers import messages
from small_models import gated_onnx, gated_tflite

OUTCOMES = {
    "pass": "list bare dict namedtuple iterator tensor",
    "mismatch": "float64 reshaped numbers twice nothing",
    "unsupported": "not_implemented not_supposed_to no_kernel caused tool_lacks",
    "error": "misnamed wrapped_tool_dies memory system unknown",
    "crash": "tool_dies",
    "internal": "slip",
}
SUMS = """
    def case(name, type, second, values, invalid=False):
        a, b, y = Input("a", (type[0], [2], *type[1:])), Input("b", (type[0], [len(second)], *type[1:])), Output("y", (type[0], [2], *type[1:]))
        Model().Operation("ADD", a, b, 0).To(y)
        example = Example({a: [100, 2], b: second, y: values}, name=name).DisableLifeTimeVariation()
        if invalid:
            example.ExpectFailure()

    case("right", ["TENSOR_FLOAT32"], [3, 4], [103, 6])
    case("wrong", ["TENSOR_FLOAT32"], [3, 4], [103, 7])
    case("bytes", ["TENSOR_QUANT8_ASYMM", 1.0, 0], [100, 4], [200, 6])
    case("invalid", ["TENSOR_FLOAT32"], [3, 4, 5], [0, 0], invalid=True)
"""  # noqa: E501


@pytest.fixture
def onnx():
    return import_runtime("onnx")


@pytest.fixture
def sums(write):
    return write("sums.mod.py", SUMS)


def options(backend, **given):
    return ["-b", backend, *(word for pair in given.items() for word in ("-o", "=".join(pair)))]


def by_name(run):
    return {n.partition("_")[2]: o for n, o in zip(run.names, run.outcomes, strict=True)}


def test_what_each_answer_of_a_runtime_means(cli, write, onnx):
    from python_runtimes import ANSWERS

    spec = f"""
        for place, name in enumerate({list(ANSWERS)}):
            x, y = Input("x", "TENSOR_FLOAT32", "{{2}}"), Output("y", "TENSOR_FLOAT32", "{{2}}")
            Model().Operation("NEG", x).To(y)
            Example({{x: [place, 5], y: [-place, -5]}}, name=name).DisableLifeTimeVariation()
    """
    backend = options("onnx", function="python_runtimes:by_first_input")
    run = cli("run", write("neg.mod.py", spec), *backend, "--jobs", 1)
    assert by_name(run) == {n: o for o, names in OUTCOMES.items() for n in names.split()}
    said = dict(zip(by_name(run), messages(run), strict=True))
    assert said["no_kernel"] == "RuntimeError: no kernel for Neg"
    assert "python_runtimes, line" in said["slip"]


def test_the_standard_interface(cli, three_cases, sums, onnx):
    given = {"device": "NPU:1", "opset": "13", "argument.level": "3"}
    backend = options("onnx", module="python_runtimes:Standard", **given)
    run = cli("run", three_cases, sums, "-k", "first,right", *backend)
    assert run.outcomes == ["pass", "unsupported"] and "is_compatible" in messages(run)[1]
    assert run.observed[0]["rewrites"] == ["opset 13"]
    checked = cli("run", three_cases, *options("onnx", module="python_runtimes:Instance"))
    assert checked.outcomes == ["pass"] * 3


@pytest.mark.parametrize(
    ("given", "problem"),
    [
        ({}, 'one of the options "module" and "function"'),
        ({"function": "python_runtimes"}, "a module and a function"),
        ({"function": "python_runtimes.py:adds"}, "needs the name of a module"),
        ({"function": "python_runtimes:add"}, 'did you mean "adds"'),
        ({"function": "python_runtimes:adds", "argument.x": "1"}, "unexpected keyword argument"),
        ({"module": "python_runtimes"}, "has no prepare"),
        ({"module": "python_runtimes:Standard"}, 'does not support the device "CPU"'),
        ({"module": "python_runtimes:Instance", "opset": "9"}, "must be 13 or more"),
    ],
)
def test_a_wrong_option_stops_the_run(onnx, given, problem):
    from nncts import api

    with pytest.raises(api.BackendUnavailable) as raised:
        api.start("onnx", given)
    assert problem in f"{raised.value} {raised.value.hint}"


@pytest.mark.parametrize(
    ("given", "rejected", "outcome"),
    [
        ("function: 'python_runtimes:adds'", "shapes differ", "pass"),
        ("function: 'python_runtimes:adds'", "other words", "unsupported"),
        (
            "function: 'python_runtimes:adds', argument.says: bad or unknown op",
            "bad",
            "unsupported",
        ),
        ("function: 'python_runtimes:adds', argument.says: bad DMA failed", "bad", "error"),
        ("function: 'python_runtimes:always_refuses'", "shapes differ", "error"),
        ("function: 'python_runtimes:slips'", "shapes differ", "internal"),
    ],
)
def test_only_a_working_runtimes_listed_refusal_passes(
    cli, write, sums, onnx, given, rejected, outcome
):
    setup = f"{{backend: onnx, options: {{{given}}}, rejected: [{rejected}]}}"
    write("config.yaml", f"nncts: {{setups: {{mine: {setup}}}}}")
    assert cli("run", sums, "-k", "invalid", "-b", "mine").outcomes == [outcome]


def test_onnxruntimes_own_backend(cli, sums, onnxruntime, tmp_path):
    model = gated_onnx(tmp_path / "gated.onnx")
    run = cli("run", sums, model, *options("onnx", module="onnxruntime.backend"))
    outcomes = dict(zip(run.names, run.outcomes, strict=True))
    assert outcomes.pop("sums_wrong") == "mismatch"
    assert set(outcomes.values()) == {"pass"} and len(outcomes) > 8
    assert run.stored["driver"]["runtime"] == f"ONNX Runtime {onnxruntime.__version__}"


def test_a_model_is_never_given_an_older_opset(cli, onnxruntime, tmp_path):
    backend = options("onnx", module="onnxruntime.backend", opset="16")
    run = cli("run", gated_onnx(tmp_path / "gated.onnx"), *backend)
    assert set(run.outcomes) == {"unsupported"} and "has opset 17" in messages(run)[0]


def test_a_tflite_function_is_part_of_the_build(cli, write, litert, tmp_path):
    source = """
        from ai_edge_litert.interpreter import Interpreter

        def load(model):
            run = Interpreter(model_content=model).get_signature_runner()
            return lambda inputs: run(**dict(zip(sorted(run.get_input_details()), inputs)))
    """
    model, backend = (
        gated_tflite(tmp_path / "gated.tflite"),
        options("tflite", function="mine:load"),
    )
    for shard in 1, 2:
        write("mine.py", f"{source}    # build {shard}")
        run = cli("run", model, *backend, "--shard", f"{shard}/2", "--json", f"{shard}.json")
        assert set(run.outcomes) == {"pass"}
    assert "their driver files differ: mine" in cli("report", "1.json", "2.json").stderr


@pytest.mark.parametrize(
    ("name", "package", "backend", "invalid"),
    [
        ("tract", "tract", ["--config", ROOT / "examples/config.yaml", "-b", "tract"], "pass"),
        ("iree", "iree.compiler", ["-b", "onnx", "-o", "outputs=signless"], "unsupported"),
        ("tosa", "tosa_tools", ["-b", "tflite", "-o", "outputs=raw"], "unsupported"),
    ],
)
def test_the_examples(cli, sums, tmp_path, name, package, backend, invalid):
    import_runtime(package)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    source = (ROOT / "examples" / f"{name}_runtime.py").read_text().rpartition('"""')[2]
    if "--config" in backend:
        source += backend[1].read_text()
    else:
        backend = [*backend, "-o", f"function=examples.{name}_runtime:load", "-o", "model=path"]
    assert sum(line.strip()[:1] not in "#" for line in source.splitlines()) <= 10
    run = cli("run", sums, *backend, "--timeout", 300, "--jobs", 1)
    assert run.outcomes == ["pass", "mismatch", "pass", invalid]
