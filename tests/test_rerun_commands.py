"""A report's rerun command, and `--from`, work in another install and another clone."""

import json
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from conftest import ROOT, environment
from made_up_runs import UNSUPPORTED, result, stored, wrong

WRONG = "--backend", "misbehaving:Misbehaving", "-o", "fault=value"
REPORTS = "--junit", "j.xml", "--html", "r.html", "--markdown", "s.md"
DRIVER = """
    from pathlib import Path
    from misbehaving import Misbehaving

    class Driver(Misbehaving):
        known_options = {"faults": "a file"}

        def __init__(self, options):
            super().__init__({"fault": Path(options["faults"]).read_text()})
    """


def commands(text):
    return re.findall(r"rerun: (.*)", text)


def in_junit(path):
    return commands("\n".join(ElementTree.parse(path).getroot().itertext()))


@pytest.fixture
def paste(tmp_path):
    """Runs a command in a shell, and gives the names and outcomes of its cases."""

    def run(command, cwd, **variables):
        stored_at = tmp_path / "pasted.json"
        script = f'nncts() {{ "{sys.executable}" -m nncts "$@"; }}; {command} --json {stored_at}'
        done = subprocess.run(
            ["bash", "-c", script], cwd=cwd, env=environment(**variables), capture_output=True
        )
        assert done.returncode == 1, done.stderr
        results = json.loads(stored_at.read_text())["results"]
        return [(each["case"]["name"], each["observed"]["outcome"]) for each in results]

    return run


@pytest.fixture
def clone(tmp_path, three_cases, write):
    """A checkout with specs, settings and a driver, and a folder to run in."""
    top = tmp_path / "ci"
    write("ci/settings/strict.yaml", "nncts: {tolerance: exact}")
    write("ci/build/faults.txt", "").write_text("value")
    write("ci/build/driver.py", DRIVER)
    (top / "specs").mkdir()
    three_cases.rename(top / "specs" / three_cases.name)
    subprocess.run(["git", "init", "-q", top], check=True)
    return top


def moved(top):
    return top.rename(top.with_name("laptop"))


def install(folder):
    """The package as a wheel lays it out, but without a suite. Gives its variables."""
    shutil.copytree(ROOT / "nncts", folder / "nncts")
    return {"PYTHONPATH": f"{folder}:{ROOT / 'tests'}"}


def test_a_bundled_case_runs_again_from_another_install(cli, paste, tmp_path, three_cases):
    first, second = tmp_path / "ci" / "site-packages", tmp_path / "laptop" / "lib"
    (tmp_path / "elsewhere").mkdir()
    variables = install(first), install(second)
    for folder in first, second:
        (folder / "nncts" / "specs").mkdir()
        shutil.copy(three_cases, folder / "nncts" / "specs")
    run = cli("run", *WRONG, "-o", "on=2", *REPORTS, env=variables[0])
    assert run.stored["specs"]["neg.mod.py"]["path"].startswith("ci/site-packages")
    shutil.rmtree(first)

    (command,) = in_junit(tmp_path / "j.xml")
    assert command.startswith("nncts run --case neg_second --backend")
    assert commands(run.stdout) == [command]
    for page in "j.xml", "r.html", "s.md":
        text = (tmp_path / page).read_text()
        assert command in text and "site-packages" not in text
    failure = [("neg_second", "mismatch")]
    assert paste(command, tmp_path / "elsewhere", **variables[1]) == failure
    again = f"nncts run --from {run.stored_at} {' '.join(WRONG)}"
    assert paste(again, tmp_path / "elsewhere", **variables[1]) == failure


def test_the_specs_of_an_installed_checkout_need_no_path(cli, tmp_path):
    spec = min((ROOT / "specs").glob("*/*.mod.py"))
    run = cli("run", spec, *WRONG, "--fail-fast", "-j", 1)
    assert commands(run.stdout)[0].startswith("nncts run --case ")


