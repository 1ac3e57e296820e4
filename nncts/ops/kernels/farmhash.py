"""FarmHash's Fingerprint64, by which Android defines LSH_PROJECTION, for many keys at once.

A key is a prefix of four bytes and then a row. So all keys have one length, and take the same way
through the hash. Arrays of uint64 wrap around as its arithmetic needs.
"""

from collections.abc import Callable

import numpy as np

from nncts.graph.model import Array

_K0, _K1, _K2 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F
_PREFIX, _BLOCK, _SEED = 4, 64, 81

Words = Callable[[int], Array]
"""Gives every key's eight bytes at an offset. A negative offset counts from the end."""


def fingerprints(prefixes: Array, rows: Array) -> Array:
    """The hash of each uint32 prefix with each row of bytes, as [prefix, row]."""
    length = _PREFIX + rows.shape[1]
    heads = prefixes.astype(np.uint64)[:, None]

    def word(offset: int, size: int = 8) -> Array:
        start = offset % length - _PREFIX
        part = rows[:, max(start, 0) : start + size].astype(np.uint64)
        number = (part << np.arange(part.shape[1], dtype=np.uint64) * 8).sum(1, np.uint64)
        return np.asarray(
            number if start >= 0 else heads >> 8 * (_PREFIX + start) | number << -8 * start
        )

    factor = _K2 + 2 * length
    if length < 8:
        return _merge(length + word(0, 4) * 8, word(-4, 4), factor)
    if length <= 16:
        first, last = word(0) + _K2, word(-8)
        return _merge(_turn(last, 37) * factor + first, (_turn(first, 25) + last) * factor, factor)
    if length > _BLOCK:
        return _of_blocks(word, length)
    first = word(0) * (_K1 if length <= 32 else _K2)
    mixed, outer = _of_four(first, word(8), word(-8) * factor, word(-16) * _K2, _K2, factor)
    if length <= 32:
        return outer
    carried = (mixed + word(-32)) * factor, (outer + word(-24)) * factor
    return _of_four(word(16) * factor, word(24), *carried, first, factor)[1]


def _turn(x: Array, bits: int) -> Array:
    return np.asarray(x >> bits | x << 64 - bits)


def _fold(x: Array) -> Array:
    return np.asarray(x ^ x >> 47)


def _merge(one: Array, other: Array, factor: Array | int) -> Array:
    return _fold((other ^ _fold((one ^ other) * factor)) * factor) * factor


def _of_four(
    a: Array, b: Array, c: Array, d: Array, salt: Array | int, factor: int
) -> tuple[Array, Array]:
    """A mix of four words, and their hash."""
    mixed = _turn(a + b, 43) + _turn(c, 30) + d
    return mixed, _merge(mixed, a + _turn(b + salt, 18) + c, factor)


def _of_blocks(word: Words, length: int) -> Array:
    """The last block ends with the key, so it may overlap the one before."""
    seed: Array = np.array([_SEED], np.uint64)
    x, y = seed * _K2 + word(0), seed * _K1 + 113
    z = _fold(y * _K2 + 113) * _K2
    low = high = (seed * 0, seed * 0)
    factor: Array | int = _K1
    weight = 1
    for start in (*range(0, length - _BLOCK, _BLOCK), -_BLOCK):
        block = [word(start + offset) for offset in range(0, _BLOCK, 8)]
        if start < 0:
            factor, weight = _K1 + z % 256 * 2, 9
            tail = high[0] + (length - 1) % _BLOCK
            low, high = (low[0] + tail, low[1]), (low[0] + 2 * tail, high[1])
        x, y, z = (
            _turn(z + high[0], 33) * factor,
            _turn(y + low[1] + block[6], 42) * factor + low[0] * weight + block[5],
            _turn(x + y + low[0] + block[1], 37) * factor ^ high[1] * weight,
        )
        low, high = (
            _absorb(block[:4], low[1] * factor, z + high[0]),
            _absorb(block[4:], x + high[1], y + block[2]),
        )
    firsts, seconds = (_merge(*pair, factor) for pair in zip(low, high, strict=True))
    return _merge(firsts + _fold(y) * _K0 + z, seconds + x, factor)


def _absorb(half: list[Array], one: Array, other: Array) -> tuple[Array, Array]:
    """Half a block, taken into two words of the state."""
    begun = one + half[0]
    total = begun + half[1] + half[2]
    return total + half[3], begun + _turn(other + begun + half[3], 21) + _turn(total, 44)
