"""The `nnapi` backend and the C driver, which must behave alike, on a small test library."""

import shutil

import pytest
from conftest import ROOT
from drivers import ENDLESS_LOOP, MUST_FAIL, assert_group_ends, messages, through_exec

UNARY = """
    x, y = Input("x", ("{type}", {shape})), Output("y", ("{type}", {shape}))
    Model().Operation("{operation}", x).To(y)
    Example({{x: {x}, y: {y}}}).DisableLifeTimeVariation()
"""
FILL = 0xA5A5A5A5 - 2**32


def route_arguments(built, route, library, device):
    options = {"library": library, "device": device}
    given = [(name, value) for name, value in options.items() if value is not None]
    if route == "python":
        return ["-b", "nnapi", *(f"-o{name}={value}" for name, value in given)]
    return through_exec(built.driver(), *(w for name, value in given for w in (f"--{name}", value)))


@pytest.fixture(params=["python", "c"])
def nnapi(request, cli, built, tmp_path):
    def run(*arguments, fault="", device="npu", first_level=False, env=(), **options):
        library = options.get("library", built.library(first_level))
        route = route_arguments(built, request.param, library, device)
        trace = tmp_path / "trace"
        trace.write_text("")
        env = {"FAULT": fault, "TRACE": str(trace), **dict(env)}
        finished = cli("run", *arguments, *route, env=env, cwd=ROOT)
        finished.calls = trace.read_text().splitlines()
        return finished

    return run


@pytest.fixture
def unary(write):
    def spec(x, y, type="TENSOR_INT32", operation="NEG"):
        text = UNARY.format(type=type, shape=[len(x)], operation=operation, x=x, y=y)
        return write("unary.mod.py", text)

    return spec


def test_compiles_only_for_the_named_device(nnapi, three_cases):
    run = nnapi(three_cases)
    assert run.outcomes == ["pass"] * 3
    assert {call.split()[-1] for call in run.calls if "ForDevices" in call} == {"npu"}
    assert run.calls.count("Compilation_createForDevices 1 npu") == 3
    assert "Compilation_create" not in run.calls
    assert "npu 2.0" in run.stored_at.read_text()


@pytest.mark.parametrize("device", [None, "np"])
def test_never_guesses_the_device(nnapi, three_cases, device):
    run = nnapi(three_cases, device=device)
    assert run.exit_code == 2
    assert "the library has: cpu-fallback, npu, old-npu" in run.stderr


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ({"first_level": True}, "has no devices"),
        ({"library": "libmissing.so"}, "cannot load the NNAPI library"),
        ({"library": "libm.so.6"}, "has no function ANeuralNetworksModel_create"),
        ({"library": ""}, "library"),
        ({"fault": "_getDeviceCount:14"}, "cannot list the devices"),
    ],
)
def test_a_library_that_cannot_serve(nnapi, three_cases, how, message):
    run = nnapi(three_cases, **how)
    assert (run.exit_code, message in run.stderr) == (2, True), run.output


def test_first_api_level(nnapi, three_cases):
    run = nnapi(three_cases, "--mode", "plain,unknown-shapes", first_level=True, device=None)
    assert sorted(run.outcomes) == ["pass"] * 3 + ["unsupported"] * 3
    assert "Event_wait" in run.calls


@pytest.mark.parametrize(
    ("fault", "outcome"),
    [
        ("Model_addOperation:4", "pass"),
        ("Compilation_finish:4", "pass"),
        ("Execution_compute:4", "pass"),
        ("", "pass"),  # OP_FAILED, as from Android's reference driver.
        ("unsupported", "unsupported"),
        ("Model_finish:1", "error"),
        ("Compilation_createForDevices:4", "error"),
        ("Execution_setOutputFromMemory:4", "error"),
        ("Memory_createFromFd:4", "error"),
        ("Model_finish:5", "error"),
        ("Compilation_finish:5", "error"),
        ("Execution_compute:5", "error"),
        ("Execution_compute:10", "error"),
        ("Execution_compute:14", "crash"),
    ],
)
def test_only_a_verdict_on_the_model_passes_an_expected_failure(nnapi, write, fault, outcome):
    spec = write("invalid.mod.py", MUST_FAIL.format(operation="RELU"))
    assert nnapi(spec, fault=fault).outcomes == [outcome]