@pytest.mark.parametrize("folder", [".", "build", "../outside"])
def test_paths_start_at_the_checkout(cli, paste, clone, folder):
    cwd = (clone / folder).resolve()
    cwd.mkdir(exist_ok=True)
    config = "--config", clone / "settings" / "strict.yaml"
    run = cli("run", clone / "specs", *WRONG, "-o", "on=2", *config, *REPORTS, cwd=cwd)
    (command,) = in_junit(cwd / "j.xml")
    assert command.startswith("nncts run specs/neg.mod.py --case neg_second ")
    assert command.endswith(" --config settings/strict.yaml")
    failure = [("neg_second", "mismatch")]
    assert paste(commands(run.stdout)[0], cwd) == failure

    top = moved(clone)
    again = f"nncts run --from {run.stored_at} {' '.join(WRONG)}"
    assert paste(command, top) == paste(again, top / "settings") == failure


@pytest.mark.parametrize("folder", [".", "build"])
def test_a_driver_in_the_checkout_is_found_in_another_clone(cli, paste, clone, folder):
    module = "build.driver" if folder == "." else "driver"
    driver = "--backend", f"{module}:Driver", "-o", f"faults={clone}/build/faults.txt"
    run = cli("run", clone / "specs", *driver, "-k", "third", cwd=clone / folder)
    (command,) = commands(run.stdout)
    assert str(clone) not in command and command.startswith("cd ") == (folder == "build")
    assert paste(command, moved(clone)) == [("neg_third", "mismatch")]


def test_a_model_and_its_inputs_move_with_the_checkout(cli, paste, clone, onnxruntime):
    import numpy as np
    from onnx import TensorProto, helper, save

    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [3]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Neg", ["x"], ["y"], "neg")], "net", [x], [y])
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), clone / "net.onnx")
    np.save(clone / "build" / "x.npy", np.float32([1, 2, 3]))
    crashing = "--backend", "misbehaving:Misbehaving", "-o", "fault=abort"
    run = cli("run", "../net.onnx", "--input", "x=x.npy", *crashing, cwd=clone / "build")
    command = commands(run.stdout)[0]
    assert command.startswith("nncts run net.onnx ") and " --input x=build/x.npy " in command
    top = moved(clone)
    assert paste(command, top) == paste(command, top / "specs")
    assert paste(f"nncts run --from {run.stored_at} {' '.join(crashing)}", top)


def test_a_case_that_only_the_baseline_faults_takes_the_baseline(cli, paste, clone):
    gate = "run", "specs", *WRONG, "--baseline", clone / "known.yaml"
    cli(*gate, "-o", "on=2", "--update-baseline", cwd=clone)
    (command,) = commands(cli(*gate, "-o", "on=9", cwd=clone).stdout)
    assert " --baseline known.yaml " in command
    assert paste(command, moved(clone)) == [("neg_second", "pass")]


@pytest.mark.parametrize(
    ("record", "typed", "command"),
    [
        (
            {"path": "/gone/nncts/specs/a.mod.py", "origin": "specs/a.mod.py", "bundled": True},
            [],
            "nncts run --case bad",
        ),
        (
            {"path": "/gone/repo/tests/a.mod.py", "origin": "tests/a.mod.py"},
            [
                "--config",
                "/gone/repo/c.yaml",
                "--backend-option",
                "command=py /gone/repo/a /gone/repo2",
            ],
            "nncts run tests/a.mod.py --case bad --config c.yaml "
            "--backend-option 'command=py ./a /gone/repo2'",
        ),
        (
            {"path": "/gone/repo/a.mod.py", "origin": "a.mod.py"},
            ["--backend-option", "command=ssh board /gone/repo/driver"],
            "nncts run a.mod.py --case bad --backend-option 'command=ssh board /gone/repo/driver'",
        ),
        ({"path": "../a.mod.py", "origin": "a.mod.py"}, [], "nncts run ../a.mod.py --case bad"),
    ],
)
def test_a_run_of_the_first_release_gets_portable_commands(cli, tmp_path, record, typed, command):
    path = stored(tmp_path / "old.json", [result("bad", wrong()), result("other", UNSUPPORTED)])
    old = json.loads(path.read_text())
    del old["conditions"]["working_folder"]
    old["specs"]["spec.mod.py"], old["conditions"]["rerun_arguments"] = record, typed
    path.write_text(json.dumps(old))
    shown = cli("report", path, "--junit", "j.xml").stdout
    assert commands(shown) == in_junit(tmp_path / "j.xml") == [command]
