"""What optimizers look for in a graph, and the near misses that they must leave alone.

A motif adds calls that read a tensor, and gives its result. If a call does not fit, it raises
Discard, and the calls so far stay.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from nncts.fuzz.build import Link, link_key
from nncts.fuzz.numbers import LARGE_RANGES
from nncts.fuzz.random_call import BEYOND, SPECIAL
from nncts.fuzz.sketch import Settled, Sketch, Wire, open_arguments
from nncts.graph.types import F16, F32, I32, Q8, Q8_SIGNED, Role
from nncts.ops.declaration import Types

_CONVOLUTIONS = "CONV_2D DEPTHWISE_CONV_2D GROUPED_CONV_2D TRANSPOSE_CONV_2D"
_PRODUCTS = f"CONV_2D FULLY_CONNECTED BATCH_MATMUL {_CONVOLUTIONS}"
_POOLS = "AVERAGE_POOL_2D MAX_POOL_2D"
_CLAMPS = "RELU RELU1 RELU6 CLAMP"
_ACTIVATIONS = f"{_CLAMPS} RELU LOGISTIC TANH HARD_SWISH PRELU ELU LEAKY_RELU HARD_SIGMOID GELU"
_REDUCTIONS = "MEAN REDUCE_SUM REDUCE_MAX REDUCE_MIN"
_RESHAPES = "RESHAPE RESHAPE EXPAND_DIMS SQUEEZE"
_ACROSS_AXES = f"{_REDUCTIONS} SOFTMAX PAD SLICE STRIDED_SLICE GATHER SPLIT TILE REVERSE"
_MOVES = "RESHAPE TRANSPOSE CONCATENATION GATHER SLICE STRIDED_SLICE PAD TILE REVERSE SPLIT NEG ABS"
_PLAIN = {"activation": 0}


def _weighted(s: Sketch) -> Settled:
    """For a product: mostly constant weights, and no activation of its own."""
    constant = s.nearly(True, False)
    weights = {f"{name}.is_constant": constant for name in ("filter", "weights", "b", "bias")}
    return weights | {"activation": s.nearly(0, 1, 3)}


def _by_constant(s: Sketch, names: str, x: Wire) -> Wire:
    """One number for each channel or for all; as a near miss, any shape that broadcasts."""
    settled: dict[str, Any] = {"activation": s.nearly(0, 1, 3)}
    side, other = s.nearly("ab", "ba")
    if x.link and x.shape:
        settled |= {f"{other}.is_constant": True, f"{other}.broadcast": True}
        settled |= s.nearly({f"{other}.dropped": len(x.shape) - 1}, {})
    return s.call(names, settled=settled, **{side: x})


def _arithmetic(s: Sketch, name: str, a: Wire, b: Wire | float) -> Wire:
    return s.call(name, a, b if isinstance(b, Wire) else [b], settled=_PLAIN)


def _reduced(s: Sketch, name: str, x: Wire, axis: int) -> Wire:
    keeps = True if name != "MEAN" else 1
    return s.call(name, x, axes=[axis], settled={"keep_dims": keeps})


def _permutation(s: Sketch, rank: int) -> list[int]:
    if rank == 4 and s.chance(0.6):
        return s.random.choice([[0, 3, 1, 2], [0, 2, 3, 1]])
    return s.random.sample(range(rank), rank)


def chain(s: Sketch, x: Wire, names: str = "") -> Wire:
    """Any operation, which may also read an earlier tensor of the same shape."""
    takers = s.takers(x.type, names.split() or list(s.ops))
    op = s.ops[s.random.choice(takers)] if takers else None
    places = open_arguments(op) if op else []
    s.random.shuffle(places)
    if not (op and places):
        return x
    wires = {places[0]: x}
    alike = [
        Wire(x.type, Link(source, value.tensor))
        for source, value in s.builder.values.items()
        if x.link and (value.tensor.type, value.tensor.shape) == (x.type, x.shape)
        if value.tensor.operand.role is not Role.OMITTED
    ]
    if alike and len(places) > 1 and s.chance(0.4):
        wires[places[1]] = s.random.choice(alike)
    s.call(op.name, settled=None, **wires)
    return s.random.choice(s.results())


def scaled_product(s: Sketch, x: Wire) -> Wire:
    if s.chance(0.3):
        x.ranked(4)
        x = _by_constant(s, "MUL ADD DIV", x)
    names = "FULLY_CONNECTED BATCH_MATMUL" if x.link and len(x.shape) != 4 else _PRODUCTS
    x = s.call(names, x, settled=_weighted(s))
    for _ in range(s.random.randint(0, 2)):
        x = _by_constant(s, "MUL ADD MUL ADD SUB DIV", x)
    return s.call(_ACTIVATIONS, x) if s.chance(0.7) else x


def padded_window(s: Sketch, x: Wire) -> Wire:
    x.ranked(4)
    sides = [[s.random.randint(0, 2), s.random.randint(0, 2)] for _ in range(2)]
    paddings = [[0, 0], *sides, s.nearly([0, 0], [0, 1], [1, 1])]
    x = s.call(s.nearly("PAD", "PAD_V2", "MIRROR_PAD"), x, paddings=paddings)
    settled = {**_weighted(s), "nchw": s.nearly(False, True)}
    return s.call(f"{_POOLS} {_POOLS} {_CONVOLUTIONS}", x, settled=settled)


def clamps(s: Sketch, x: Wire) -> Wire:
    for _ in range(s.random.randint(2, 3)):
        limit = [s.random.choice([0, 6, -1, 1, 2.5])]
        x = s.call(_CLAMPS, x) if s.chance(0.6) else s.call("MINIMUM MAXIMUM", x, limit)
    return x


def constant_arithmetic(s: Sketch, x: Wire) -> Wire:
    """With numbers that change nothing, or nearly nothing, or only the shape."""
    for _ in range(s.random.randint(2, 3)):
        name, neutral = s.random.choice([("ADD", 0), ("SUB", 0), ("MUL", 1), ("DIV", 1)])
        number = s.nearly([neutral], [neutral + 2**-9], [[[[neutral]]]], [-1])
        if s.chance(0.5):
            x = _by_constant(s, name, x)
        else:
            x = s.call(name, *s.nearly((x, number), (number, x)))
    return x


def across_layouts(s: Sketch, x: Wire) -> Wire:
    order = _permutation(s, x.ranked(s.random.choice([3, 4, 4])))
    moved = s.call("TRANSPOSE", x, permutation=order)
    kind = s.random.randrange(5)
    if kind == 1:
        moved = s.call(_ACROSS_AXES, moved)
    elif kind == 2:
        moved = _by_constant(s, "ADD MUL", moved) if s.chance(0.6) else s.call(_ACTIVATIONS, moved)
    elif kind > 2:
        other = s.call("TRANSPOSE", s.call(_ACTIVATIONS, x), permutation=order)
        moved = s.call("CONCATENATION CONCATENATION ADD", moved, other)
    back = sorted(range(len(order)), key=order.__getitem__)
    if len(moved.shape) != len(order):
        return s.call("TRANSPOSE", moved)
    return s.call("TRANSPOSE", moved, permutation=s.nearly(back, order))


def rearrangements(s: Sketch, x: Wire) -> Wire:
    names = s.random.choice([f"{_RESHAPES} TRANSPOSE", "SLICE STRIDED_SLICE PAD", _REDUCTIONS])
    for _ in range(s.random.randint(2, 4)):
        x = s.call(names, x)
    return x


def transposed_product(s: Sketch, x: Wire) -> Wire:
    order = list(range(x.ranked(s.random.randint(2, 4))))
    swapped = s.nearly(order[:-2] + order[-2:][::-1], _permutation(s, len(order)))
    x = s.call("BATCH_MATMUL", s.call("TRANSPOSE", x, permutation=swapped))
    return _by_constant(s, "MUL DIV ADD", x) if s.chance(0.5) else s.call("TRANSPOSE", x)


def split_and_joined(s: Sketch, x: Wire) -> Wire:
    s.call("SPLIT", x, settled={"count": 2})
    parts, axis = s.results(), s.builder.steps[-1].choices["axis"] % len(x.shape)
    first, last = s.nearly((parts[0], parts[-1]), (parts[-1], parts[0]))
    first = s.call(_ACTIVATIONS, first) if s.chance(0.5) else first
    settled = {"inputs.count": 2, **s.nearly({"axis": axis}, {})}
    return s.call("CONCATENATION", first, last, settled=settled)


def _rounded(s: Sketch, x: Wire, settled: Settled | None = None) -> Wire:
    stored = s.call("QUANTIZE", x, settled=settled)
    return s.call("DEQUANTIZE", stored, settled={"output.type": x.type})


def requantizations(s: Sketch, x: Wire) -> Wire:
    """Also the groups around a float operation that runtimes turn into a quantized one."""
    x = _rounded(s, x)
    if s.chance(0.8):
        names = f"{_PRODUCTS} {_POOLS} {_CLAMPS} {_RESHAPES} TRANSPOSE ADD MUL LOGISTIC SOFTMAX"
        x = s.call(names, x, settled=_weighted(s))
    return _rounded(s, x)


def coarse_then_fine(s: Sketch, x: Wire) -> Wire:
    """Coarse rounding leaves whole steps, even where it is a step off, and finer rounding keeps
    them. A cosine with that period is then 1, and shows if the two roundings were merged."""
    step, type = s.random.choice([1, 0.5, 0.25]), s.random.choice([Q8, Q8_SIGNED])
    x = _arithmetic(s, "MUL", s.call("SIN", x), 2 * step)
    for scale in step, step / 32:
        x = _rounded(
            s, x, {"output.type": type, "output.quantization": (scale, 128 * (type is Q8))}
        )
    angle = _arithmetic(s, "MUL", x, 2 * math.pi / step)
    return s.call("SIN", _arithmetic(s, "ADD", angle, math.pi / 2))


def casts(s: Sketch, x: Wire) -> Wire:
    """There and back, which is no identity if the type between is narrower."""
    return s.call("CAST", s.call("CAST", x), settled={"output.type": x.type})


def normalization(s: Sketch, x: Wire) -> Wire:
    rank = x.ranked(s.random.randint(2, 4))
    axis = s.nearly(-1, 0, rank // 2)
    if s.chance(0.6):
        x = _arithmetic(s, "SUB", x, _reduced(s, "MEAN", x, axis))
    squares = s.call("POW", x, [2], settled={"negative_base": True})
    variance = _reduced(s, "MEAN", squares, s.nearly(axis, 0))
    spread = _arithmetic(s, "ADD", variance, s.random.choice([1e-5, 0.1, 0.5]))
    if s.chance(0.7):
        x = s.call("DIV", x, s.call("SQRT", spread), settled={**_PLAIN, "divisors": (0.25, 8)})
    else:
        x = _arithmetic(s, "MUL", x, s.call("RSQRT", spread))
    return _by_constant(s, "ADD", _by_constant(s, "MUL", x))


def gelu(s: Sketch, x: Wire) -> Wire:
    x = _by_constant(s, "ADD", x) if s.chance(0.4) else x
    if "ERF" in s.ops and s.chance(0.6):
        curve = s.call("ERF", _arithmetic(s, "DIV", x, s.nearly(math.sqrt(2), 1.42, 2)))
    else:
        cubes = s.call("POW", x, [s.nearly(3, 2)], settled={"negative_base": True})
        inner = _arithmetic(s, "ADD", x, _arithmetic(s, "MUL", cubes, s.nearly(0.044715, 0.05)))
        curve = s.call("TANH", _arithmetic(s, "MUL", inner, s.nearly(math.sqrt(2 / math.pi), 0.8)))
    gate = _arithmetic(s, "ADD", curve, s.nearly(1, 1.01))
    return _arithmetic(s, "MUL", _arithmetic(s, "MUL", x, gate), s.nearly(0.5, 0.51))


def swish(s: Sketch, x: Wire) -> Wire:
    if s.chance(0.5):
        gate = s.call("LOGISTIC", _arithmetic(s, "MUL", x, 1.702) if s.chance(0.5) else x)
    else:
        clamped = s.call(s.nearly("RELU6", "RELU"), _arithmetic(s, "ADD", x, s.nearly(3, 2.9)))
        gate = _arithmetic(s, "MUL", clamped, s.nearly(1 / 6, 0.17))
    return _arithmetic(s, "MUL", s.call("NEG", x) if s.nearly(False, True) else x, gate)


def softmax(s: Sketch, x: Wire) -> Wire:
    x.ranked(s.random.randint(2, 4))
    powers = s.call("EXP", _arithmetic(s, "SUB", x, _reduced(s, "REDUCE_MAX", x, -1)))
    total = _reduced(s, "REDUCE_SUM", powers, s.nearly(-1, 0))
    return s.call("DIV", powers, total, settled={**_PLAIN, "divisors": (0.25, 8)})


def attention(s: Sketch, x: Wire) -> Wire:
    x.ranked(s.random.choice([3, 4]))
    product = {"transpose_a": False, "b.is_constant": False, "b.range": (-1, 1)}
    scores = s.call("BATCH_MATMUL", x, settled={**product, "transpose_b": True})
    scores = _arithmetic(s, "MUL", scores, s.nearly(x.shape[-1] ** -0.5, 0.3))
    scores = s.call("ADD", scores, settled=_PLAIN) if s.chance(0.6) else scores
    weights = s.call("SOFTMAX", scores, settled={"beta": 1.0, "axis": s.nearly(-1, -2)})
    return s.call("BATCH_MATMUL", weights, settled={**product, "transpose_b": False})


def folded_constants(s: Sketch, x: Wire) -> Wire:
    names = f"{_ACROSS_AXES} {_ACTIVATIONS} TRANSPOSE ADD SUB MUL DIV"
    given = {f"{name}.is_constant": True for name in ("input", "a", "b")}
    constant = s.call(names, Wire(x.type), settled=given)
    constant = s.call(names, constant, settled=given)
    return s.call("ADD MUL SUB", constant, settled={"b.is_constant": False})


def twins(s: Sketch, x: Wire) -> Wire:
    """Two calls that differ in one choice, and so are no common subexpression."""
    first = s.call(f"{_PRODUCTS} {_POOLS} {_ACROSS_AXES} ELU LEAKY_RELU ADD MUL TRANSPOSE", x)
    step = s.builder.steps[-1]
    options = [key for key in step.choices if len(step.simplest_first[key]) > 1 and "." not in key]
    values = [key for key in step.choices if key.endswith(".noise")]
    changed = s.random.choice([key for key in options + values if key not in s.common] or [BEYOND])
    given = {key: value for key, value in step.choices.items() if key != changed or key == "type"}
    second = s.add(s.ops[step.op], given | {link_key(open_arguments(s.ops[step.op])[0]): x.link})
    return s.call("ADD SUB CONCATENATION", first, second)


def residual(s: Sketch, x: Wire) -> Wire:
    """A tensor that must outlive the calls that could overwrite it."""
    x = s.call(f"{_PRODUCTS} ADD MUL RESHAPE", x, settled=_weighted(s))
    branch = x
    for _ in range(s.random.randint(1, 3)):
        branch = s.call(_ACTIVATIONS, branch) if s.chance(0.6) else _by_constant(s, "MUL", branch)
    return s.call("ADD SUB MUL CONCATENATION", *s.nearly((branch, x), (x, branch)))


def long_sums(s: Sketch, x: Wire) -> Wire:
    """Terms of one sign, which a narrow accumulator stops taking in."""
    length = s.random.choice([1023, 1024, 1025, 2049, 4096])
    sizes = {"input.2.size": 2, "input.1.size": length, "a.2.size": 2, "a.1.size": length}
    sizes |= {"flattened": 1, "columns.size": 2, "U.size": 2, "transpose_a": False}
    ranges = {f"{name}.range": (0, 8) for name in ("input", "a")}
    names = "FULLY_CONNECTED BATCH_MATMUL MEAN REDUCE_SUM SOFTMAX L2_NORMALIZATION"
    return s.call(names, Wire(x.type, rank=2), settled=sizes | ranges)


def many_roundings(s: Sketch, x: Wire) -> Wire:
    """Enough quantized results to show a bias."""
    sizes = {f"{owner}.{axis}.size": 32 for owner in ("broadcast", "input") for axis in (1, 2)}
    sizes |= dict.fromkeys(["H.size", "W.size"], 16) | {"N.size": 1, "C.size": 8, "O.size": 8}
    names = "ADD SUB MUL CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED AVERAGE_POOL_2D QUANTIZE"
    return s.call(names, Wire(x.type, rank=2), settled=sizes | {"U.size": 32, **_PLAIN})


def long_axes(s: Sketch, x: Wire) -> Wire:
    """Past what a byte or a float16 can count."""
    length, side = s.random.choice([257, 700, 2051, 4000]), s.random.choice([17, 33, 60])
    sizes = {"input.2.size": 2, "input.1.size": length, "axis": -1, "window": "whole image"}
    sizes |= {"H.size": side, "W.size": side, "N.size": 1, "C.size": 2, "input.range": (0, 8)}
    names = "ARGMAX ARGMIN TOPK_V2 GATHER REVERSE REDUCE_MAX AVERAGE_POOL_2D AVERAGE_POOL_2D"
    return s.call(names, Wire(x.type, rank=2), settled=sizes)


def large_values(s: Sketch, x: Wire) -> Wire:
    """Where the result is exact, or has long reached its limit."""
    settled = {"input.range": s.random.choice(LARGE_RANGES), "relaxed": False}
    settled |= {"output.type": Q8, "output.quantization": (0.5, 128)} if s.chance(0.2) else {}
    names = "QUANTIZE" if "output.type" in settled else "FLOOR CEIL RELU RELU6 TANH LOGISTIC"
    return s.call(names, Wire(x.type), settled=settled)


def special_values(s: Sketch, x: Wire) -> Wire:
    """Only where the result is the value itself, or its negation."""
    return s.call(_MOVES, Wire(x.type), settled={SPECIAL: True, "relaxed": False})


class Motif(NamedTuple):
    add: Callable[[Sketch, Wire], Wire]
    needs: str
    """The operations without which it is not worth a turn."""
    types: Types = (F32, Q8, F32, Q8_SIGNED, F32, F16)
    """Those that it starts with, in turn."""
    alone: bool = False
    """It is a whole case."""


_FLOATS = (F32, F32, F32, F16)
MOTIFS = (
    Motif(scaled_product, "CONV_2D MUL ADD"),
    Motif(padded_window, "PAD CONV_2D"),
    Motif(clamps, "RELU MINIMUM"),
    Motif(constant_arithmetic, "ADD MUL"),
    Motif(across_layouts, "TRANSPOSE"),
    Motif(rearrangements, "RESHAPE SLICE"),
    Motif(transposed_product, "TRANSPOSE BATCH_MATMUL", _FLOATS),
    Motif(split_and_joined, "SPLIT CONCATENATION"),
    Motif(requantizations, "QUANTIZE DEQUANTIZE", (F32,)),
    Motif(coarse_then_fine, "QUANTIZE DEQUANTIZE SIN MUL ADD", (F32,)),
    Motif(casts, "CAST", _FLOATS),
    Motif(normalization, "MEAN POW ADD", _FLOATS),
    Motif(gelu, "TANH POW MUL ADD", _FLOATS),
    Motif(swish, "LOGISTIC MUL"),
    Motif(softmax, "REDUCE_MAX SUB EXP", _FLOATS),
    Motif(attention, "BATCH_MATMUL MUL SOFTMAX", _FLOATS),
    Motif(folded_constants, "ADD MUL"),
    Motif(twins, "ADD CONV_2D"),
    Motif(residual, "ADD RELU"),
    Motif(long_sums, "FULLY_CONNECTED", (F32, Q8, F32, Q8_SIGNED), alone=True),
    Motif(many_roundings, "MUL", (Q8, Q8_SIGNED, Q8, Q8_SIGNED, F32), alone=True),
    Motif(special_values, "RESHAPE TRANSPOSE", _FLOATS, alone=True),
    Motif(long_axes, "ARGMAX GATHER", (F32, I32, Q8, F16, Q8_SIGNED), alone=True),
    Motif(large_values, "FLOOR TANH", (F32,), alone=True),
)