@pytest.mark.parametrize(
    ("fault", "outcome", "message"),
    [
        ("gets_stuck", "error", "OP_FAILED, and the device then ran no valid model"),
        ("only_claims_success", "error", "OP_FAILED, and the device then ran no valid model"),
        ("dies_running", "crash", "OP_FAILED, it no longer supports"),
        ("dies_compiling", "crash", "BAD_DATA, it no longer supports"),
        ("dies_when_asked", "crash", "asked what it supports"),
        ("stays_dead", "crash", "DEAD_OBJECT"),
        ("lacks_abs", "unsupported", "does not support this ABS"),
    ],
)
def test_a_broken_driver_neither_rejects_nor_declines(nnapi, write, fault, outcome, message):
    run = nnapi(write("invalid.mod.py", MUST_FAIL.format(operation="ABS")), fault=fault)
    assert run.outcomes == [outcome]
    assert message in messages(run)[0]


def test_the_device_is_checked_after_every_op_failed(nnapi, write):
    specs = [write(f"{op}.mod.py", MUST_FAIL.format(operation=op)) for op in ("RELU", "ABS")]
    run = nnapi(*specs, fault="gets_stuck")
    assert dict(zip(run.names, run.outcomes, strict=True)) == {"RELU": "pass", "ABS": "error"}


def test_op_failed_for_a_valid_model_is_an_error(nnapi, unary):
    run = nnapi(unary([-1], [1], "TENSOR_FLOAT32", "ABS"))
    assert (run.outcomes, "OP_FAILED" in messages(run)[0]) == (["error"], True)


def test_op_failed_for_a_newer_model_is_no_rejection(nnapi, write):
    spec = write("invalid.mod.py", MUST_FAIL.format(operation="ABS"))
    assert nnapi(spec, device="old-npu").outcomes == ["error"]


def test_cases_go_on_after_a_driver_dies_when_asked(nnapi, unary, three_cases):
    spec = unary([-1], [1], "TENSOR_FLOAT32", "ABS").rename(three_cases.with_name("abs.mod.py"))
    run = nnapi(spec, three_cases, fault="dies_when_asked")
    assert run.outcomes == ["crash", "pass", "pass", "pass"]


@pytest.mark.parametrize("ending", ["", ".ExpectFailure()"])
def test_cases_beyond_the_standard_are_unsupported(nnapi, write, ending):
    spec = f"""
        # nncts: beyond-standard
        def add(name, type, operation, *arguments, rank=1):
            x, y = Input("x", (type, [1] * rank)), Output("y", (type, [1] * rank))
            model = Model().Operation(operation, x, *arguments).To(y)
            Example({{x: [0], y: [0]}}, model=model, name=name).DisableLifeTimeVariation(){ending}
        add("ones_type", "TENSOR_INT32", "REDUCE_MAX", [0], True)
        add("new_type", "TENSOR_INT64", "NEG")
        add("new_operation", "TENSOR_FLOAT32", "ERF")
        add("new_rank", "TENSOR_FLOAT32", "RELU", rank=5)
        add("standard", "TENSOR_INT32", "NEG")
    """
    run = nnapi(write("wider.mod.py", spec))
    assert run.outcomes == ["unsupported"] * 4 + ["mismatch" if ending else "pass"]


