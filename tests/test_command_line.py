"""Filters, settings, exit codes, and a hostile system."""

import codecs
import os
import re
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from conftest import NNCTS, ROOT, environment
from misbehaving import options

from nncts import __version__
from nncts.cli.app import COMMANDS
from nncts.cli.help import COMMAND_TASKS

TWO_OPS = """
for op, result in ("NEG", -2), ("ABS", 2):
    x = Input("x", "TENSOR_FLOAT32", "{1}")
    y = Output("y", "TENSOR_FLOAT32", "{1}")
    Model(op.lower()).Operation(op, x).To(y)
    Example({x: [2], y: [result]}).AddVariations("float16", "relaxed")
"""


@pytest.mark.parametrize(
    ("arguments", "count"),
    [
        ("", 12),
        ("--op neg", 6),
        ("--op NEG,abs", 12),
        ("--op NEG --op ABS", 12),
        ("--exclude-op NEG", 6),
        ("--op NEG --variation Float16", 2),
        ("--variation float16,relaxed", 8),
        ("--exclude-variation all_inputs_as_internal", 6),
        ("-k ABS_rel", 2),
        ("-k *_relaxed", 2),
        ("-k neg --exclude *internal", 3),
        ("--case s_abs", 1),
        ("--case s_abs,s_neg", 2),
    ],
)
def test_filters(cli, write, arguments, count):
    listed = cli("list", write("s.mod.py", TWO_OPS), *arguments.split())
    assert len(listed.stdout.split()) == count


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("--op NEG,ABSS", 'did you mean "ABS"?'),
        ("--op ADD", 'no case has the operation "ADD"'),
        ("--exclude-variation flaot16", 'did you mean "float16"?'),
        ("-k s_abs_relaxde", 'did you mean "s_abs_relaxed"?'),
        ("--backend litrt", 'did you mean "litert"?'),
        ("--backend nowhere:Thing", 'cannot import "nowhere"'),
        ("--backend os:path", "no subclass of Backend"),
        ("--backend-option speed=11", 'no option "speed"'),
        ("--backend-option speed", "KEY=VALUE"),
        ("--tolerance exakt", 'did you mean "exact"?'),
        ("--mode singed", 'did you mean "signed"?'),
        ("--shard 3/2", "from 1 to N"),
        ("--timeout nan", "--timeout"),
        ("--jobs 0", "--jobs"),
        ("t.mod.py", 'did you mean "s.mod.py"?'),
        ("--config none.yaml", "cannot read it"),
        ("--junit .", "it is a folder"),
        ("--junit s.mod.py", "this is a spec"),
        ("--junit s.mod.py/junit.xml", "cannot write it"),
        ("--junit same --html same", "two purposes"),
        ("--update-baseline", "needs --baseline"),
        ("--case s_abs,s_nag", 'did you mean "s_neg"?'),
    ],
)
def test_wrong_usage_stops_before_any_case_runs(cli, write, arguments, said):
    run = cli("run", write("s.mod.py", TWO_OPS), *arguments.split())
    assert (run.exit_code, run.stored) == (2, None)
    assert said in run.stderr


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["run", "--backend", ""], "--backend is empty"),
        (["fuzz", "--backend", ""], "--backend is empty"),
        (["serve", "--backend", " "], "--backend is empty"),
        (["run", "--tolerance", ""], "--tolerance is empty"),
        (["run", "--mode", ","], "--mode needs a value"),
        (["run", "-o", "delegate="], '"delegate" is empty'),
        (["run", ""], "an argument is empty"),
        (["report", ""], "an argument is empty"),
        (["report", "."], ".: cannot read it"),
        (["diff", ".", "/"], ".: cannot read it"),
        (["run", "--from", "."], ".: cannot read it"),
        (["run", "--json", "loop"], "loop: cannot write it"),
        (["run", "--baseline", "loop"], "loop: cannot read it"),
        (["run", "-b", "ref", "--baseline", "loop", "--update-baseline"], "loop: cannot write it"),
        (["run", "--backend", "a\udcff:B"], "is not UTF-8"),
    ],
)
def test_an_empty_or_odd_value_is_a_usage_error(cli, tmp_path, arguments, said):
    (tmp_path / "loop").symlink_to("loop")
    refused = cli(command=[*NNCTS, *arguments])
    assert refused.exit_code == 2 and said in refused.stderr


