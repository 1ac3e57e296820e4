"""`tamper.py FAULT COMMAND...` relays a driver's replies, and spoils the one that holds -2.0."""

import os
import struct
import subprocess
import sys

from nncts.backends.protocol.fields import word
from nncts.backends.protocol.frames import MARKER, Frame, FrameFinder, FrameKind


def flipped(frame, at):
    data = bytearray(frame.encode())
    data[at] ^= 0x10
    return bytes(data)


def right_answer_for(sequence, frame):
    return Frame(frame.kind, sequence, frame.payload).encode()


FAULTS = {
    "marker": lambda frame: flipped(frame, 2),
    "length": lambda frame: flipped(frame, 18),
    "payload": lambda frame: flipped(frame, -9),
    "truncated": lambda frame: Frame(frame.kind, frame.sequence, bytes(9000)).encode()[:100],
    "dropped": lambda frame: b"",
    "stale": lambda frame: right_answer_for(frame.sequence - 4, frame),
    "early": lambda frame: right_answer_for(frame.sequence + 1000, frame),
    "short": lambda frame: Frame(frame.kind, frame.sequence, frame.payload[:-12]).encode(),
    "reason": lambda frame: Frame(FrameKind.FAILED, frame.sequence, word(99) + word(0)).encode(),
    "repeated": lambda frame: frame.encode() * 2,
    "noise": lambda frame: b"text\n\0\xff" * 30_000 + MARKER + b"\xf5N" + frame.encode() + b"more",
    "unplugged": lambda frame: os._exit(0),
}

fault, *command = sys.argv[1:]
driver = subprocess.Popen(command, stdout=subprocess.PIPE, bufsize=0)
frames = FrameFinder(len)
while data := driver.stdout.read(2**16):
    frames.feed(data)
    for frame in iter(frames.take, None):
        chosen = struct.pack("<ff", -2, -5) in frame.payload
        sys.stdout.buffer.write(FAULTS[fault](frame) if chosen else frame.encode())
        sys.stdout.buffer.flush()
