"""The C driver's decoders, under sanitizers. test_nnapi.py has what it shares with `nnapi`."""

import random
import struct
import subprocess

import pytest
from conftest import ROOT

from nncts import api
from nncts.backends.protocol.connection import Connection
from nncts.backends.protocol.fields import word
from nncts.backends.protocol.frames import Frame, FrameFinder, FrameKind
from nncts.backends.protocol.messages import FIRST_VERSION, encode_tensors
from nncts.backends.protocol.models import encode_model

EDGES = [0, 1, 2, 3, 5, 15, 33, 96, 97, 2**16, 2**29, 2**30, 2**31, 2**32 - 4, 2**32 - 1]


@pytest.fixture
def command(built):
    return [str(built.driver()), "--library", str(built.library()), "--device", "npu"]


def mutated(payload, chance):
    data = bytearray(payload)
    for _ in range(chance.choice([0, 1, 1, 2, 4])):
        at = chance.randrange(len(data) // 4) * 4
        data[at : at + 4] = word(chance.choice([*EDGES, chance.getrandbits(32)]))
    return bytes(data[: chance.randrange(len(data))] if chance.random() < 0.05 else data)


def test_mutated_requests_are_all_answered(command, capfd):
    specs = ROOT / "specs"
    cases = api.load(specs / "control_flow/branch.mod.py", specs / "elementwise/unary.mod.py")
    negations = [case for case in cases if case.model.main.operations[0].type == "NEG"]
    chance, connection, done = random.Random(1), Connection(command), set()
    connection.ask(FrameKind.HELLO, word(FIRST_VERSION))
    for _ in range(1500):
        case = chance.choice(chance.choice([cases, negations]))
        inputs = encode_tensors([operand.value for operand in case.inputs])
        for kind, payload in (
            (FrameKind.CONVERT, mutated(encode_model(case.model, FIRST_VERSION), chance)),
            (FrameKind.PREPARE, b""),
            (FrameKind.EXECUTE, mutated(struct.pack("<Q", 1) + inputs, chance)),
            (chance.randrange(2, 8), b""),
        ):
            try:  # A sanitizer's report ends the driver, which raises DriverCrash.
                connection.ask(kind, word(1) + payload)
                done.add(kind)
            except (api.DriverError, api.Unsupported, api.Rejected):
                pass
    connection.close()
    assert capfd.readouterr().err == ""  # Leaks are reported at its exit.
    assert done == {FrameKind.CONVERT, FrameKind.PREPARE, FrameKind.EXECUTE, FrameKind.RELEASE}


def test_only_intact_frames_are_answered(command):
    chance, stream, intact = random.Random(2), b"", []
    for sequence in range(300):
        frame = bytearray(Frame(FrameKind.HELLO, sequence, word(FIRST_VERSION)).encode())
        stream += chance.randbytes(chance.randrange(9)) + frame[: chance.randrange(12)]
        if chance.random() < 0.5:
            frame[chance.randrange(len(frame))] ^= 1 << chance.randrange(8)
        else:
            intact.append((FrameKind.DONE, sequence))
        stream += frame
    frames, answered = FrameFinder(pytest.fail), []
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as driver:
        driver.stdin.write(stream + Frame(FrameKind.RELEASE, 300).encode())
        driver.stdin.flush()
        while (FrameKind.FAILED, 300) not in answered and (data := driver.stdout.read1()):
            frames.feed(data)
            answered += [(frame.kind, frame.sequence) for frame in iter(frames.take, None)]
    assert answered == [*intact, (FrameKind.FAILED, 300)]


def test_another_version_is_refused(command):
    connection = Connection(command)
    with pytest.raises(api.BackendUnavailable, match="version 2 of the driver protocol"):
        connection.ask(FrameKind.HELLO, word(2))
    connection.close()


def test_usage(built):
    finished = subprocess.run([built.driver(), "--devise", "npu"], capture_output=True, text=True)
    assert (finished.returncode, finished.stderr[:6]) == (2, "usage:")
