"""`nncts backends` and `nncts export`."""

import json
import sys

import numpy as np
import pytest
from conftest import ROOT
from misbehaving import BACKEND

from nncts.backends.exec import Exec

SIMULATOR = ["--backend", "command", "-o", "command=true {model} {outputs}"]
WITHOUT_LITERT = [
    sys.executable,
    "-c",
    "import sys; sys.modules['ai_edge_litert'] = None; from nncts.cli.app import main; main()",
]


def test_a_missing_runtime_gets_its_install_command(cli, three_cases):
    for arguments in (
        ["backends"],
        ["backends", "litert"],
        ["run", three_cases, "--backend", "litert"],
    ):
        said = cli(*arguments, command=WITHOUT_LITERT).output
        assert "-m pip install 'ai-edge-litert>=" in said


@pytest.mark.parametrize(
    ("runtime", "package", "command"),
    [
        ("litert", "ai_edge_litert", ["run", "--backend", "litert"]),
        ("litert", "ai_edge_litert", ["export", "--format", "tflite"]),
        ("litert", "ai_edge_litert", ["run", *SIMULATOR, "-o", "format=tflite"]),
        ("onnxruntime", "onnxruntime", ["run", "--backend", "onnxruntime"]),
        ("onnxruntime", "onnx", ["export", "--format", "onnx"]),
        ("openvino", "openvino", ["run", "--backend", "openvino"]),
        ("executorch", "torch", ["run", "--backend", "executorch"]),
        ("executorch", "torch", ["export", "--format", "pt2"]),
    ],
)
def test_an_old_runtime_is_one_message(cli, write, request, three_cases, runtime, package, command):
    request.getfixturevalue(runtime)
    metadata = write(f"old/{package}-1.0.3.dist-info/METADATA", f"Name: {package}\nVersion: 1.0.3")
    run = cli(*command, three_cases, env={"PYTHONPATH": str(metadata.parents[1])})
    assert run.exit_code == 2
    assert run.output.count(f"but {package} 1.0.3 is installed") == 1
    assert "-m pip install" in run.output


@pytest.mark.parametrize(
    ("name", "about"),
    [("exec", "speaks the driver protocol"), ("EXEC", "available"), ("board", "a setup of exec")],
)
def test_one_backend_is_shown_with_its_options(cli, write, name, about):
    write("config.yaml", "nncts:\n  setups:\n    board: {backend: exec}\n")
    shown = cli("backends", name)
    heading, _, _, *options = shown.stdout.splitlines()
    assert (shown.exit_code, about in heading) == (0, True)
    assert dict(line.split(maxsplit=1) for line in options) == Exec.known_options


@pytest.mark.parametrize(
    ("arguments", "exit_code", "said"),
    [
        (["ref"], 0, "it takes no options"),
        (["fuzz_drivers:Planted"], 0, "bugs  which ones to plant"),
        (["nnpi"], 2, 'did you mean "nnapi"?'),
        (["ref", "--check", "exec"], 2, "not both"),
    ],
)
def test_other_names_for_backends(cli, arguments, exit_code, said):
    shown = cli("backends", *arguments)
    assert (shown.exit_code, said in shown.output) == (exit_code, True), shown.output


def test_listing_backends_imports_no_runtime(cli):
    listed = cli("backends", command=[sys.executable, "-X", "importtime", "-m", "nncts"])
    assert "nnapi" in listed.stdout and "nncts.backends.catalog" in listed.stderr
    assert "numpy" not in listed.stderr


def test_backends_gives_versions(cli):
    assert f"NumPy {np.__version__}" in cli("backends", "--check", "ref").stdout


@pytest.mark.parametrize(
    ("fault", "said"), [("nothing", "pass"), ("value", "mismatch"), ("abort", "crash")]
)
def test_check_runs_one_add(cli, fault, said):
    checked = cli("backends", "--check", BACKEND, "-o", f"fault={fault}")
    assert f"one ADD: {said}" in checked.stdout
    assert checked.exit_code == (said != "pass")


@pytest.mark.parametrize("runtime", ["litert", "onnxruntime", "openvino"])
def test_check_on_real_runtimes(cli, request, runtime):
    request.getfixturevalue(runtime)
    checked = cli("backends", "--check", runtime)
    assert "devices: " in checked.stdout and "one ADD: pass" in checked.stdout


def run_tflite(path, inputs):
    from ai_edge_litert.interpreter import Interpreter

    runtime = Interpreter(str(path))
    runtime.allocate_tensors()
    for port, values in zip(runtime.get_input_details(), inputs, strict=True):
        runtime.set_tensor(port["index"], values)
    runtime.invoke()
    return runtime.get_tensor(runtime.get_output_details()[0]["index"])


def run_onnx(path, inputs):
    from onnxruntime import InferenceSession

    session = InferenceSession(path)
    names = [port.name for port in session.get_inputs()]
    return session.run(None, dict(zip(names, inputs, strict=True)))[0]


@pytest.mark.parametrize(
    ("format", "runtime", "run"),
    [("tflite", "litert", run_tflite), ("onnx", "onnxruntime", run_onnx)],
)
def test_an_exported_case_runs_without_nncts(cli, request, tmp_path, format, runtime, run):
    request.getfixturevalue(runtime)
    selection = ROOT / "specs/matrix", "--op", "FULLY_CONNECTED", "--variation", "quant8"
    assert cli("export", *selection, "--format", format, "--out", "bug").exit_code == 0
    folders = list((tmp_path / "bug").iterdir())
    assert len(folders) > 3
    for folder in folders:
        inputs = [np.load(path) for path in sorted(folder.glob("input_*.npy"))]
        actual, expected = (
            run(folder / f"model.{format}", inputs),
            np.load(folder / "expected_0.npy"),
        )
        assert actual.dtype == expected.dtype
        np.testing.assert_allclose(actual.astype(int), expected, atol=1)
        assert (
            "in steps" in json.loads((folder / "case.json").read_text())["tolerances"]["expected_0"]
        )
