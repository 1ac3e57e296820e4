"""Random numbers. The same seeds always give the same ones."""

import math
from collections.abc import Sequence

import numpy as np

from nncts.graph.info import Dialect
from nncts.graph.model import Array
from nncts.graph.types import F32, I32
from nncts.ops.declaration import FLOATS, Arg, Op, gives, scalar, takes
from nncts.ops.fuzzing import sampling as hints
from nncts.ops.rules import NOT_NEGATIVE, POSITIVE
from nncts.ops.tensor import Tensor, limit_size, require

_WORD = 2**32 - 1
_MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
_KEY_STEPS = (0x9E3779B9, 0xBB67AE85)
# The key with which STATELESS_RANDOM_UNIFORM_EX turns its seeds into a key and a stream.
_MIXING_KEY = (0x3EC8F720, 0x02461E29)


def _philox(key: Sequence[int], start: int, stream: Sequence[int], count: int) -> Array:
    """`count` 32-bit words of Philox-4x32-10 (Salmon et al., 2011), from the block `start` on."""
    blocks: Array = start + np.arange((count + 3) // 4, dtype=np.uint64)
    a, b = blocks & _WORD, blocks >> 32
    c, d = (np.full_like(blocks, word) for word in stream)
    for turn in range(10):
        low, high = (
            (word + turn * step) & _WORD for word, step in zip(key, _KEY_STEPS, strict=True)
        )
        left, right = a * _MULTIPLIERS[0], c * _MULTIPLIERS[1]
        a, b, c, d = (right >> 32) ^ b ^ low, right & _WORD, (left >> 32) ^ d ^ high, left & _WORD
    return np.stack([a, b, c, d], axis=1).ravel()[:count]


def multinomial(logits: Tensor, samples: int, seeds: Tensor) -> Array:
    batches = logits.shape[0]
    limit_size((batches, samples))
    finite = np.isfinite(logits.data)
    require(finite.any(axis=1).all(), "logits", "needs a finite value in each row")
    scores = np.where(finite, logits.data.astype(np.float64), -np.inf)
    running = np.exp(scores - scores.max(axis=1, keepdims=True, initial=-np.inf)).cumsum(axis=1)

    key, stream = seeds.data.astype("<i8").view("<u4").reshape(2, 2).tolist()
    high, low = _philox(key, 0, stream, 2 * batches * samples).reshape(-1, 2).T
    uniform = (((high << 32) | low) % 2**52 / 2**52).reshape(batches, samples)
    drawn = [
        totals.searchsorted(draws * totals[-1], side="right")
        for totals, draws in zip(running, uniform, strict=True)
    ]
    return np.array(drawn, np.int32).reshape(batches, samples)


def stateless_uniform(shape: Tensor, seeds: Tensor) -> Array:
    sizes = shape.data.tolist()
    limit_size(sizes)
    first, second = seeds.data.astype(np.uint32).tolist()
    mixed = _philox(_MIXING_KEY, first, (second, 0), 4).tolist()
    words = _philox(mixed[:2], 0, mixed[2:], math.prod(sizes))
    return np.reshape(words % 2**23 / 2**23, sizes)


_SEEDS = Arg("seeds", (I32,), shape="2")

OPERATIONS = (
    Op(
        "RANDOM_MULTINOMIAL",
        74,
        FLOATS,
        takes(Arg("logits", shape="B K"), scalar("samples", values=POSITIVE), _SEEDS),
        gives(Arg("output", (I32,))),
        multinomial,
        not_fuzzed="its result is a random sample",
    ),
    Op(
        "STATELESS_RANDOM_UNIFORM_EX",
        50040,
        (F32,),
        takes(Arg("shape", (I32,), shape="_", values=NOT_NEGATIVE), _SEEDS),
        gives(Arg("output")),
        stateless_uniform,
        hint=hints.uniform,
        typed_by="output",
        dialect=Dialect.ONE,
    ),
)
