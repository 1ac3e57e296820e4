"""What optimizers look for in a graph, and the near misses that they must leave alone.

A motif adds calls that read a tensor, and gives its result. If a call does not fit, it raises
Discard, and the calls so far stay.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from nncts.fuzz.build import link_key
from nncts.fuzz.choices import Discard
from nncts.fuzz.sketch import Settled, Sketch, Wire, open_arguments
from nncts.fuzz.twins import one_change
from nncts.graph.types import F16, F32, Q8, Q8_SIGNED
from nncts.ops.declaration import Types
from nncts.ops.window import SAME

_CONVOLUTIONS = "CONV_2D DEPTHWISE_CONV_2D GROUPED_CONV_2D TRANSPOSE_CONV_2D"
_PRODUCTS = f"CONV_2D FULLY_CONNECTED BATCH_MATMUL {_CONVOLUTIONS}"
_POOLS = "AVERAGE_POOL_2D MAX_POOL_2D"
_CLAMPS = "RELU RELU1 RELU6 CLAMP"
_ACTIVATIONS = f"{_CLAMPS} RELU LOGISTIC TANH HARD_SWISH PRELU ELU LEAKY_RELU HARD_SIGMOID GELU"
_REDUCTIONS = "MEAN REDUCE_SUM REDUCE_MAX REDUCE_MIN"
_RESHAPES = "RESHAPE RESHAPE EXPAND_DIMS SQUEEZE"
_ACROSS_AXES = f"{_REDUCTIONS} SOFTMAX PAD SLICE STRIDED_SLICE GATHER SPLIT TILE REVERSE"
_SIDES = ("top", "bottom", "left", "right")
_ARITHMETIC = "ADD SUB MUL DIV"
FUSIBLE = (
    f"CONV_2D DEPTHWISE_CONV_2D TRANSPOSE_CONV_2D FULLY_CONNECTED BATCH_MATMUL {_POOLS} "
    f"{_ARITHMETIC} MAXIMUM MINIMUM POW RELU RELU6 PRELU LOGISTIC TANH NEG ABS EXP SQRT SOFTMAX "
    "MEAN REDUCE_SUM REDUCE_MAX ARGMAX RESHAPE EXPAND_DIMS TRANSPOSE PAD SLICE STRIDED_SLICE "
    "GATHER SPLIT CONCATENATION TILE RESIZE_BILINEAR DEPTH_TO_SPACE CAST QUANTIZE DEQUANTIZE"
).split()
"""The operations that most of optimizers' rules name."""
WEIGHTS = ("filter", "weights", "b", "bias")
PLAIN = {"activation": 0}


def _weighted(s: Sketch) -> Settled:
    """For a product: mostly constant weights, and no activation of its own."""
    constant = s.nearly(True, False)
    weights = {f"{name}.is_constant": constant for name in WEIGHTS}
    return weights | {"activation": s.nearly(0, 1, 3)}


def _by_constant(s: Sketch, names: str, x: Wire) -> Wire:
    """One number for each channel or for all; as a near miss, any shape that broadcasts."""
    settled: dict[str, Any] = {"activation": s.nearly(0, 1, 3)}
    side, other = s.nearly("ab", "ba")
    if not x.link and s.chance(0.3):  # So that the constant may be the larger one.
        settled |= {f"{side}.broadcast": True, f"{side}.dropped": 0, f"{other}.is_constant": True}
    if x.link and x.shape:
        settled |= {f"{other}.is_constant": True, f"{other}.broadcast": True}
        settled |= {f"{other}.dropped": len(x.shape) - 1} if s.chance(0.55) else {}
    return s.call(names, settled=settled, **{side: x})


def _arithmetic(s: Sketch, name: str, a: Wire, b: Wire | float) -> Wire:
    return s.call(name, a, b if isinstance(b, Wire) else [b], settled=PLAIN)


def _power(s: Sketch, x: Wire, exponent: int) -> Wire:
    return s.call("POW", x, [exponent], settled={"negative_base": True})


def _reduced(s: Sketch, name: str, x: Wire, axis: int) -> Wire:
    keeps = True if name != "MEAN" else 1
    return s.call(name, x, axes=[axis], settled={"keep_dims": keeps, "axes.count": 1})