def test_a_case_counts_for_the_operation_that_it_is_about(cli):
    loops = cli(
        "run", "--op", "WHILE", "--variation", "nnapi", "--exclude-variation", "invalid", "-v"
    )
    assert any("ADD" in result["case"]["operations"] for result in loops.results)
    assert "\nWHILE " in loops.stdout and "\nADD " not in loops.stdout
    assert not any(result["case"].get("expect_failure") for result in loops.results)
    assert not set(loops.names) & set(cli("list", "--op", "ADD").stdout.split())


def test_a_name_with_a_comma_can_be_selected(cli, write, three_cases):
    write("neg.mod.py", three_cases.read_text().replace('"second"', '"a,b"'))
    assert cli("list", three_cases, "--case", "neg_a,b").stdout == "neg_a,b\n"


def test_no_case_is_exit_code_5(cli, write, tmp_path):
    assert cli("run", tmp_path).exit_code == 5
    spec = write("s.mod.py", TWO_OPS)
    assert cli("run", spec, "--op", "NEG", "-k", "abs").exit_code == 5
    assert cli("list", spec, "--op", "NEG", "-k", "abs").exit_code == 5


def test_version_and_help(cli):
    assert cli("--version").stdout == f"nncts {__version__}\n"
    sections = help_sections(cli("--help").stdout)
    assert sections.pop("Options") and sections["Read stored runs"] == ["report", "diff"]
    assert list(sections) == list(COMMAND_TASKS)
    assert sorted(name for names in sections.values() for name in names) == sorted(COMMANDS)
    for name in COMMANDS:
        assert "Example" in cli(name, "-h").stdout, name


def help_sections(text):
    """The first word of each entry, by its heading."""
    sections = re.findall(r"^(\w[\w ]*):\n((?: .*\n)+)", text, re.MULTILINE)
    return {heading: re.findall(r"^  (\S+)", body, re.MULTILINE) for heading, body in sections}


