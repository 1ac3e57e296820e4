"""Hints for `kernels.lookup`."""

from nncts.ops.hints import Call


def embedding(call: Call) -> None:
    call.between("lookups", 0, call.shape("values")[0] - 1)


def hashtable(call: Call) -> None:
    keys = (1 + call.noise("keys", call.shape("values")[:1]) * 3).astype(int).cumsum() - 4
    call.set("keys", keys)
    call.between("lookups", keys[0] - 1, keys[-1] + 1)


def projection(call: Call) -> None:
    call.set_shape("seeds", (call.integer("functions", 1, 4), call.integer("bits", 1, 8)))
    call.set_shape("weights", call.shape("input")[:1])
    call.between("weights", 0.25, 4)
