"""The `command` backend: real runtimes in scripts, and simulators that misbehave."""

import io
import shlex
import subprocess
import sys

import numpy as np
import pytest
from conftest import NNCTS, ROOT, environment
from drivers import ENDLESS_LOOP, MUST_FAIL, messages, through_exec
from test_workers import eventually, is_gone

from nncts import api
from nncts.graph import npy

NEGATING = """
    import os, signal, sys
    import numpy as np
    model, source, target = sys.argv[1:]
    npy = source.endswith(".npy")
    y = -(np.load(source) if npy else np.fromfile(source, "float32"))
    def save(values):
        np.save(target, values) if npy else values.tofile(target)
    if y[0] == -2:
        print("printed by the simulator", flush=True)
        {fault}
    else:
        save(y)
"""
ON_LITERT = """
    import sys
    import numpy as np
    from ai_edge_litert.interpreter import Interpreter
    def given(flag):
        return [word.removeprefix(flag) for word in sys.argv if word.startswith(flag)]
    interpreter = Interpreter(sys.argv[1])
    interpreter.allocate_tensors()
    for port, file in zip(interpreter.get_input_details(), given("--in="), strict=True):
        values = np.fromfile(file, port["dtype"]).reshape(port["shape"])
        interpreter.set_tensor(port["index"], values)
    interpreter.invoke()
    for port, file in zip(interpreter.get_output_details(), given("--out="), strict=True):
        interpreter.get_tensor(port["index"]).tofile(file)
"""
TWO_BY_TWO = """
    for type in ("TENSOR_FLOAT32", [4]), ("TENSOR_QUANT8_ASYMM", [4], 0.5, 100):
        a, b, p, q = Input("a", type), Input("b", type), Output("p", type), Output("q", type)
        Model().Operation("MAXIMUM", a, b).To(p).Operation("RESHAPE", a, [4]).To(q)
        values = {a: [1, 9, 3, 200], b: [5, 2, 8, 4], p: [5, 9, 8, 200], q: [1, 9, 3, 200]}
        Example(values, name=type[0].lower()).DisableLifeTimeVariation()
"""


@pytest.fixture(autouse=True)
def _converter(litert):
    """The simulators get TFLite files."""


def simulated(script, template="{model} {inputs} {outputs}", **options):
    options = {"command": f"{shlex.join([sys.executable, str(script)])} {template}"} | options
    options = {"format": "tflite"} | options
    return ["-b", "command", *[f"-o{key}={value}" for key, value in options.items()]]


def test_the_example_simulator_on_onnx_runtime(cli, write):
    pytest.importorskip("onnxruntime")
    backend = simulated(ROOT / "examples/simulator.py", format="onnx", tensors="npy")
    run = cli("run", write("two.mod.py", TWO_BY_TWO), "--mode", "plain,unknown-shapes", *backend)
    assert run.outcomes == ["pass"] * 4


def test_raw_files_on_litert(cli, write):
    pytest.importorskip("ai_edge_litert")
    backend = simulated(write("a $(sim); x.py", ON_LITERT), "{model} --in={inputs} --out={outputs}")
    assert cli("run", write("two.mod.py", TWO_BY_TWO), *backend).outcomes == ["pass"] * 2


@pytest.mark.parametrize(
    ("tensors", "fault", "outcome", "message"),
    [
        ("raw", "pass", "error", "wrote no output0.raw"),
        ("raw", "os.mkfifo(target)", "error", "wrote no output0.raw"),
        ("raw", "save(y[:2])", "error", "has 8 bytes"),
        ("raw", "save(np.tile(y, 2))", "error", "has 24 bytes"),
        ("raw", "save(y); sys.exit(1)", "error", "code 1"),
        ("raw", "sys.exit(3)", "unsupported", "code 3"),
        ("raw", "save(y); os.kill(os.getpid(), signal.SIGSEGV)", "crash", "SIGSEGV"),
        ("npy", "save(y.astype('float64'))", "mismatch", "holds float64"),
        ("npy", "save(y.astype(object))", "error", "no NumPy array file"),
        ("npy", "save(y); os.truncate(target, 130)", "error", "no NumPy array file"),
        ("npy", "save(y); os.truncate(target, 200)", "error", "bytes after its array"),
        ("raw", "save(y); y.tofile(source)", "mismatch", "changed input 0"),
        ("npy", "save(y); np.save(source, y)", "mismatch", "changed input 0"),
    ],
)
def test_a_faulty_simulator(cli, write, three_cases, tensors, fault, outcome, message):
    script = write("sim.py", NEGATING.format(fault=fault))
    run = cli("run", three_cases, *simulated(script, tensors=tensors, unsupported_exit=3))
    assert run.outcomes == ["pass", outcome, "pass"]
    assert message in messages(run)[1]
    assert outcome == "unsupported" or "printed by the simulator" in run.observed[1]["log"]


