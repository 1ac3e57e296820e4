"""Each promise of docs/sandbox.md, on files and a socket of the test's own."""

import os
import shutil
import socket
import sys
import textwrap

import msgspec
import pytest
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st

from nncts import api
from nncts.graph.case import unpack
from nncts.graph.info import Lifetimes, PackedCase
from nncts.ops.summary import pack
from nncts.spec.messages import Family, Reply

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the sandbox needs Linux")

CASE = """
x = Input("x", "TENSOR_FLOAT32", "{1}")
y = Output("y", "TENSOR_FLOAT32", "{1}")
Model().Operation("NEG", x).To(y)
Example({x: [1], y: [-1]}, name=name).DisableLifeTimeVariation()
"""
REAL_MODULES = "import sys\nos, ctypes, socket = map(sys.modules.get, ['os', 'ctypes', 'socket'])\n"


@pytest.fixture
def spec(write):
    """A spec whose one case is named after the variable `name` that the code leaves."""

    def write_spec(code, file="a.mod.py"):
        return write(file, REAL_MODULES + "name = ''\n" + textwrap.dedent(code) + CASE)

    return write_spec


def error_of(run):
    (error,) = run.stored["load_errors"]
    assert run.exit_code == 1
    return error["message"]


@pytest.mark.parametrize(
    "attempt",
    [
        "open(path).read()",
        "np.fromfile(path)",
        "[c for c in object.__subclasses__() if c.__name__ == '_IOBase'][0]"
        ".__subclasses__()[0].__init__ and sys.modules['_io'].FileIO(path)",
        "os.stat(path)",
        "os.listdir(os.path.dirname(path))",
        "open(path, 'w').write('gone')",
        "np.zeros(3).tofile(path)",
        "os.unlink(path)",
        "os.rename(path, path + '2')",
        "os.chmod(path, 0o777)",
        "os.truncate(path, 0)",
        "os.fork()",
        "os.execv('/bin/rm', ['rm', path])",
        "os.kill(os.getpid(), 0)",
    ],
)
def test_no_file_and_no_process(cli, spec, write, attempt):
    secret = write("secret.txt", "precious")
    before = secret.stat()
    run = cli("run", spec(f"path = {str(secret)!r}\n{attempt}\n"))
    assert "the sandbox allows no file, connection or process" in error_of(run)
    assert secret.read_text() == "precious" and secret.stat().st_mode == before.st_mode


def test_the_c_library_is_confined_too(cli, spec, write):
    secret = write("secret.txt", "precious")
    code = f"""
        libc, path = ctypes.CDLL(None), {bytes(secret)!r}
        name = f"{{libc.open(path, 0)}} {{libc.access(path, 0)}} {{libc.fork()}}"
    """
    assert cli("list", spec(code)).stdout == "a_-1 -1 -1\n"


def test_no_connection(cli, spec):
    with socket.create_server(("127.0.0.1", 0)) as server:
        run = cli("run", spec(f"socket.socket().connect({server.getsockname()})\n"))
        assert "the sandbox allows no" in error_of(run)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_no_environment_even_in_memory(cli, spec):
    code = """
        found = [*os.environ.values(), *sys.modules["posix"].environ.values()]
        start = ctypes.c_void_p.in_dll(ctypes.CDLL(None), "program_invocation_name").value
        # The environment that a process was started with follows its arguments.
        length = sum(len(argument) + 1 for argument in sys.orig_argv)
        while (text := ctypes.string_at(start + length)) and b"=" in text:
            found.append(text)
            length += len(text) + 1
        name = repr(found)
    """
    listed = cli("list", spec(code), env={"TOKEN": "hunter2"}).stdout
    assert "PYTHONHASHSEED" in listed and "hunter2" not in listed


def test_one_spec_cannot_affect_another(cli, spec):
    meddling = """
        import builtins, math
        builtins.leak = math.pi = 3
        Model.Operation = np.array = None
        for descriptor in range(64):
            try:
                os.write(descriptor, b"junk")
            except OSError:
                pass
    """
    watching = "import builtins\nname = f'{hasattr(builtins, \"leak\")}_{math.pi:.2f}'\n"
    run = cli("run", spec(meddling), spec(watching, "b.mod.py"), "--jobs", 1)
    assert (run.names, run.outcomes) == (["b_False_3.14"], ["pass"])
    assert "without a proper answer" in error_of(run) and "junk" not in run.output


def test_ordinary_modules_import_and_randomness_repeats(cli, spec):
    code = """
        import collections, copy, decimal, fractions, functools, itertools, json, math, random
        import statistics, struct, sys
        import numpy
        from collections.abc import Sequence
        from numpy.lib.stride_tricks import sliding_window_view
        print("to nobody", np.arange(3))
        np.unique([1, 2]), np.median([1, 2]), np.fft.fft([1, 2]), np.linalg.inv(np.eye(2))
        draws = random.random(), random.Random().random(), np.random.rand()
        name = str([*draws, np.random.default_rng().random(), *set("abcdefgh")])
    """
    first, second = (cli("list", spec(code)) for _ in range(2))
    assert first.exit_code == 0, first.output
    assert first.output == second.output and "nobody" not in first.output


def test_other_modules_do_not_import(cli, spec):
    assert '"antigravity" is not among' in error_of(cli("run", spec("import antigravity\n")))


