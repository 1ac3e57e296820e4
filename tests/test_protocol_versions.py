"""Version 2 of the driver protocol carries every model, and version 1 works as it always has."""

import shlex
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from conftest import NNCTS, ROOT
from drivers import messages, through_exec
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from protocol_1.replay import EXCHANGE

from nncts import api
from nncts.backends.protocol.fields import Reader
from nncts.backends.protocol.frames import Frame, FrameFinder, FrameKind
from nncts.backends.protocol.messages import Hello
from nncts.backends.protocol.models import decode_model, encode_model
from nncts.errors import WrongFormat
from nncts.graph.model import Native

RECORDED = ROOT / "tests/protocol_1"
OLD_DRIVER = sys.executable, str(RECORDED / "replay.py")
SERVE_IDENTITY = *NNCTS, "serve", "-b", "served_backends:Identity"
WIDE = """
    # nncts: beyond-standard
    x, y = Input("x", ("TENSOR_INT64", [2])), Output("y", ("TENSOR_INT64", [2]))
    Model().Operation("ABS", x).To(y)
    Example({x: [2**53 + 1, 2], y: [2**53 + 1, 2]}).DisableLifeTimeVariation()
"""


def native_case(type, data):
    shape = (len(data) // type.itemsize,)
    x = api.Operand("x", type, shape, api.Role.INPUT, block_size=2, native=b"\0x")
    y = replace(x, role=api.Role.OUTPUT)
    constant = replace(x, role=api.Role.CONSTANT, data=memoryview(data))
    node = api.Operation("onnx.Identity", (0,), (1,), native=b"node")
    graph = api.Graph((x, y, constant), (node,), (0,), (1,))
    model = api.Model(graph, beyond_standard=True, native=Native("onnx", b"opsets"))
    return api.Case("native", model, (replace(x, data=constant.data),), (replace(y, data=data),))


def test_a_first_version_driver_gets_the_recorded_requests(cli, write):
    specs = RECORDED / "recorded.mod.py", write("wide.mod.py", WIDE)
    run = cli("run", *specs, *through_exec(*OLD_DRIVER))
    assert (run.outcomes, run.exit_code) == (["pass", "pass", "unsupported"], 0)
    assert "version 1 of the driver protocol" in messages(run)[2]


def test_the_line_does_not_withhold_a_model_that_can_do_without_it(cli):
    run = cli("run", ROOT / "specs/one/added_types.mod.py", *through_exec(*OLD_DRIVER))
    assert set(messages(run)) == {"never recorded"}


def test_a_first_version_host_gets_the_recorded_replies():
    requests = b"".join(Frame(kind, 1, payload).encode() for kind, payload in EXCHANGE)
    frames, replies = FrameFinder(len), []
    command = [*NNCTS, "serve", "-b", "ref"]
    with subprocess.Popen(command, 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as served:
        served.stdin.write(requests)
        while len(replies) < len(EXCHANGE) and (data := served.stdout.read(2**16)):
            frames.feed(data)
            replies += iter(frames.take, None)
    assert Hello.decode(Reader(replies.pop(0).payload)).version == 1
    for reply, (kind, payload) in zip(replies, list(EXCHANGE.values())[1:], strict=True):
        compared = slice(4 if kind == FrameKind.FAILED else None)  # A message may be reworded.
        assert (reply.kind, reply.payload[compared]) == (kind, payload[compared])


def test_a_first_version_driver_takes_no_model_file():
    case = native_case(api.OperandType.TENSOR_FLOAT32, bytes(4))
    backend = api.start("exec", {"command": shlex.join(OLD_DRIVER)})
    with closing(backend), pytest.raises(WrongFormat, match="version 1"):
        api.run(case, backend)


def test_wide_types_and_precision_come_through(cli, write):
    run = cli("run", write("wide.mod.py", WIDE), *through_exec(*SERVE_IDENTITY))
    assert (run.outcomes, run.observed[0]["precision"]) == (["pass"], "float16")


def test_a_native_model_of_any_type_runs_behind_serve(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"))
    with closing(api.start("exec", {"command": shlex.join(SERVE_IDENTITY)})) as backend:
        for type in api.OperandType:
            case = native_case(type, np.ones(3, type.dtype).tobytes())
            assert api.run(case, backend).outcome == "pass", type


@given(st.sampled_from(api.OperandType), st.integers(1, 5), st.randoms())
def test_a_native_model_survives_the_round_trip(type, size, chance):
    model = native_case(type, chance.randbytes(size * type.itemsize)).model
    assert decode_model(Reader(encode_model(model, 2)), 2) == model