@pytest.mark.parametrize(
    ("shape", "device", "ending", "outcome"),
    [
        ([0], "npu", "", "unsupported"),
        ([], "npu", ".ExpectFailure()", "unsupported"),
        ([0], "nnapi-reference", "", "pass"),
    ],
)
def test_control_flow_of_unknown_size(nnapi, write, shape, device, ending, outcome):
    spec = f"""
        DATA = "TENSOR_INT32", [2]
        def branch():
            return Model().Operation("NEG", Input("a", DATA)).To(Output("b", DATA))
        flag, x, y = Input("flag", ("TENSOR_BOOL8", [1])), Input("x", DATA), Output("y", DATA)
        other = Internal("other", ("TENSOR_BOOL8", [1]))
        unsized = Internal("unsized", ("TENSOR_INT32", {shape}))
        model = Model().Operation("LOGICAL_NOT", flag).To(other)
        model.Operation("CAST_EX", x).To(unsized)
        model.Operation("IF", other, branch(), branch(), unsized).To(y)
        values = {{flag: [True], x: [3, -4], y: [-3, 4]}}
        Example(values, model=model).DisableLifeTimeVariation(){ending}
    """
    assert nnapi(write("if.mod.py", spec), device=device).outcomes == [outcome]


@pytest.mark.parametrize(
    ("operation", "how"),
    [
        ("NEG", {"fault": "Model_finish:4", "device": "old-npu"}),
        ("NEG", {"fault": "Model_finish:4", "device": None, "first_level": True}),
        ("REVERSE", {"fault": "Model_finish:4"}),
        ("RELU", {"fault": "Model_addOperation:4", "device": None, "first_level": True}),
    ],
)
def test_refusing_what_it_lacks_is_no_rejection(nnapi, write, operation, how):
    spec = write("invalid.mod.py", MUST_FAIL.format(operation=operation))
    assert nnapi(spec, **how).outcomes == ["unsupported"]


@pytest.mark.parametrize(
    ("operation", "shape", "arguments", "outcome"),
    [
        ("SOFTMAX", [1, 2], "1.0", "pass"),
        ("SOFTMAX", [1, 2], "1.0, 7", "unsupported"),
        ("SOFTMAX", [2], "1.0", "unsupported"),
        ("L2_NORMALIZATION", [1, 1, 1, 2], "", "pass"),
        ("L2_NORMALIZATION", [1, 1, 1, 2], "7", "unsupported"),
        ("LOCAL_RESPONSE_NORMALIZATION", [1, 2], "1, 1.0, 1.0, 1.0", "unsupported"),
    ],
)
def test_refusing_a_later_form_is_no_rejection(nnapi, write, operation, shape, arguments, outcome):
    spec = f"""
        x, y = Input("x", ("TENSOR_FLOAT32", {shape})), Output("y", ("TENSOR_FLOAT32", [3]))
        Model().Operation("{operation}", x, {arguments}).To(y)
        Example({{x: [1, 2], y: [0, 0, 0]}}).DisableLifeTimeVariation().ExpectFailure()
    """
    how = {"fault": "Model_finish:4", "device": None, "first_level": True}
    assert nnapi(write("invalid.mod.py", spec), **how).outcomes == [outcome]


@pytest.mark.parametrize(
    "spec",
    [MUST_FAIL.format(operation="NEG").replace("FLOAT32", "INT32"), ENDLESS_LOOP],
    ids=["invalid", "endless"],
)
def test_refusing_a_model_that_it_has_run_is_no_rejection(nnapi, write, spec):
    assert nnapi(write("invalid.mod.py", spec), fault="idle_then_refuses").outcomes == ["error"]


def test_loop_timeout(nnapi, write):
    run = nnapi(write("loop.mod.py", ENDLESS_LOOP))
    assert run.outcomes == ["pass"]
    assert "Execution_setLoopTimeout 1000000" in run.calls