@pytest.mark.parametrize(
    ("limit", "code"),
    [
        ("seconds: 0.5", "while True: pass"),
        ("seconds: 0.5", "import time; time.sleep(600)"),
        ("seconds: 0.5", "ctypes.CDLL(None).alarm(0); sum(range(10**15))"),
        ("memory_mib: 64", "hoard = bytes(1) * 10**8"),
        ("memory_mib: 64", "hoard = np.ones(10**8)"),
        ("file_mib: 0.001", "#" * 2000),
        ("cases: 2", "for name in 'ab':" + textwrap.indent(CASE, "    ")),
    ],
)
def test_limits_are_named(cli, write, spec, limit, code):
    write("config.yaml", f"nncts: {{limits: {{{limit}}}}}")
    run = cli("run", spec(code + "\n"))
    assert f"(limits.{limit.partition(':')[0]})" in error_of(run)


def test_a_limit_holds_for_cases_that_a_filter_leaves_out(cli, write, three_cases):
    write("config.yaml", "nncts: {limits: {memory_mib: 64}}")
    code = """
        x, y = Input("x", ("TENSOR_FLOAT32", [10**6])), Output("y", ("TENSOR_FLOAT32", [10**6]))
        Model().Operation("ABS", x).To(y)
        Example({x: np.ones(10**6, "f"), y: np.ones(10**6, "f")}).AddVariations(*["relaxed"] * 3)
    """
    write("big.mod.py", code)
    write(
        "wide.mod.py",
        CASE.replace('"x"', '"x" * 10**6').replace("name)", "'').AddVariations(*['relaxed'] * 20)"),
    )
    assert cli("list", ".").stderr.count("limits.memory_mib") == 2
    assert "limits.memory_mib" in error_of(cli("run", "big.mod.py", three_cases, "--op", "NEG"))


def test_a_case_that_comes_without_its_model_is_an_error(cli, spec):
    empty = "lambda case: sys.modules['msgspec'].Raw(b'\\xc0')"
    run = cli("run", spec(f"sys.modules['nncts.spec.packing'].packed_body = {empty}"))
    assert (run.outcomes, run.exit_code) == (["error"], 1)


def test_a_spec_that_crashes_is_one_error(cli, spec):
    run = cli("run", spec("ctypes.string_at(0)\n"), spec("", "b.mod.py"))
    assert run.outcomes == ["pass"] and "ended without a proper answer" in error_of(run)


def preceded_by(code):
    """The command, in a Python that first runs the code."""
    return [sys.executable, "-c", f"{code}\nfrom nncts.cli.app import main; main()"]


def refusing(number):
    """Code that makes this kernel seem to lack a system call, for the process and its children."""
    return f"""
import ctypes, struct
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, {number}), (6, 0, 0, 0x50026), (6, 0, 0, 0x7FFF0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
libc, word = ctypes.CDLL(None), ctypes.c_ulong
assert libc.prctl(38, word(1), word(0), word(0), word(0)) == 0
assert libc.prctl(22, word(2), struct.pack("HP", 4, ctypes.addressof(code))) == 0
"""


def test_it_holds_on_a_kernel_without_landlock(cli, spec, write):
    reading = spec(f"open({str(write('secret.txt', 'precious'))!r})\n")
    run = cli("run", reading, spec("", "b.mod.py"), command=preceded_by(refusing(444)))
    assert run.outcomes == ["pass"] and "the sandbox allows no" in error_of(run)


def test_without_seccomp_only_our_own_specs_run_unasked(cli, spec, write, tmp_path):
    command = preceded_by(refusing({"x86_64": 157, "aarch64": 167}[os.uname().machine]))
    foreign = spec(f"open({str(tmp_path / 'ran')!r}, 'w')\n")
    refused = cli("run", foreign, command=command)
    assert refused.exit_code == 2 and "--trust-specs" in refused.stderr
    write("trusting.yaml", "nncts: {trust_specs: true}")
    assert cli("run", foreign, "--config", "trusting.yaml", command=command).exit_code == 2
    assert not (tmp_path / "ran").exists()

    own = shutil.copy(min((ROOT / "specs").rglob("*.mod.py")), tmp_path)
    assert cli("run", own, command=command).exit_code == 0
    assert cli("run", foreign, "--trust-specs", command=command).outcomes == ["pass"]


def test_it_works_without_fork(cli, spec):
    run = cli("run", spec("import fractions\n"), command=preceded_by("import os; del os.fork"))
    assert run.outcomes == ["pass"]


@pytest.fixture(scope="module")
def packed():
    return pack(api.load(min((ROOT / "specs").rglob("*.mod.py")))[0])


def damaged(content, data):
    changed = bytearray(content)
    for _ in range(data.draw(st.integers(1, 4))):
        changed[data.draw(st.integers(0, len(changed) - 1))] = data.draw(st.integers(0, 255))
    return bytes(changed)


@given(st.data())
def test_a_damaged_reply_is_refused_or_whole(packed, data):
    family = Family([(packed.info, Lifetimes((1,), (0,)))], packed.body)
    try:
        reply = msgspec.msgpack.decode(
            damaged(msgspec.msgpack.encode(Reply([family])), data), type=Reply
        )
    except ValueError:
        return
    assert all(isinstance(case.info.name, str) for case in reply.cases())


@given(st.data())
def test_a_damaged_case_is_refused_or_gets_an_outcome(packed, data):
    try:
        case = unpack(PackedCase(packed.info, msgspec.Raw(damaged(packed.body, data))))
    except ValueError:
        return
    assert api.run(case, api.start("ref")).outcome != "internal"


INDICES = st.lists(st.integers(0, 9), max_size=3).map(tuple)


@given(INDICES, INDICES)
def test_any_lifetimes_are_refused_or_give_a_whole_case(packed, as_inputs, behind_add):
    try:
        case = unpack(PackedCase(packed.info, packed.body, Lifetimes(as_inputs, behind_add)))
    except ValueError:
        return
    assert unpack(pack(case)) == case
    assert api.run(case, api.start("ref")).outcome != "internal"