def test_the_options_are_grouped_by_task_without_rich(cli):
    shown = cli("run", "--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    sections = help_sections(shown.stdout)
    assert sections["Give a model its inputs"] == ["--shape", "--input", "--reference"]
    assert "--baseline" in sections["Judge the results"] and "--junit" in sections["Report"]
    assert " typer" in shown.stderr and " rich" not in shown.stderr
    assert help_sections(cli("export", "--help").stdout)["Options"] == ["--format", "--out"]


def test_shell_completion(cli):
    words = {"_NNCTS_COMPLETE": "complete_bash", "COMP_WORDS": "nncts run --bas", "COMP_CWORD": "2"}
    assert cli(env=words).stdout.split() == ["--baseline"]


def on_a_terminal(spec, **variables):
    master, slave = os.openpty()
    variables = environment(TERM="xterm", **variables)
    process = subprocess.Popen(
        [*NNCTS, "run", spec], stdout=slave, stderr=slave, env=variables, cwd=spec.parent
    )
    os.close(slave)
    shown = b""
    with os.fdopen(master, "rb", buffering=0) as terminal, pytest.raises(OSError):
        while True:
            shown += terminal.read(4096)
    assert process.wait() == 0
    return shown.decode()


def test_a_terminal_gets_a_bar_and_colour_and_a_pipe_neither(cli, three_cases):
    green = "32m"
    shown = on_a_terminal(three_cases)
    assert "━" in shown and green in shown
    assert green not in on_a_terminal(three_cases, NO_COLOR="1")
    assert "\x1b" not in cli("run", three_cases).output


def test_the_projects_config_sends_reports_to_its_folder_and_flags_win(cli, tmp_path, three_cases):
    shutil.copy(ROOT / "config.yaml", tmp_path)
    assert cli("run", three_cases, "--junit", "mine.xml").exit_code == 0
    assert (tmp_path / "mine.xml").exists() and not (tmp_path / "reports").exists()
    assert cli("run", three_cases).exit_code == 0
    assert (tmp_path / "reports/junit.xml").exists()


def test_the_commented_settings_are_valid(cli, write, three_cases):
    settings = (ROOT / "config.yaml").read_text().partition("nncts:\n")[2].splitlines()
    live = [
        line.replace("# ", "", 1) if line.lstrip().startswith("#") else line
        for line in settings
        if not line.endswith(".")
    ]
    write("config.yaml", "\n".join(["nncts:", *live]))
    assert cli("run", three_cases).exit_code == 0
    assert "my-npu" in cli("backends").stdout


@pytest.mark.parametrize(
    "foreign",
    [
        b"jobs: [build, test]\n",
        b"{{ template }}: !!python/x\n\t",
        b"\xff\x00",
        b"",
        b"tools:\n  nncts: 1\n",
    ],
)
def test_another_tools_config_is_left_alone(cli, tmp_path, three_cases, foreign):
    (tmp_path / "config.yaml").write_bytes(foreign)
    assert cli("run", three_cases).exit_code == 0
    assert cli("run", three_cases, "--config", "config.yaml").exit_code == 2


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        ("nncts:\n  timeot: 3", 2, 'did you mean "timeout"?'),
        ("nncts:\n  Timeout: 3", 2, 'did you mean "timeout"?'),
        ("nncts:\n  tolerance: exakt", 2, 'did you mean "exact"?'),
        ("nncts:\n  tolerances:\n    - atol: 9\n      op:", 4, '"op" is empty'),
        ("nncts:\n  tolerances:\n    - {atol: 9, name: []}", 3, '"name" is empty'),
        ("NNCTS:\n  timeout: 3", 1, 'no "nncts:" section'),
        ("nncts:\ntimeout: 3", 2, "outside"),
        ("nncts:\n  limits:\n    secs: 3", 3, 'did you mean "seconds"?'),
        ("nncts:\n  jobs: 1\n  timeout: soon", 3, '"timeout": Expected `float`'),
        ("nncts:\n  jobs: 1\n  jobs: 2", 3, "given twice"),
        ("nncts:\n\tjobs: 1", 2, "not tabs"),
        ("nncts:\n  tolerances:\n    - atol: .nan", 3, '"atol"'),
        ("nncts:\n  tolerances:\n    - atol: 1\n      typ: x", 4, 'did you mean "type"?'),
        ("nncts:\n  tolerances:\n    - type: flaot32", 3, 'did you mean "float32"?'),
        ("nncts:\n  tolerances:\n    - atol: 0\n      op: [ADD, CONV2D]", 4, 'mean "CONV_2D"?'),
        ("nncts:\n  setups:\n    ref: {backend: 'evil:Thing'}", 3, "cannot be named"),
        (
            "nncts:\n  setups:\n    npu:\n      backend: ref\n      job: 1",
            5,
            'did you mean "jobs"?',
        ),
        ("nncts: " + "[" * 100_000, 1, "nest"),
        ("nncts:\n  reports:\n    junit: ~nouser/x", 3, "home folder"),
        ('nncts:\n  reports:\n    junit: "a\\0b"', 3, "NUL"),
        ('nncts:\n  setups:\n    a: {backend: ref, env: {"A=B": c}}', 3, 'be named "A=B"'),
        ('nncts:\n  setups:\n    a: {backend: ref, log: " "}', 3, "no words"),
        ('nncts:\n  setups:\n    a: {backend: ref, options: {delegate: ""}}', 3, "is empty"),
        ("nncts:\n  jobs:\xa01\n  timeout: 3", 3, "no-break space"),
    ],
    ids=range(24),
)
def test_a_mistake_in_the_config_names_its_line(cli, write, three_cases, text, line, said):
    write("config.yaml", text)
    run = cli("run", three_cases)
    assert run.exit_code == 2
    assert run.stderr.startswith(f"error: config.yaml:{line}: ") and said in run.stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_as_windows_saves_it(cli, tmp_path, three_cases, encoding):
    text = "nncts:\r\n  tolerance: CTS\r\n  reports:\r\n    junit: größe/a b.xml\r\n"
    (tmp_path / "config.yaml").write_bytes(codecs.encode(text, encoding))
    assert cli("run", three_cases).exit_code == 0
    assert (tmp_path / "größe/a b.xml").exists()


