"""`--cluster`, on a real Dask scheduler with real workers."""

import json
import shutil
import signal
import socket
import subprocess
import sys

import numpy as np
import pytest
from conftest import NNCTS, ROOT, environment, import_runtime
from dask_cluster import DaskCluster, eventually
from small_models import gated_onnx
from test_workers import is_gone

pytestmark = pytest.mark.usefixtures("distributed")
NO_PATIENCE = {"DASK_DISTRIBUTED__SCHEDULER__NO_WORKERS_TIMEOUT": "0.1s"}


@pytest.fixture(scope="module")
def distributed():
    import_runtime("distributed")


@pytest.fixture(scope="module")
def lasting(tmp_path_factory, distributed):
    cluster = DaskCluster(tmp_path_factory.mktemp("cluster"))
    try:
        yield cluster.add(a={}, b={})
    finally:
        cluster.close()


@pytest.fixture
def two(lasting):
    """The workers a and b, which must survive the test."""
    for name in "events", "pids":
        for path in lasting.folder.glob(f"*/{name}"):
            path.unlink()
    return lasting


@pytest.fixture
def empty(tmp_path_factory):
    """A scheduler of the test's own, with no worker yet."""
    cluster = DaskCluster(tmp_path_factory.mktemp("cluster"))
    yield cluster
    cluster.close()


@pytest.fixture
def forty(write):
    """Cases whose inputs start with 1 to 40."""
    return write(
        "forty.mod.py",
        """
        for start in range(1, 41):
            x = Input("x", "TENSOR_FLOAT32", "{2}")
            y = Output("y", "TENSOR_FLOAT32", "{2}")
            Model().Operation("NEG", x).To(y)
            Example({x: [start, 5], y: [-start, -5]}, name=f"n{start}").DisableLifeTimeVariation()
        """,
    )


@pytest.fixture
def background(tmp_path):
    """Starts `nncts run`, with its standard error in the file "said"."""
    started = []

    def start(*arguments):
        with (tmp_path / "said").open("w") as said:
            command = [*NNCTS, "run", *map(str, arguments), "--json", "run.json"]
            started.append(subprocess.Popen(command, cwd=tmp_path, env=environment(), stderr=said))
        return started[-1]

    yield start
    for process in started:
        process.kill()


def driver(name="OnHost", **options):
    return ["-b", f"cluster_backends:{name}", *(f"-o{key}={v}" for key, v in options.items())]


def timeless(run):
    """All that a stored run says, apart from when it was and how long it took."""
    results = [{**r, "observed": {**r["observed"], "seconds": 0}} for r in run.results]
    return {**run.stored, "results": results, "started": "", "seconds": 0}


def test_results_equal_a_local_runs(cli, two):
    arguments = "run", "--op", "ADD,SOFTMAX", "--mode", "all"
    there = cli(*arguments, *two.flag)
    assert timeless(there) == timeless(cli(*arguments)) and len(there.results) > 200
    assert there.exit_code == 0 and "Dask" not in there.stderr


@pytest.mark.parametrize("end", ["kill:10", "job:10"])
def test_a_worker_that_is_lost_halfway_leaves_no_trace(cli, empty, forty, end):
    arguments = "run", forty, *driver(fault="value", on="3+19+20+21", sleep=0.03)
    there = cli(*arguments, *empty.add(a={"ENDS": end}, b={}).flag)
    assert timeless(there) == timeless(cli(*arguments))
    assert there.outcomes.count("mismatch") == 4 and empty.count("a", "case") >= 10
    assert "the Dask worker a (tcp://" in there.stderr and "was lost" in there.stderr


def test_a_crash_costs_one_case_and_no_dask_worker(cli, two, three_cases):
    run = cli("run", three_cases, *driver(fault="segfault", on=2), *two.flag)
    assert run.outcomes == ["pass", "crash", "pass"]
    assert (run.observed[1]["phase"], run.observed[1]["log"]) == ("execute", "npu: bad descriptor")
    assert all(process.poll() is None for process in two.processes.values())


def test_the_drivers_shutdown_is_tested(cli, two, three_cases):
    run = cli("run", three_cases, *driver(fault="abort", phase="close"), *two.flag)
    assert (run.outcomes, run.exit_code) == (["pass"] * 3 + ["crash"], 1)


def test_a_setup_applies_on_the_host_and_dumps_come_home(cli, write, tmp_path, two, three_cases):
    setup = "{backend: 'cluster_backends:OnHost', options: {on: 2}, env: {FAULT: value}, log: pwd}"
    write("config.yaml", f"nncts: {{setups: {{npu: {setup}}}}}")
    run = cli("run", three_cases, "-b", "npu", "--dump", "dumps", "--retries", 1, *two.flag)
    assert run.outcomes == ["pass", "mismatch", "pass"]
    assert str(two.folder) in run.observed[1]["log"]
    (dump,) = (tmp_path / "dumps").iterdir()
    assert np.load(dump)["actual_0"].tolist() == [-1, -5, 7]
    eventually(lambda: not list(two.folder.rglob("nncts-*")))