def _permutation(s: Sketch, rank: int) -> list[int]:
    if rank == 4 and s.chance(0.6):
        return s.random.choice([[0, 3, 1, 2], [0, 2, 3, 1]])
    return s.random.sample(range(rank), rank)


def _alike(s: Sketch, x: Wire) -> Wire:
    """A tensor of the same type and shape, which may be the same one."""
    alike = [each for each in s.tensors() if (each.type, each.shape) == (x.type, x.shape)]
    return s.random.choice(alike or [x])


def fusible(s: Sketch, x: Wire, name: str) -> Wire:
    """The operation in the form that optimizers most often merge with its neighbours."""
    if x.link and name in _ARITHMETIC.split() and s.chance(0.7):
        return _by_constant(s, name, x)
    if name in _PRODUCTS.split():
        return s.call(name, x, settled=_weighted(s))
    if name == "POW":
        return _power(s, x, s.random.choice([2, 2, 3, 1]))
    if name == "DEQUANTIZE" and x.type.is_float:
        return _rounded(s, x)
    if name == "QUANTIZE" and x.type.is_quantized:
        x = s.call("DEQUANTIZE", x)
    return chain(s, x, name) if x.link else s.call(name, x)


def chain(s: Sketch, x: Wire, names: str = "") -> Wire:
    """Any operation, which may also read an earlier tensor of the same shape."""
    takers = s.takers(x.type, names.split() or list(s.ops))
    op = s.ops[s.random.choice(takers)] if takers else None
    places = list(open_arguments(op)) if op else []
    s.random.shuffle(places)
    if not (op and places):
        return x
    wires = {places[0]: x}
    if x.link and len(places) > 1 and s.chance(0.4):
        wires[places[1]] = _alike(s, x)
    s.call(op.name, settled=None, **wires)
    return s.random.choice(s.results())


def scaled_product(s: Sketch, x: Wire) -> Wire:
    x.ranked(s.random.choice([4, 4, 2]))
    for _ in range(s.random.choice([0, 0, 0, 1, 1, 2, 2])):
        x = _by_constant(s, "MUL ADD MUL ADD SUB DIV", x)
    names = "FULLY_CONNECTED BATCH_MATMUL" if x.link and len(x.shape) != 4 else _PRODUCTS
    x = s.call(names, x, settled=_weighted(s))
    for _ in range(s.random.randint(0, 2)):
        x = _by_constant(s, "MUL ADD MUL ADD SUB DIV", x)
    return s.call(_ACTIVATIONS, x) if s.chance(0.6) else x


def padded_window(s: Sketch, x: Wire) -> Wire:
    if x.ranked(4) != 4:
        raise Discard("it is no image")
    sides = [s.random.choices([0, 1, 1, 2], k=2) for _ in range(2)]
    paddings = [[0, 0], *sides, s.nearly([0, 0], [0, 1], [1, 1])]
    x = s.call(s.nearly("PAD", "PAD_V2", "MIRROR_PAD"), x, paddings=paddings)
    settled = {**_weighted(s), "nchw": s.nearly(False, True)}
    # The window's own padding can take the PAD in only while it stays less than the window.
    settled |= s.nearly(dict.fromkeys(["window_height", "window_width"], 3), {})
    settled |= s.nearly({f"pad_{side}": 0 for side in _SIDES}, {})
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
    kind = s.random.choice([0, 1, 1, 2, 3, 3])
    if kind == 1:
        moved = s.call(f"{_REDUCTIONS} {_ACROSS_AXES}", moved)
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
    squares = _power(s, x, 2)
    variance = _reduced(s, "MEAN", squares, s.nearly(axis, 0))
    spread = _arithmetic(s, "ADD", variance, s.random.choice([1e-5, 0.1, 0.5]))
    if s.chance(0.7):
        x = s.call("DIV", x, s.call("SQRT", spread), settled={**PLAIN, "divisors": (0.25, 8)})
    else:
        x = _arithmetic(s, "MUL", x, s.call("RSQRT", spread))
    return _by_constant(s, "ADD", _by_constant(s, "MUL", x))


def gelu(s: Sketch, x: Wire) -> Wire:
    x = _by_constant(s, "ADD", x) if s.chance(0.4) else x
    if "ERF" in s.ops and s.chance(0.6):
        curve = s.call("ERF", _arithmetic(s, "DIV", x, s.nearly(math.sqrt(2), 1.42, 2)))
    else:
        cubes = _power(s, x, s.nearly(3, 2))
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
    return s.call("DIV", powers, total, settled={**PLAIN, "divisors": (0.25, 8)})


