"""One run's results come from one build of the driver."""

import pytest
from made_up_runs import PASS, result
from misbehaving import options

from nncts.results.records import Conditions, DriverFile, Run, Shard, SpecRecord
from nncts.results.store import save_run


def test_resume_refuses_another_build_and_counts_what_it_carries_over(
    cli, write, tmp_path, three_cases
):
    library = write("libnpu.so", "build 1")
    run = "run", three_cases, *options(on=2, phase="libnpu.so"), "--json", "run.json"
    cut = cli(*run, "--label", "build=1").stored_at
    cut.write_text(cut.read_text().replace('"incomplete":""', '"incomplete":"cut off"'))
    before = cut.read_bytes()
    assert "labels, which are build=1" in cli(*run, "--resume", "--label", "build=2").stderr
    assert "--half-precision" in cli(*run, "--resume", "--half-precision").stderr
    library.write_text("build 2")
    assert "libnpu.so has changed" in cli(*run, "--resume").stderr
    assert cut.read_bytes() == before
    library.write_text("build 1")
    resumed = cli(*run, "--resume", "--junit", "j.xml", "--html", "r.html", "--markdown", "s.md")
    assert (resumed.exit_code, resumed.stored["carried_over"]) == (0, 3)
    for text in resumed.stdout, *((tmp_path / n).read_text() for n in ("j.xml", "r.html", "s.md")):
        assert "3 results carried over" in text


def command(words, *digests):
    files = tuple(DriverFile(words.split()[0], digest) for digest in digests)
    return {"options": {"command": words}, "driver_files": files}


@pytest.mark.parametrize(
    ("one", "other", "said"),
    [
        (command("ssh -p 22 a drv"), command("ssh b drv"), ""),
        (command("adb -s 1 shell drv"), command("adb -s 2 shell drv"), ""),
        (command("env BOARD=1 drv --serial a"), command("env BOARD=2 drv --serial b"), ""),
        (command("/a/drv", "1"), command("/b/drv", "1"), ""),
        ({"options": {"device_id": "0", "slot": "0"}}, {"options": {"device_id": "1"}}, ""),
        (command("ssh a drv"), command("ssh b drv --fast"), 'options differ: "command"'),
        (command("./drv", "1"), command("./drv", "2"), "driver files differ"),
        ({"options": {"kernels": "reference"}}, {}, 'options differ: "kernels"'),
        ({"labels": {"build": "1"}}, {"labels": {"build": "2"}}, "labels differ"),
        ({"half_precision": True}, {}, "--half-precision"),
    ],
)
def test_shards_may_differ_only_in_their_board(cli, tmp_path, one, other, said):
    for number, given in enumerate(map(dict, (one, other)), 1):
        run = Run(
            labels=given.pop("labels", {}),
            conditions=Conditions("0", "exec", shard=Shard(number, 2), **given),
            specs={"spec.mod.py": SpecRecord("spec.mod.py", "spec.mod.py")},
            results=[result(f"case_{number}", PASS)],
        )
        save_run(run, tmp_path / f"{number}.json")
    merged = cli("report", "1.json", "2.json", "--board-option", "slot")
    assert merged.exit_code == (2 if said else 0) and said in merged.stderr


def test_a_setup_must_stand_for_the_same_driver(cli, write, three_cases):
    write("npu/__init__.py", "")
    write("npu/backend.py", "import tables\nfrom misbehaving import Misbehaving as A\nB = A")
    write("extra.py", "OPERATIONS = ()")
    siblings = write("npu/kernels.py", ""), write("tables.py", "")

    def run(*arguments, backend="A", plugins="", lib="/secret/1", serial=1):
        env = f"{{NPU_LIBRARIES: {lib}, ANDROID_SERIAL: {serial}}}"
        setup = f"{{backend: 'npu.backend:{backend}', plugins: [{plugins}], env: {env}}}"
        write("config.yaml", f"nncts: {{setups: {{npu: {setup}}}}}")
        return cli("run", three_cases, "-b", "npu", *arguments)

    first = "--shard", "1/2", "--json", "1.json"
    cut = run(*first).stored_at
    assert "secret" not in cut.read_text()
    run("--shard", "2/2", "--json", "2.json", lib="/secret/2")
    assert "variables (env) differ" in cli("report", "1.json", "2.json").stderr
    cut.write_text(cut.read_text().replace('"incomplete":""', '"incomplete":"cut off"'))
    assert "backends" in run(*first, "--resume", backend="B").stderr
    assert "plugins" in run(*first, "--resume", plugins="extra").stderr
    for sibling in siblings:
        sibling.write_text("BUILD = 2")
        assert "npu.backend has changed" in run(*first, "--resume").stderr
        sibling.write_text("")
    assert run(*first, "--resume", serial=2).exit_code == 0