def test_a_model_goes_to_each_host_once(cli, tmp_path, two, onnxruntime):
    arguments = "run", gated_onnx(tmp_path / "gated.onnx"), *driver("Mapping")
    there = cli(*arguments, *two.flag)
    assert timeless(there) == timeless(cli(*arguments)) and there.exit_code == 0
    (inode_a, path_a), (inode_b, path_b) = (two.read(name, "mapped").split() for name in "ab")
    assert path_a.startswith(str(two.folder / "a")) and path_b.startswith(str(two.folder / "b"))
    assert inode_a == inode_b


def test_fuzz_shrinks_on_a_driver_that_only_the_cluster_has(cli, tmp_path, two):
    for name in "ab":
        (two.folder / name / "only_there.py").write_text("from misbehaving import Misbehaving")
    arguments = "-b", "only_there:Misbehaving", "-ofault=far", "--op", "NEG", "--cases", 4
    run = cli("fuzz", *arguments, *two.flag)
    assert run.exit_code == 1 and "mismatch" in run.outcomes
    assert [file["name"] for file in run.stored["conditions"]["driver_files"]] == ["only_there"]
    assert "NEG" in next((tmp_path / "fuzz-found").iterdir()).read_text()


@pytest.mark.parametrize(
    ("arguments", "drivers"),
    [(driver(), 2), (driver("OneDevice"), 1), ([*driver(), "--jobs", 1], 1)],
)
def test_how_many_drivers_start(cli, two, three_cases, arguments, drivers):
    assert cli("run", three_cases, *arguments, *two.flag).exit_code == 0
    assert two.count("a", "started") + two.count("b", "started") == drivers


def test_a_backend_that_no_host_has_is_one_error(cli, write, two, three_cases):
    write("only_here.py", "from misbehaving import Misbehaving")
    run = cli("run", three_cases, "-b", "only_here:Misbehaving", *two.flag)
    assert (run.exit_code, run.stderr.count("is refused")) == (2, 1)
    assert 'cannot import "only_here"' in run.stderr and "each host needs" in run.stderr


def test_a_host_with_another_driver_file_is_refused(cli, write, two, forty):
    arguments = "run", forty, *driver(firmware="fw.bin"), *two.flag
    for name, content in ("a", "old"), ("b", "new"):
        (two.folder / name / "fw.bin").write_text(content)
    undecided = cli(*arguments)
    assert undecided.exit_code == 2 and "its fw.bin differs from that of" in undecided.stderr
    write("fw.bin", "new")
    run = cli(*arguments)
    assert run.outcomes == ["pass"] * 40 and two.count("a", "case") == 0
    assert "worker a (" in run.stderr and "fw.bin differs from this machine's" in run.stderr


def test_a_resumed_run_needs_the_same_driver_on_the_hosts(cli, two, three_cases):
    def run_on(firmware, *more):
        for name in "ab":
            (two.folder / name / "fw2.bin").write_text(firmware)
        faulty = driver(firmware="fw2.bin", fault="value", on=2)
        return cli("run", three_cases, *faulty, "--json", "run.json", "-j1", *more, *two.flag)

    assert run_on("old", "--fail-fast").outcomes == ["pass", "mismatch"]
    assert "fw2.bin has changed" in run_on("new", "--resume").stderr
    resumed = run_on("old", "--resume")
    assert (resumed.outcomes, resumed.stored["carried_over"]) == (["pass", "mismatch", "pass"], 2)


def test_hosts_with_another_nncts_are_refused(cli, tmp_path, empty, three_cases):
    changes = {
        "newer": ("__init__.py", '__version__ = "99"'),
        "edited": ("compare/tolerances.py", "# edited"),
        "older": ("run/cluster/source.py", "del identity"),
    }
    for name, (file, line) in changes.items():
        copy = shutil.copytree(ROOT / "nncts", empty.folder / name / "nncts")
        with (copy / file).open("a") as source:
            print(line, file=source)
    run = cli("run", three_cases, *empty.add(newer={}, edited={}, older={}).flag)
    assert run.exit_code == 2 and "2 more refused" in run.stderr and run.stored is None
    run = cli("run", three_cases, *empty.add(same={}).flag)
    assert run.outcomes == ["pass"] * 3
    refusals = {line.split()[4]: line for line in run.stderr.splitlines() if "refused" in line}
    assert "it has nncts 99" in refusals["newer"] and "other source" in refusals["edited"]
    assert "lacks this nncts" in refusals["older"]