def test_subgraphs(nnapi, write):
    spec = """
        DATA = "TENSOR_INT32", [2]
        def branch(operation):
            return Model().Operation(operation, Input("a", DATA)).To(Output("b", DATA))
        for taken, result in (True, [-3, 4]), (False, [3, -4]):
            flag, x, y = Input("flag", ("TENSOR_BOOL8", [1])), Input("x", DATA), Output("y", DATA)
            model = Model().Operation("IF", flag, branch("NEG"), branch("CAST_EX"), x).To(y)
            values = {flag: [taken], x: [3, -4], y: result}
            Example(values, model=model, name=str(taken)).DisableLifeTimeVariation()
    """
    path = write("if.mod.py", spec)
    run = nnapi(path)
    assert run.outcomes == ["pass", "pass"]
    assert any(call.startswith("Model_addOperationEx 50000 ") for call in run.calls)
    assert nnapi(path, first_level=True, device=None).outcomes == ["unsupported"] * 2


def test_extensions_and_relaxation(nnapi):
    vendor = ["examples/leaky_relu.mod.py", "--plugin", "examples.vendor_ops"]
    vendor += ["--case", "leaky_relu", "--case", "leaky_relu_relaxed"]
    run = nnapi(*vendor)
    assert run.outcomes == ["pass", "pass"]
    assert run.calls.count("Model_relaxComputationFloat32toFloat16 1") == 1
    lacking = nnapi(*vendor, fault="no_extension")
    assert messages(lacking) == ["the device lacks the extension com.example.acme"] * 2


@pytest.mark.parametrize("fault", ["no_extension", "not_on_allow_list"])
def test_lacking_an_extension_is_no_rejection(nnapi, write, fault):
    spec = write("invalid.mod.py", MUST_FAIL.format(operation="ACME_LEAKY_RELU"))
    run = nnapi(spec, "--plugin", "examples.vendor_ops", fault=fault)
    assert run.outcomes == ["unsupported"]


def test_per_channel_and_omitted_operands(nnapi, write):
    spec = """
        scales = SymmPerChannelQuantParams(channelDim=1, scales=[0.5, 0.25])
        w = Parameter("w", ("TENSOR_QUANT8_SYMM_PER_CHANNEL", [1, 2], 0, 0, scales), [1, 2])
        absent = Parameter("absent", "TENSOR_FLOAT32", "{2}", None)
        x, y = Input("x", ("TENSOR_FLOAT32", [2])), Output("y", ("TENSOR_FLOAT32", [2]))
        Model().Operation("DEQUANTIZE", w, absent, x).To(y)
        Example({x: [], y: [0, 0]}).DisableLifeTimeVariation()
    """
    calls = nnapi(write("operands.mod.py", spec)).calls
    assert "Model_setOperandSymmPerChannelQuantParams 0 axis 1 count 2 last 0.25" in calls
    assert "Model_setOperandValue 1 null 0 #0" in calls
    assert "Execution_setInput 0 null 0 #0" in calls


@pytest.mark.parametrize(
    ("fault", "attempts"), [("", [4096, 20000]), ("vague", [4096, 16384, 65536])]
)
def test_buffers_grow_for_unknown_shapes(nnapi, unary, fault, attempts):
    spec = unary(list(range(5000)), list(range(0, -5000, -1)))
    run = nnapi(spec, "--mode", "unknown-shapes", fault=fault)
    assert run.outcomes == ["pass"]
    sizes = [int(call.split()[-1]) for call in run.calls if "setOutputFromMemory" in call]
    assert sizes[: len(attempts)] == attempts


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("wrong_shape", "has shape [1, 3], but needs [3]"),
        ("huge_shape", "does not fit its 12 bytes"),
        ("overrun", "wrote past the end of output 0"),
        ("underrun", "wrote before the start of output 0"),
        ("skip_first", "1 of 3 elements are wrong"),
        ("Execution_compute:8", "OUTPUT_INSUFFICIENT_SIZE"),
    ],
)
def test_faulty_outputs(nnapi, three_cases, fault, message):
    assert message in messages(nnapi(three_cases, fault=fault))[0]


