"""Vendors' operations and backends, and the commands in docs/test-your-driver.md."""

import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from conftest import NNCTS, ROOT, environment
from drivers import messages, through_exec

GUIDE = (ROOT / "docs/test-your-driver.md").read_text()
VENDOR = ["examples/leaky_relu.mod.py", "--plugin", "examples.vendor_ops"]
CHANGED_PLUGIN = """
    from msgspec.structs import replace
    from nncts.ops.registry import lookup
    OPERATIONS = (replace(lookup("NEG"), **{{"name": "ACME", {changes}}}),)
"""


@pytest.mark.parametrize("script", re.findall(r"```sh\n(.*?)```", GUIDE, re.DOTALL))
def test_the_guides_commands_pass(script, built, write, three_cases, tmp_path):
    for word, package in ("onert", "onert"), ("onnx", "onnxruntime"):
        if word in script and not find_spec(package):
            pytest.skip(f"this needs {package}")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "libneuralnetworks.so").symlink_to(built.library())
    write("my_runtime.py", re.search(r"```python\n(.*?)```", GUIDE, re.DOTALL)[1])
    write("config.yaml", re.search(r"```yaml\n(.*?)```", GUIDE, re.DOTALL)[1])
    # Stands in for a board, so that no name is looked up; test_exec.py uses the real ssh.
    write(
        "bin/ssh", '#!/bin/sh\nwhile [ "$1" != board ]; do shift; done\nshift\nexec "$@"\n'
    ).chmod(0o755)
    path = os.pathsep.join(
        [f"{tmp_path}/bin", str(Path(sys.executable).parent), os.environ["PATH"]]
    )
    # The test library, like some runtimes, has only float32.
    script = script.replace("--op NEG", f"--op NEG {three_cases.name}")
    finished = subprocess.run(
        ["sh", "-ec", script],
        cwd=tmp_path,
        env=environment(PATH=path),
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 0, finished.stdout + finished.stderr
    assert re.search(r"(\d+) cases: \1 passed", finished.stdout)


def test_the_onert_adapter_passes_quantized_cases_too(cli, write):
    pytest.importorskip("onert")
    spec = """
        type = "TENSOR_QUANT8_ASYMM", [2], 0.5, 100
        a, b, y = Input("a", type), Input("b", type), Output("y", type)
        Model().Operation("ADD", a, b, 0).To(y)
        for name, last in ("right", 150), ("wrong", 160):
            values = {a: [90, 120], b: [100, 130], y: [90, last]}
            Example(values, name=name).DisableLifeTimeVariation()
    """
    run = cli("run", write("add.mod.py", spec), "-b", "examples.onert_backend:Onert", cwd=ROOT)
    assert run.outcomes == ["pass", "mismatch"]


def test_an_operation_is_known_only_with_its_plugin(cli):
    assert "ACME_LEAKY_RELU" in cli("show", *VENDOR, cwd=ROOT).stdout
    assert set(cli("run", *VENDOR, cwd=ROOT).outcomes) == {"pass"}
    assert 'no operation is named "ACME_LEAKY_RELU"' in messages(cli("run", VENDOR[0], cwd=ROOT))[0]


def test_the_far_side_needs_the_plugin_too(cli):
    serve = [*NNCTS, "serve", "-b", "ref"]
    assert set(cli("run", *VENDOR, *through_exec(*serve, *VENDOR[1:]), cwd=ROOT).outcomes) == {
        "pass"
    }
    assert (
        "may need a --plugin" in messages(cli("run", *VENDOR, *through_exec(*serve), cwd=ROOT))[0]
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ('"code": 3', "has the code 3, which belongs to CONV_2D"),
        ('"code": None, "extension": "com.acme"', "has an extension, but no code"),
        ('"code": 65536, "extension": "com.acme"', "needs a number from 0 to 65535"),
        ('"name": "NEG"', "declared twice"),
    ],
)
def test_an_operation_cannot_pass_for_another(cli, write, three_cases, changes, message):
    write("acme.py", CHANGED_PLUGIN.format(changes=changes))
    run = cli("run", three_cases, "--plugin", "acme")
    assert (run.exit_code, message in run.stderr) == (2, True), run.output


def test_a_backend_by_its_entry_point(cli, write, three_cases, tmp_path):
    write("site/acme-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: acme\nVersion: 1\n")
    points = "[nncts.backends]\nacme = acme:Reference\nexec = acme:Shadowed\n"
    write("site/acme-1.dist-info/entry_points.txt", points)
    write("site/acme.py", "from nncts.backends.ref import Reference\n")
    env = {"PYTHONPATH": str(tmp_path / "site")}
    assert cli("run", three_cases, "-b", "acme", env=env).outcomes == ["pass"] * 3
    listed = cli("backends", env=env).stdout
    assert "a plugin: acme:Reference" in listed and "Shadowed" not in listed


def test_a_setups_code_runs_only_once_selected(cli, write, three_cases, tmp_path):
    write("acme.py", "open('imported', 'w')\nOPERATIONS = ()\n")
    write("config.yaml", "nncts:\n  setups:\n    npu: {backend: ref, plugins: [acme]}\n")
    for backend, imported in ("ref", False), ("npu", True):
        assert cli("run", three_cases, "-b", backend).exit_code == 0
        assert (tmp_path / "imported").exists() == imported


def test_examples_use_only_the_public_api():
    for example in (ROOT / "examples").glob("*.py"):
        for line in re.findall(r"^(?:from|import) nncts.*", example.read_text(), re.MULTILINE):
            assert line.startswith(("from nncts.api import", "from nncts import api"))


def test_a_built_in_backend_does_not_stand_in_for_a_plugin_of_its_name(cli, write, three_cases):
    write("site/mine-1.dist-info/METADATA", "Name: mine\nVersion: 1\n")
    write("site/mine-1.dist-info/entry_points.txt", "[nncts.backends]\nexecutorch = mine:Npu\n")
    site = {"PYTHONPATH": str(three_cases.with_name("site"))}
    run = cli("run", three_cases, "--backend", "executorch", env=site)
    assert run.exit_code == 2 and "name the plugin as mine:Npu" in run.stderr
