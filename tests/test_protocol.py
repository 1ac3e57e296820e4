"""The driver protocol's codec: round trips, and fuzzing of the decoders."""

import struct
from contextlib import suppress

import numpy as np
import pytest
from conftest import ROOT
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from nncts import api
from nncts.backends.protocol.fields import Malformed, Reader, word
from nncts.backends.protocol.frames import MARKER, Frame, FrameFinder, FrameKind
from nncts.backends.protocol.messages import (
    Hello,
    decode_failure,
    decode_tensors,
    encode_failure,
    encode_tensors,
)
from nncts.backends.protocol.models import decode_model, encode_model

words = st.integers(0, 2**32 - 1)
frames = st.builds(Frame, words, words, st.binary(max_size=40))
strays = st.lists(st.binary(max_size=9) | st.sampled_from([MARKER, MARKER[:3]])).map(b"".join)
edits = st.lists(st.tuples(words, words | st.integers(0, 40)), max_size=3)


@pytest.fixture(scope="module")
def cases():
    return api.load(
        *[ROOT / "specs" / folder for folder in ("control_flow", "convolution", "empty")]
    )


def found_in(stream, chunk):
    stray, found = [], []
    finder = FrameFinder(stray.append)
    for start in range(0, len(stream), chunk):
        finder.feed(stream[start : start + chunk])
        found += iter(finder.take, None)
    finder.skip_truncated()
    return found + list(iter(finder.take, None)), b"".join(stray)


@given(st.lists(st.tuples(strays, frames)), st.integers(1, 80))
def test_frames_are_found_among_stray_bytes(parts, chunk):
    found, stray = found_in(b"".join(noise + frame.encode() for noise, frame in parts), chunk)
    assert found == [frame for _, frame in parts]
    assert stray == b"".join(noise for noise, _ in parts)


@settings(max_examples=300)
@given(frames, words, st.booleans(), st.integers(1, 80))
def test_damage_loses_only_its_own_frame(first, place, cut, chunk):
    damaged, second = bytearray(first.encode()), Frame(FrameKind.DONE, 7, b"next")
    if cut:
        del damaged[place % len(damaged) :]
    else:
        damaged[place % len(damaged)] ^= 1 << place % 8
    stream = bytes(damaged) + second.encode()
    if not stream.startswith(first.encode()):
        assert found_in(stream, chunk)[0] == [second]


def without_lines(graph):
    operands = tuple(replace(operand, line=0) for operand in graph.operands)
    operations = tuple(replace(operation, line=0) for operation in graph.operations)
    return replace(graph, operands=operands, operations=operations)


@pytest.mark.parametrize("version", [1, 2])
def test_models_survive_the_round_trip(cases, version):
    for case in cases:
        decoded = decode_model(Reader(encode_model(case.model, version)), version)
        assert decoded.graphs == tuple(map(without_lines, case.model.graphs))
        assert decoded.relaxed == case.model.relaxed


@given(st.sampled_from(api.OperandType), st.lists(st.integers(0, 3), max_size=4), st.randoms())
def test_tensors_survive_the_round_trip(type, shape, chance):
    operand = api.Operand("x", type, (), api.Role.INPUT)
    data = chance.randbytes(int(np.prod(shape)) * type.itemsize)
    values = np.frombuffer(data, type.dtype).reshape(shape).T
    reader = Reader(encode_tensors([None, values]))
    absent, back = decode_tensors(reader, api.Graph((operand,), (), (), ()), [0, 0])
    assert absent is None
    assert (back.dtype, back.shape, back.tobytes()) == (
        values.dtype,
        values.shape,
        values.tobytes(),
    )


@given(st.text(), st.lists(st.text()), st.booleans(), st.booleans())
def test_greetings_and_failures_survive_the_round_trip(text, devices, one_device, supervised):
    hello = Hello(api.BackendInfo(text, text[::-1], tuple(devices)), one_device, supervised)
    assert Hello.decode(Reader(hello.encode())) == hello
    for kind in api.Unsupported, api.Rejected, api.LoopTimeout, api.RigFault:
        back = decode_failure(Reader(encode_failure(kind(text))))
        assert (type(back), str(back)) == (kind, text)


def edited(payload, changes):
    data = bytearray(payload)
    for place, value in changes:
        struct.pack_into("<I", data, place % (len(data) // 4) * 4, value)
    return bytes(data)


@settings(max_examples=600)
@given(words, edits, st.sampled_from([1, 2]))
def test_an_edited_payload_is_malformed_or_holds_together(cases, pick, changes, version):
    case = cases[pick % len(cases)]
    main = case.model.main
    with suppress(Malformed):
        payload = edited(encode_model(case.model, version), changes)
        for graph in decode_model(Reader(payload), version).graphs:
            assert all(index < len(graph.operands) for index in graph.inputs + graph.outputs)
            assert all(o.value is None or o.value.shape == o.shape for o in graph.operands)
    with suppress(Malformed):
        payload = edited(encode_tensors([operand.value for operand in case.inputs]), changes)
        assert len(decode_tensors(Reader(payload), main, main.inputs)) == len(main.inputs)


def test_the_documented_frame_is_what_is_sent():
    page = (ROOT / "docs/protocol.md").read_text()
    assert Frame(FrameKind.HELLO, 1, word(1)).encode().hex(" ", -4) in page
