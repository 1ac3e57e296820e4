"""A driver of protocol version 1 that knows only the requests in `exchange.txt`, byte for byte.

Each line there was recorded between the host and the `nncts serve` of the first release: a
request's kind and payload, and its reply's.
"""

import os
from pathlib import Path

from nncts.backends.protocol.fields import text, word
from nncts.backends.protocol.frames import Frame, FrameFinder, FrameKind

LINES = Path(__file__).with_name("exchange.txt").read_text().splitlines()
EXCHANGE = {
    (int(kind), bytes.fromhex(payload)): (int(reply_kind), bytes.fromhex("".join(reply)))
    for kind, payload, reply_kind, *reply in map(str.split, LINES)
}


def without_handle(kind, payload):
    """The host is free in how it numbers its models."""
    return kind, payload if kind == FrameKind.HELLO else payload[4:]


if __name__ == "__main__":
    replies = {without_handle(*request): reply for request, reply in EXCHANGE.items()}
    frames, unknown = FrameFinder(len), (FrameKind.FAILED, word(4) + text("never recorded"))
    while data := os.read(0, 2**16):
        frames.feed(data)
        for request in iter(frames.take, None):
            kind, payload = replies.get(without_handle(request.kind, request.payload), unknown)
            os.write(1, Frame(kind, request.sequence, payload).encode())
