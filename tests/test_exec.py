"""The `exec` backend, with `nncts serve` on the far side."""

import getpass
import os
import shlex
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from conftest import NNCTS, ROOT
from drivers import ENDLESS_LOOP, MUST_FAIL, assert_group_ends, messages, require, through_exec

from nncts import api

SERVE_REF = [*NNCTS, "serve", "--backend", "ref"]
SAYS_HELLO_THEN = """
    import os, signal, sys
    from nncts import api
    from nncts.backends.protocol.frames import Frame
    from nncts.backends.protocol.messages import Hello
    sequence = int.from_bytes(os.read(0, 32)[12:16], "little")
    os.write(1, Frame(129, sequence, Hello(api.BackendInfo(), False, False).encode()).encode())
    os.read(0, 32)
    {ending}
"""


def misbehaving(fault, phase="execute"):
    backend = ["-b", "served_backends:Misbehaving", "-o", f"fault={fault}", "-o", f"phase={phase}"]
    return [*NNCTS, "serve", *backend]


def test_the_bundled_suite_passes_in_every_mode(cli):
    run = cli("run", "--shard", "1/8", "--mode", "all", *through_exec(*SERVE_REF))
    assert set(run.outcomes) == {"pass"}
    assert "NumPy" in run.stored_at.read_text()


@pytest.mark.parametrize(
    ("fault", "phase", "outcome", "message"),
    [
        ("Unsupported", "convert", "unsupported", "said by the far side"),
        ("Rejected", "prepare", "error", "rejected: said by the far side"),
        ("LoopTimeout", "execute", "timeout", "said by the far side"),
        ("bug", "prepare", "internal", "adapter, not in the driver: AdapterFault: KeyError"),
        ("retype", "execute", "error", "is int32, but needs an array of float32"),
        ("crash", "convert", "crash", "killed by SIGSEGV"),
        ("crash", "execute", "crash", "killed by SIGSEGV"),
        ("disconnect", "execute", "rig", "the connection was lost"),
    ],
)
def test_failures_come_through(cli, three_cases, fault, phase, outcome, message):
    run = cli("run", three_cases, *through_exec(*misbehaving(fault, phase)))
    assert run.outcomes == ["pass", outcome, "pass"]
    assert message in messages(run)[1]
    assert run.observed[1]["phase"] == phase
    assert run.observed[0]["rewrites"] == ["made up"]


def test_what_the_driver_prints_is_in_the_log(cli, three_cases):
    run = cli("run", three_cases, *through_exec(*misbehaving("DriverError")))
    assert run.observed[1]["log"] == "printed by the driver"


@pytest.mark.parametrize(("phase", "outcome"), [("convert", "unsupported"), ("prepare", "pass")])
def test_only_the_driver_can_reject(cli, write, phase, outcome):
    spec = write("invalid.mod.py", MUST_FAIL.format(operation="NEG").replace("[1, 2,", "[2, 2,"))
    assert cli("run", spec, *through_exec(*misbehaving("Rejected", phase))).outcomes == [outcome]


@pytest.mark.parametrize("served", [False, True])
@pytest.mark.parametrize(
    ("executing", "closing", "outcome"),
    [
        ("nothing", "Rejected", "error"),
        ("nothing", "Unsupported", "error"),
        ("RigFault", "DriverError", "rig"),
        ("Rejected", "DriverCrash", "crash"),
    ],
)
def test_failing_to_free_a_model_is_no_verdict(cli, write, served, executing, closing, outcome):
    valid = MUST_FAIL.format(operation="MAXIMUM").replace("[1, 2,", "[2, 2,")
    backend = ["-b", "served_backends:Misbehaving", f"-ofault={executing}", f"-oclosing={closing}"]
    route = through_exec(*NNCTS, "serve", *backend) if served else backend
    assert cli("run", write("valid.mod.py", valid), *route).outcomes == [outcome]


def test_the_loop_timeout_arrives(cli, write):
    run = cli("run", write("loop.mod.py", ENDLESS_LOOP), *through_exec(*SERVE_REF))
    assert run.outcomes == ["pass"]
    assert "within 0.001 s" in messages(run)[0]


def test_changed_inputs_come_back(cli, three_cases):
    run = cli("run", three_cases, *through_exec(*misbehaving("scribble")))
    assert messages(run) == ["", 'executing changed input 0 "x"', ""]


@pytest.mark.parametrize(
    ("fault", "outcome"),
    [
        *[(fault, "error") for fault in ("marker", "length", "payload", "truncated", "dropped")],
        *[(fault, "error") for fault in ("stale", "early", "short", "reason")],
        ("repeated", "pass"),
        ("noise", "pass"),
        ("unplugged", "rig"),
    ],
)
def test_a_spoiled_reply_costs_at_most_its_case(cli, three_cases, fault, outcome):
    relay = [sys.executable, ROOT / "tests/tamper.py", fault]
    run = cli("run", three_cases, *through_exec(*relay, *SERVE_REF))
    assert run.outcomes == ["pass", outcome, "pass"]