def attention(s: Sketch, x: Wire) -> Wire:
    x.ranked(s.random.choice([3, 4]))
    product = {"transpose_a": False, "b.is_constant": False, "b.range": (-1, 1)}
    scores = s.call("BATCH_MATMUL", x, settled={**product, "transpose_b": True})
    scores = _arithmetic(s, "MUL", scores, s.nearly(x.shape[-1] ** -0.5, 0.3))
    scores = s.call("ADD", scores, settled=PLAIN) if s.chance(0.6) else scores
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
    given = {**step.choices, **one_change(step, s.random, {*s.common, "relaxed"})}
    second = s.add(s.ops[step.op], given | {link_key(open_arguments(s.ops[step.op])[0]): x.link})
    return s.call("ADD SUB CONCATENATION", first, second)


def _layer(s: Sketch, x: Wire) -> Wire:
    """A convolution or a product that keeps the shape."""
    taps, settled = s.random.choice([1, 3]), dict(_weighted(s))
    settled |= {f"{name}.size": x.shape[-1] for name in ("O", "U", "columns") if x.shape}
    settled |= {f"pad_{side}": taps // 2 for side in _SIDES} | {"padding": SAME, "nchw": False}
    for side in "height", "width":
        settled |= {f"window_{side}": taps, f"stride_{side}": 1, f"dilation_{side}": 1}
    settled |= {"depth_multiplier": 1, "flattened": 1, "transpose_a": False}
    names = {4: "CONV_2D CONV_2D DEPTHWISE_CONV_2D", 2: "FULLY_CONNECTED BATCH_MATMUL"}
    return s.call(names.get(len(x.shape), "BATCH_MATMUL"), x, settled=settled)


def residual(s: Sketch, x: Wire) -> Wire:
    """A tensor that must outlive the calls that could overwrite it, or add into it."""
    x.ranked(s.random.choice([4, 4, 3, 2]))
    branch = x = s.call(f"{_PRODUCTS} ADD MUL RELU TRANSPOSE RESHAPE", x, settled=_weighted(s))
    if s.chance(0.7):
        branch = _layer(s, x)
    while branch is x or s.chance(0.3):
        branch = s.call(_ACTIVATIONS, branch) if s.chance(0.6) else _by_constant(s, "MUL", branch)
    joined = s.call(
        s.nearly("ADD", "SUB", "MUL", "CONCATENATION"), *s.random.sample([branch, x], 2)
    )
    if s.chance(0.6):
        joined = s.call("RELU RELU RELU6 LAYER_NORM RMS_NORM", joined)
    return s.call("ADD MUL", joined, x) if s.chance(0.3) else joined


def shared_buffers(s: Sketch, x: Wire) -> Wire:
    """Views, and calls that could run in place, on tensors of one size that are read again."""
    s.exposed_chance = 0.25
    made = [s.call(f"{_ARITHMETIC} RELU", x, settled=PLAIN | {"b.broadcast": False})]
    for _ in range(s.random.randint(4, 8)):
        x = made[-1] if s.chance(0.5) else s.random.choice(made)
        with suppress(Discard):
            if s.chance(0.35):
                made.append(s.call("ADD SUB MUL", x, _alike(s, x), settled=PLAIN))
            else:
                made.append(s.call(_RESHAPES if s.chance(0.55) else "RELU RELU RELU6 NEG", x))
    return made[-1]


class Motif(NamedTuple):
    add: Callable[[Sketch, Wire], Wire]
    needs: str
    """The operations without which it is not worth a turn."""
    types: Types = (F32, Q8, F32, Q8_SIGNED, F32, F16)
    """Those that it starts with, in turn."""


_FLOATS = (F32, F32, F32, F16)
MOTIFS = (
    *[Motif(scaled_product, "CONV_2D MUL ADD")] * 4,
    *[Motif(padded_window, "PAD CONV_2D")] * 2,
    Motif(clamps, "RELU MINIMUM"),
    Motif(constant_arithmetic, "ADD MUL"),
    *[Motif(across_layouts, "TRANSPOSE")] * 2,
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
    *[Motif(shared_buffers, "RESHAPE RELU ADD", (F32, F32, Q8))] * 2,
)