def test_workers_join_late_and_one_has_another_runtime(cli, tmp_path, empty, forty, background):
    def said(text):
        return lambda: text in (tmp_path / "said").read_text()

    process = background(forty, *driver(fault="hang", on=1), "--timeout", 600, *empty.flag)
    eventually(said("waiting for a Dask worker to join"))
    empty.add(a={"RUNTIME": "npu 1"})
    eventually(lambda: empty.read("a", "pids"))
    empty.add(b={"RUNTIME": "npu 2"}, c={"RUNTIME": "npu 1"})
    eventually(said('is refused: it has the runtime "npu 2"'))
    eventually(lambda: (tmp_path / "run.json.partial").exists() and empty.count("c", "case") == 39)
    assert empty.count("b", "case") == 0
    process.terminate()
    process.wait()
    # From the start, nothing says which of them is meant.
    run = cli("run", forty, *driver(), *empty.flag)
    assert run.exit_code == 2 and '"npu 1"' in run.stderr and '"npu 2"' in run.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_leaves_no_driver_behind(two, three_cases, background, number):
    process = background(three_cases, *driver(fault="hang"), "--timeout", 600, *two.flag)
    eventually(lambda: two.read("a", "pids") and two.read("b", "pids"))
    process.send_signal(number)
    assert process.wait(60) in (128 + number, -signal.SIGKILL)
    eventually(lambda: all(is_gone(pid) for w in "ab" for pid in two.read(w, "pids").split()))


def test_a_case_that_takes_down_every_host_gets_no_verdict(cli, empty, three_cases):
    run = cli("run", three_cases, *driver(deadly=2), *empty.add(a={}, b={}, c={}, d={}).flag)
    assert (run.outcomes, run.exit_code) == (["pass", "rig", "pass"], 1)
    assert "3 Dask workers were lost" in run.observed[1]["message"]


def test_a_dead_board_takes_its_host_out(cli, empty, forty):
    empty.add(a={"ENDS": "board:1"}, b={"OUTLASTS": "../a"})
    run = cli("run", forty, *driver(), "--timeout", 300, *empty.flag)
    assert not run.stored["incomplete"] and sorted(run.outcomes) == ["pass"] * 37 + ["rig"] * 3
    assert "is refused: the rig failed on 3 cases in a row" in run.stderr


def test_losing_the_last_worker_earns_no_pass(cli, empty, three_cases):
    arguments = "run", three_cases, *driver(), *empty.flag
    empty.add(a={"ENDS": "kill:2"})
    run = cli(*arguments, env=NO_PATIENCE)
    assert (run.outcomes, run.exit_code) == (["pass"], 1)
    assert "no Dask worker was left" in run.stored["incomplete"]
    empty.add(b={"ENDS": "kill:close"})
    run = cli(*arguments)
    assert (run.outcomes, run.exit_code) == (["pass"] * 3 + ["rig"], 1)


def test_a_lost_scheduler_leaves_a_run_to_resume(cli, tmp_path, empty, three_cases, background):
    process = background(three_cases, *driver(on=2), *empty.add(a={"FAULT": "hang"}).flag)
    eventually(lambda: empty.read("a", "pids") and (tmp_path / "run.json.partial").exists())
    empty.processes["scheduler"].kill()
    assert process.wait(120) == 1 and "Traceback" not in (tmp_path / "said").read_text()
    assert "scheduler" in json.loads((tmp_path / "run.json").read_text())["incomplete"]
    eventually(lambda: all(map(is_gone, empty.read("a", "pids").split())))
    resumed = cli("run", three_cases, *driver(on=2), "--json", "run.json", "--resume")
    assert (resumed.outcomes, resumed.stored["carried_over"]) == (["pass"] * 3, 1)


def test_wrong_usage(cli, three_cases):
    quick = {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "0.2s"}
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        for more, said in (
            ([address], f"cannot reach a Dask scheduler at {address}"),
            ([address.replace("tcp", "slurm")], "cannot reach"),
            ([address, "--in-process"], "--in-process cannot"),
        ):
            run = cli("run", three_cases, "--cluster", *more, env=quick)
            assert run.exit_code == 2 and said in run.stderr and "Traceback" not in run.stderr


def test_only_the_option_imports_dask(cli, three_cases):
    run = cli("run", three_cases, command=[sys.executable, "-X", "importtime", "-m", "nncts"])
    assert run.exit_code == 0 and "nncts.run.pool" in run.stderr
    assert " dask" not in run.stderr and " distributed" not in run.stderr