def test_code_in_a_config_runs_only_when_selected(cli, write, tmp_path, three_cases):
    write("vendor.py", "open('imported', 'w'); OPERATIONS = ()")
    write("numpy.py", "raise SystemExit('the working folder is on the path')")
    write("config.yaml", "nncts: {setups: {npu: {backend: ref, plugins: [vendor]}}}")
    installed = [sys.executable, "-P", "-m", "nncts"]
    assert cli("run", three_cases, command=installed).exit_code == 0
    assert cli("backends", command=installed).exit_code == 0
    assert not (tmp_path / "imported").exists()
    assert cli("run", three_cases, "--backend", "npu", command=installed).exit_code == 0
    assert (tmp_path / "imported").exists()


def test_a_giant_output_is_refused_under_a_memory_cap(cli, write):
    spec = write(
        "giant.mod.py",
        """
        x = Input("x", "TENSOR_FLOAT32", "{1, 1}")
        y = Output("y", "TENSOR_FLOAT32", "{1, 1}")
        Model().Operation("TILE", x, [1000000, 1000000]).To(y)
        Example({x: [1], y: [1]}).DisableLifeTimeVariation().ExpectFailure()
        """,
    )
    run = cli("run", spec, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2**30,) * 2))
    assert run.outcomes == ["error"]
    assert "limit of 134,217,728 elements" in run.observed[0]["message"]


def test_a_full_disk_keeps_the_old_report(cli, write, tmp_path):
    spec, old = write("s.mod.py", TWO_OPS), write("junit.xml", "the old one")
    process = subprocess.run(
        [*NNCTS, "run", spec, "--junit", old],
        capture_output=True,
        text=True,
        cwd=tmp_path,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300)),
        env=environment(PYTHONDONTWRITEBYTECODE="1"),
    )
    assert process.returncode == 2 and "junit.xml: cannot write it" in process.stderr
    assert "12 passed" in process.stdout
    assert old.read_text() == "the old one" and set(tmp_path.iterdir()) == {spec, old}


@pytest.mark.parametrize("command", ["run", "list"])
def test_a_closed_pipe_costs_no_report_and_no_traceback(tmp_path, three_cases, command):
    reader, writer = os.pipe()
    os.close(reader)
    arguments = [*NNCTS, command, three_cases, *["--junit", "junit.xml"] * (command == "run")]
    process = subprocess.run(arguments, stdout=writer, stderr=subprocess.PIPE, cwd=tmp_path)
    os.close(writer)
    assert process.stderr == b""
    assert (tmp_path / "junit.xml").exists() == (command == "run")


@pytest.fixture
def ordinary_user():
    """Runs the command without root's power to write anywhere and to set any filter."""
    if os.geteuid() != 0:
        return NNCTS
    if shutil.which("setpriv") is None:
        pytest.skip("dropping root's rights needs setpriv")
    return ["setpriv", "--bounding-set=-all", "--inh-caps=-all", *NNCTS]


def test_an_ordinary_user_is_sandboxed_and_meets_a_read_only_folder(
    cli, write, three_cases, ordinary_user
):
    nosy = write("nosy.mod.py", f"open({str(three_cases)!r})")
    run = cli("run", three_cases, nosy, command=ordinary_user)
    assert run.outcomes == ["pass"] * 3 and "the sandbox allows no" in run.stdout
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o555)
        arguments = "--junit", Path(folder, "junit.xml"), *options(fault="abort", phase="start")
        refused = cli("run", three_cases, *arguments, command=ordinary_user)
    assert refused.exit_code == 2 and "cannot write it: Permission denied" in refused.stderr


@pytest.mark.parametrize("closed", ["<&-", ">&-", "2>&-", "<&- >&- 2>&-"])
def test_a_closed_standard_stream_changes_no_verdict(cli, three_cases, closed):
    run = cli("run", three_cases, command=["sh", "-c", f'"$@" {closed}', "sh", *NNCTS])
    assert (run.outcomes, run.exit_code, run.stderr) == (["pass"] * 3, 0, "")


def test_an_interrupt_during_start_up_leaves_no_traceback(cli, write, three_cases):
    write("slow/typer.py", "raise KeyboardInterrupt")
    run = cli("run", three_cases, env={"PYTHONPATH": "slow"})
    assert (run.exit_code, run.output) == (130, "")


def test_the_coordinator_imports_no_numpy(cli, three_cases):
    command = [sys.executable, "-X", "importtime", "-m", "nncts"]
    run = cli("run", three_cases, *options(fault="value"), "--junit", "j.xml", command=command)
    assert " junit_xml" in run.stderr and " numpy" not in run.stderr