def test_an_integer_equal_to_the_fill_passes_only_if_written(nnapi, unary):
    spec = unary([-FILL, 1], [FILL, -1])
    assert nnapi(spec).outcomes == ["pass"]
    assert messages(nnapi(spec, fault="skip_first")) == [
        "the driver left part of output 0 unwritten"
    ]


def test_an_unwritten_zero_shows(nnapi, unary):
    """In the fresh memory that Android makes for a plain buffer, it would be right by chance."""
    assert nnapi(unary([0, 1], [0, -1]), fault="skip_first").outcomes == ["error"]


@pytest.mark.parametrize("how", [{}, {"first_level": True, "device": None}])
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("scribble", 'executing changed input 0 "x"'),
        ("overrun_input", "the driver wrote past the end of input 0"),
    ],
)
def test_changed_inputs_show(nnapi, three_cases, how, fault, message):
    run = nnapi(three_cases, "--mode", "twice", fault=fault, **how)
    assert messages(run) == ["", message, ""]


def test_on_android_the_shared_memory_is_androids(nnapi, built, three_cases):
    run = nnapi(three_cases, env={"LD_LIBRARY_PATH": str(built.android())})
    assert run.outcomes == ["pass"] * 3
    assert run.calls.count("ASharedMemory_create") == run.calls.count("Memory_free") >= 6


def test_an_android_that_picks_the_device_is_refused(nnapi, built, three_cases, tmp_path):
    shutil.copy(built.library(first_level=True), tmp_path / "libneuralnetworks.so")
    env = {"LD_LIBRARY_PATH": f"{built.android()}:{tmp_path}"}
    run = nnapi(three_cases, library=None, device=None, env=env)
    assert (run.exit_code, "before Android 10" in run.stderr) == (2, True), run.output


def test_prints_do_no_harm(nnapi, three_cases):
    assert nnapi(three_cases, fault="print").outcomes == ["pass"] * 3


@pytest.mark.parametrize(("fault", "message"), [("crash", "SIGABRT"), ("exit", "code 0")])
def test_a_crash_costs_one_case(nnapi, three_cases, fault, message):
    run = nnapi(three_cases, fault=fault)
    assert run.outcomes == ["pass", "crash", "pass"]
    assert message in messages(run)[1]
    assert run.observed[1]["phase"] == "execute"


@pytest.mark.parametrize(("fault", "exit_code"), [("slow_shutdown", 0), ("crash_at_shutdown", 1)])
def test_a_crash_at_shutdown_fails_the_run_but_a_slow_one_does_not(
    nnapi, three_cases, fault, exit_code
):
    run = nnapi(three_cases, fault=fault)
    assert (run.outcomes[:3], run.exit_code) == (["pass"] * 3, exit_code), run.output


def test_a_hang_leaves_no_process(nnapi, three_cases):
    run = nnapi(three_cases, "--timeout", 3, fault="hang")
    assert run.outcomes == ["pass", "timeout", "pass"]
    assert_group_ends(run.observed[1]["log"])


@pytest.mark.parametrize("first_level", [False, True])
def test_both_routes_make_the_same_calls(cli, built, tmp_path, first_level):
    """On the bundled suite, which has every kind of operand. The driver's sanitizers watch."""
    seen = []
    for route in "python", "c":
        trace = tmp_path / route
        device = None if first_level else "npu"
        arguments = route_arguments(built, route, built.library(first_level), device)
        # After a loop's timeout, the worker is stopped at no fixed point.
        arguments += ["--exclude-op", "WHILE"]
        run = cli("run", "--shard", "1/12", "-j1", *arguments, env={"TRACE": str(trace)})
        assert not {"crash", "internal", "rig"} & set(run.outcomes)
        seen.append((run.outcomes, trace.read_text().splitlines()))
    assert seen[0] == seen[1]
    calls = seen[0][1]
    assert calls.count("Model_create") == calls.count("Model_free") > 100
    assert calls.count("Memory_free") == sum("Memory_createFromFd" in call for call in calls)