@pytest.mark.parametrize("served", [False, True])
def test_a_killed_run_leaves_no_simulator_and_no_folder(tmp_path, write, three_cases, served):
    hang = "import time; print(os.getpid(), file=open('pid', 'w'), flush=True); time.sleep(600)"
    backend = simulated(write("sim.py", NEGATING.format(fault=hang)))
    route = through_exec(*NNCTS, "serve", *backend) if served else backend
    (temporary := tmp_path / "tmp").mkdir()
    variables, pid = environment(TMPDIR=str(temporary)), tmp_path / "pid"
    with subprocess.Popen([*NNCTS, "run", three_cases, *route], cwd=tmp_path, env=variables) as run:
        eventually(lambda: pid.exists() and pid.read_text().endswith("\n"))
        run.kill()
    eventually(lambda: is_gone(pid.read_text().strip()) and not any(temporary.iterdir()))


def test_npy_files_hold_every_type():
    for type in api.OperandType:
        values = np.arange(6).reshape(2, 3).astype(type.dtype)
        for saved in values, npy.storable(values):
            np.save(file := io.BytesIO(), saved)
            back = npy.read(file.getvalue(), type)
            assert (back.dtype, back.shape) == (values.dtype, values.shape)
            assert back.tobytes() == values.tobytes()


def test_an_earlier_runs_output_does_not_count(cli, write, three_cases):
    once = "os.path.exists('ran') or save(y); open('ran', 'w')"
    script = write("sim.py", NEGATING.format(fault=once))
    run = cli("run", three_cases, "--case", "neg_second", "--mode", "twice", *simulated(script))
    assert messages(run) == ["the simulator wrote no output0.raw"]


def test_what_files_cannot_say_is_unsupported(cli, write, three_cases):
    backend = simulated(write("sim.py", NEGATING.format(fault="save(y)")))
    run = cli("run", three_cases, "--case", "neg_first", "--mode", "unknown-shapes", *backend)
    assert run.outcomes == ["unsupported"]
    assert cli("run", write("loop.mod.py", ENDLESS_LOOP), *backend).outcomes == ["unsupported"]


@pytest.mark.parametrize(("options", "outcome"), [({}, "error"), ({"rejected_exit": 4}, "pass")])
def test_only_the_named_status_rejects(cli, write, options, outcome):
    spec = write("invalid.mod.py", MUST_FAIL.format(operation="MAXIMUM"))
    script = write("sim.py", "raise SystemExit(4)")
    assert cli("run", spec, *simulated(script, **options)).outcomes == [outcome]


def test_a_simulator_that_cannot_start_is_not_blamed(cli, write, three_cases):
    write("sim", "echo no interpreter is named").chmod(0o755)
    backend = simulated("", command="./sim {model} {outputs}")
    run = cli("run", three_cases, "--case", "neg_first", *backend)
    assert (run.exit_code, run.outcomes) == (1, ["rig"])
    assert 'cannot start "./sim"' in messages(run)[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"command": "sim {model}"}, "has no {outputs}"),
        ({"command": "./missing {model} {outputs}"}, "no such program"),
        ({"command": "sh -c 'sim {model} {outputs}'"}, "has {model} and {outputs} in one word"),
        ({"format": "caffe"}, "must be one of tflite, onnx, pt2"),
        ({"rejected_exit": 0}, "1 to 255"),
        ({"rejected_exit": 3, "unsupported_exit": 3}, "a status of its own"),
    ],
)
def test_wrong_options(cli, three_cases, options, message):
    run = cli("run", three_cases, *simulated("sim.py", **options))
    assert (run.exit_code, message in run.stderr) == (2, True), run.output


STALE_BOARD = """
    import pathlib, shutil, sys
    import numpy as np
    model, source, target = sys.argv[1:]
    with open("calls", "a") as calls:
        calls.write(".")
    if b"twin" not in pathlib.Path(model).read_bytes():
        (-np.fromfile(source, "float32")).tofile("on_the_board")
    shutil.copy("on_the_board", target)
"""
TWINS = """
    for name in "first", "twin":
        x, y = Input(name, "TENSOR_FLOAT32", "{2}"), Output("y", "TENSOR_FLOAT32", "{2}")
        Model().Operation("NEG", x).To(y)
        Example({x: [1, 5], y: [-1, -5]}, name=name).DisableLifeTimeVariation()
"""


def test_a_script_that_fetches_the_last_output_from_a_board_fails(cli, write, tmp_path):
    run = "run", write("a.mod.py", TWINS), "--jobs", 1
    board = simulated(write("board.py", STALE_BOARD))
    assert cli(*run, *board).outcomes == ["pass", "mismatch"]
    (tmp_path / "calls").unlink()
    cli(*run, *board, "-o", "buffers=0")
    assert (tmp_path / "calls").read_text() == ".."