@pytest.mark.parametrize(
    ("name", "ending", "outcome", "message"),
    [
        ("driver", "os.kill(os.getpid(), signal.SIGBUS)", "crash", "killed by SIGBUS"),
        ("driver", "sys.exit(128 + signal.SIGSEGV)", "crash", "killed by SIGSEGV"),
        ("driver", "sys.exit(1)", "crash", "code 1"),
        ("ssh", "sys.exit(255)", "rig", "code 255"),
        ("adb", "sys.exit(1)", "rig", "code 1"),
    ],
)
def test_without_last_words_the_exit_status_decides(
    cli, write, three_cases, name, ending, outcome, message
):
    program = write(name, SAYS_HELLO_THEN.format(ending=ending))
    program.write_text(f"#!{sys.executable}\n{program.read_text()}")
    program.chmod(0o755)
    run = cli("run", three_cases, "--case", "neg_first", *through_exec(program))
    assert run.outcomes == [outcome]
    assert message in messages(run)[0]


@pytest.mark.parametrize(
    ("command", "seconds", "message"),
    [
        ("", 20, '"command" is empty'),
        ("a 'b", 20, "No closing quotation"),
        ("./missing", 20, 'cannot start "./missing"'),
        ("echo not a driver", 20, "gave no hello"),
        ("cat", 0.1, "nothing within 0.1 s"),
        ("cat", "nan", "must be a positive number"),
        (shlex.join([*NNCTS, "serve"]), 20, "serve needs --backend"),
        (shlex.join([*NNCTS, "serve", "-b", "litrt"]), 20, 'did you mean "litert"'),
    ],
)
def test_a_command_that_does_not_start(cli, three_cases, command, seconds, message):
    options = ["-o", f"command={command}", "-o", f"hello_timeout={seconds}"]
    run = cli("run", three_cases, "-b", "exec", *options)
    assert (run.exit_code, message in run.stderr) == (2, True), run.output


@pytest.mark.parametrize("flag", ["--backend", "--plugin", "--config"])
def test_serve_refuses_an_empty_value(cli, flag):
    refused = cli("serve", "-b", "ref", flag, "", input="")
    assert (refused.exit_code, f"{flag} is empty" in refused.stderr) == (2, True)


def test_serve_refuses_a_terminal(cli):
    controller, terminal = os.openpty()
    refused = cli("serve", "-b", "ref", stdin=terminal)
    os.close(controller), os.close(terminal)
    assert (refused.exit_code, "terminal" in refused.stderr) == (2, True)


def test_workers_do_not_share_a_device(built):
    library = ["-o", f"library={built.library()}", "-o", "device=npu"]
    c_driver = [built.driver(), "--library", built.library(), "--device", "npu"]
    for words, jobs in (
        (SERVE_REF, None),
        ([*NNCTS, "serve", "-b", "nnapi", *library], 1),
        (c_driver, 1),
    ):
        backend = api.start("exec", {"command": shlex.join(map(str, words))})
        backend.close()
        assert backend.default_jobs == jobs


def test_a_hang_leaves_no_process(cli, three_cases):
    run = cli("run", three_cases, "--timeout", 3, *through_exec(*misbehaving("hang")))
    assert run.outcomes == ["pass", "timeout", "pass"]
    assert_group_ends(run.observed[1]["log"])


@pytest.fixture(scope="module")
def ssh(tmp_path_factory):
    """Gives the words that run a command through an sshd of our own, on loopback."""
    sshd = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
    require(sshd and shutil.which("ssh"), "OpenSSH's server and client")
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    folder = tmp_path_factory.mktemp("ssh")
    for key in "host", "user":
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", folder / key], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (folder / "known").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    (folder / "config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nPidFile {folder}/pid\n"
        f"AuthorizedKeysFile {folder}/user.pub\nStrictModes no\nPasswordAuthentication no\n"
    )
    server = subprocess.Popen([sshd, "-D", "-f", folder / "config"])
    while not (folder / "pid").exists():
        assert server.poll() is None
        time.sleep(0.02)
    client = ["ssh", "-F", "none", "-p", port, "-i", folder / "user", "-oIdentitiesOnly=yes"]
    client += [f"-oUserKnownHostsFile={folder}/known", "-oBatchMode=yes"]
    client += [f"{getpass.getuser()}@127.0.0.1"]
    yield lambda *words: [*client, shlex.join(["env", f"PYTHONPATH={ROOT}/tests", *words])]
    server.terminate()
    server.wait()


def test_androids_suite_passes_through_ssh(cli, ssh, shared):
    run = cli("run", shared / "corpus/aosp", *through_exec(*ssh(*SERVE_REF)))
    assert run.outcomes == ["pass"] * 9602


@pytest.mark.parametrize(
    ("fault", "outcome", "message"), [("crash", "crash", "SIGSEGV"), ("disconnect", "rig", "lost")]
)
def test_ssh_does_not_hide_who_died(cli, ssh, three_cases, fault, outcome, message):
    run = cli("run", three_cases, *through_exec(*ssh(*misbehaving(fault))))
    assert run.outcomes == ["pass", outcome, "pass"]
    assert message in messages(run)[1]


def test_a_hang_behind_ssh_leaves_no_process(cli, ssh, three_cases):
    run = cli("run", three_cases, "--timeout", 3, *through_exec(*ssh(*misbehaving("hang"))))
    assert run.outcomes == ["pass", "timeout", "pass"]
    assert_group_ends(run.observed[1]["log"])
