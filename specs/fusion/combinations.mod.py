"""Operations with seeded choices of every argument: alone, as twins, and in chains.

Expected values are the same steps in float64. Values are multiples of 1/2, so sums are exact in any
order; only the form `every_bit` has others, and keeps them small. In float16 and quantized forms, a
tensor that is read again needs no rounding, though a quantized one may saturate. Each model holds
several chains that share no computed tensor, and an output is named after its chain's steps.
"""

import itertools
import math
import random
from functools import cache, partial

import numpy as np

LIMITS = [(-np.inf, np.inf), (0, np.inf), (-1, 1), (0, 6)]
FLOATS = {"float32": "TENSOR_FLOAT32", "every_bit": "TENSOR_FLOAT32", "float16": "TENSOR_FLOAT16"}
BYTES = {
    "quant8": ("TENSOR_QUANT8_ASYMM", 0),
    "quant8_signed": ("TENSOR_QUANT8_ASYMM_SIGNED", -128),
}
# A grid is a scale, and a zero point from the type's lowest value.
FIXED_GRIDS = dict.fromkeys(["LOGISTIC", "SOFTMAX"], (1 / 256, 0))
FIXED_GRIDS |= dict.fromkeys(["TANH", "L2_NORMALIZATION"], (1 / 128, 128))


class UnfitError(Exception):
    """The choices give no valid or no fair case."""


def need(condition):
    if not condition:
        raise UnfitError


@cache
def random_bytes(seed, count):
    return np.frombuffer(random.Random(seed).randbytes(count), np.uint8) * 1.0


class Tensor:
    def __init__(self, kind, value, grid, arguments=(), declared=None):
        self.kind, self.value, self.grid, self.arguments = kind, value, grid, arguments
        self.shape, self.rank, self.declared = list(value.shape), value.ndim, declared
        self.results = [self]


class Chain:
    """Makes the choices of one chain. A twin repeats them all, except the `changed` one."""

    def __init__(self, seed, form, alone=False):
        self.random, self.form, self.alone = random.Random(seed), form, alone
        self.quantized, self.last, self.count, self.changed = form in BYTES, alone, 0, None

    def pick(self, *choices):
        self.count += 1
        place = int(self.random.random() * len(choices))
        if self.count == self.changed:
            place = next((n for n, c in enumerate(choices) if c != choices[place]), place)
        return choices[place]

    def axis(self, x, negative=True):
        return self.pick(*range(-x.rank * negative, x.rank))

    def activation(self):
        return self.pick(0, 0, 0, 1, 2, 3)

    def grid(self):
        if self.alone:
            return self.pick(0.003, 0.021, 0.047, 0.3), self.pick(0, 255, 128, 127, 1, 77, 190)
        return self.pick(1 / 4, 1 / 8, 1 / 16), self.pick(128, 100, 160, 70, 30)

    def numbers(self, shape, limit=4, grid=None):
        drawn = random_bytes(self.pick(*range(64)), math.prod(shape)).reshape(shape)
        if self.alone and self.quantized:
            return (drawn - grid[1]) * grid[0]
        if self.form == "every_bit":
            return (np.sin(drawn) * limit * 0.4).astype(np.float32).astype(float)
        return drawn % (4 * limit + 1) / 2 - limit

    def source(self, kind, shape, grid=None, limit=4):
        grid = grid or self.grid()
        value = self.numbers(shape, limit, grid)
        return Tensor(kind, self.saturate(value, grid), grid)

    def saturate(self, value, grid):
        scale, zero = grid
        return value.clip(-zero * scale, (255 - zero) * scale) if self.quantized else value

    def apply(self, kind, value, *arguments, activation=0, rescales=False):
        need(0 < value.size <= (1500 if self.alone else 300) and 0 < value.ndim <= 4)
        value = value.clip(*LIMITS[activation])
        grid = FIXED_GRIDS.get(kind) or next(a.grid for a in arguments if isinstance(a, Tensor))
        if rescales and self.quantized:
            grid = self.grid()
            if self.last:
                low, high = min(value.min(), 0), max(value.max(), 0)
                scale = float(max(high - low, 0.5)) / self.pick(110, 240, 300)
                grid = scale, min(round(-low / scale) + self.pick(0, 9), 255)
            need(kind != "MUL" or grid[0] > arguments[0].grid[0] * arguments[1].grid[0])
        if self.form == "float16":
            arguments = [Float16Scalar("scalar", a) if type(a) is float else a for a in arguments]
        return Tensor(kind, self.saturate(value, grid), grid, arguments)


def table(rows):
    return Parameter("table", ("TENSOR_INT32", list(np.shape(rows))), np.array(rows))


def arithmetic(kind, function, c, x):
    fuses, rescales = kind in ("ADD", "SUB", "MUL", "DIV"), kind in ("ADD", "SUB", "MUL", "PRELU")
    axis = c.axis(x, False)
    along = [n if at == axis else 1 for at, n in enumerate(x.shape)]
    channels, grown = [1] * (x.rank - 1) + x.shape[-1:], [3 if n == 1 else n for n in x.shape]
    shape = c.pick(
        [1], [1], x.shape[-1:], x.shape[-1:], channels, along, along[axis:], x.shape, grown
    )
    role, grid = c.pick(*["constant"] * 5, "input", "input", "itself"), None if rescales else x.grid
    if role == "itself" and kind != "PRELU":
        # A skip connection, where the shape allows one.
        other = c.start if c.start.shape == x.shape and (rescales or c.start.grid == grid) else x
    else:
        other = c.source(role.replace("itself", "input"), shape, grid, 2 if kind == "MUL" else 4)
    if kind == "DIV":
        need(role != "itself")
        sizes = (
            0.7 + np.abs(other.value) if c.form == "every_bit" else 2.0 ** (other.value // 1 % 3)
        )
        other.value = (np.where(other.value < 0, -1, 1) * sizes).astype(np.float32).astype(float)
    a, b = (other, x) if c.pick(0, 0, 1) and kind not in ("DIV", "PRELU") else (x, other)
    activation = c.activation() if fuses else 0
    arguments, value = [a, b, *[activation] * fuses], function(a.value, b.value)
    return c.apply(kind, value, *arguments, activation=activation, rescales=rescales)


def unary(kind, function, c, x):
    return c.apply(kind, function(x.value), x, rescales=kind == "HARD_SWISH")


def elu(c, x):
    alpha = c.pick(1.0, 0.5, 2.0, -0.5)
    return c.apply("ELU", np.where(x.value < 0, alpha * np.expm1(x.value), x.value), x, alpha)


def softmax(kind, function, c, x):
    beta, axis = c.pick(1.0, 1.0, 0.5, 2.0), c.pick(-1, c.axis(x))
    logits = beta * (x.value - x.value.max(axis, keepdims=True))
    logs = logits - np.log(np.exp(logits).sum(axis, keepdims=True))
    return c.apply(kind, function(logs), x, beta, axis)


def l2_norm(c, x):
    axis = c.pick(-1, c.axis(x))
    length = np.sqrt((x.value**2).sum(axis, keepdims=True))
    need(length.min() >= 0.5)
    return c.apply("L2_NORMALIZATION", x.value / length, x, axis)


def reduction(kind, function, c, x):
    axes = [c.axis(x) for _ in range(c.pick(1, 1, 2, 3))]
    axes, keep = c.pick(axes, axes, [1, 2] if x.rank == 4 else [-1]), c.pick(True, False)
    value = function(x.value, tuple({axis % x.rank for axis in axes}), keepdims=keep)
    return c.apply(kind, value, x, axes, int(keep) if kind == "MEAN" else keep)


def image(c, x):
    """The values as NHWC, the layout flag, and what puts a result into that layout."""
    need(x.rank == 4)
    if c.pick(False, False, False, True):
        return x.value.transpose(0, 2, 3, 1), True, lambda y: y.transpose(0, 3, 1, 2)
    return x.value, False, lambda y: y


def window(c):
    sizes = (1, 2, 3, 3, 4, 5) if c.alone else (1, 1, 2, 3)
    strides = (1, 1, 2, 2, 3, 4) if c.alone else (1, 1, 1, 2)
    height, stride = c.pick(*sizes), c.pick(*strides)
    return (height, c.pick(height, c.pick(*sizes))), (stride, c.pick(stride, c.pick(*strides)))


def taps(c, value, size, stride, dilation=(1, 1), fill=0.0):
    """[tap, batch, row, column, channel], and the arguments for padding and stride."""
    scheme, pads, spans = c.pick("explicit", 1, 2), [], []
    for length, extent, step, gap in zip(value.shape[1:3], size, stride, dilation, strict=True):
        reach = (extent - 1) * gap + 1
        total = max((length - 1) // step * step + reach - length, 0) * (scheme == 1)
        chosen = c.pick(0, 1, 2) % reach, c.pick(0, 1, 2) % reach
        pads.append(chosen if scheme == "explicit" else (total // 2, total - total // 2))
        room = length + sum(pads[-1]) - reach + 1
        need(room > 0)
        spans.append([slice(n * gap, n * gap + room, step) for n in range(extent)])
    (top, bottom), (left, right), (batches, height, width, depth) = *pads, value.shape
    padded = np.full([batches, top + height + bottom, left + width + right, depth], fill)
    padded[:, top : top + height, left : left + width] = value
    arguments = [left, right, top, bottom] if scheme == "explicit" else [scheme]
    cells = np.array([padded[:, i, j] for i, j in itertools.product(*spans)])
    return cells, [*arguments, *stride[::-1]]


def parameters(c, x, shape, axis=0):
    """Weights and a bias. Quantized filters may have a scale for each channel."""
    role, units = c.pick(*["constant"] * 7, "input"), shape[axis]
    scale, zero = c.grid()
    by_channel = c.quantized and len(shape) == 4 and c.pick(False, True)
    zero = 128 if by_channel or c.form == "quant8_signed" else zero
    weights, scales = c.source(role, shape, (scale, zero), 1), scale
    bias = Tensor(c.pick(role, "constant"), c.numbers([units], 3, (0.02, 128)), (1, 0))
    bias.value = bias.value * c.pick(1, 1, 1, 0)
    if c.quantized:
        steps = np.round(weights.value / scale).clip(-127 if zero == 128 else None)
        if by_channel:
            scales = scale * np.resize([1, 2, 0.5 if c.alone else 1, 2, 1], units)
            quantization = SymmPerChannelQuantParams(axis, scales.tolist())
            weights.declared = ("TENSOR_QUANT8_SYMM_PER_CHANNEL", shape), steps, quantization
        weights.value = (steps.swapaxes(axis, -1) * scales).swapaxes(axis, -1)
        unit = x.grid[0] * scales
        steps = np.round(bias.value / unit)
        bias.value = steps * unit
        bias.declared = ("TENSOR_INT32", [units], 0.0 if by_channel else unit, 0), steps, None
    return weights, bias


def convolution(kind, c, x):
    (value, nchw, back), (size, stride) = image(c, x), window(c)
    depth, gap, activation = value.shape[3], c.pick(1, 1, 1, 2), c.activation()
    dilation = (1, 1) if kind == "GROUPED_CONV_2D" else (gap, c.pick(gap, gap, 3 - gap))
    cells, arguments = taps(c, value, size, stride, dilation)
    if kind == "DEPTHWISE_CONV_2D":
        multiplier = c.pick(1, 1, 2, 3)
        weights, bias = parameters(c, x, [1, *size, depth * multiplier], 3)
        filters = weights.value.reshape(len(cells), -1)
        sums = np.einsum("tbyxc,tc->byxc", cells.repeat(multiplier, -1), filters)
        arguments += [multiplier, activation, nchw, *dilation[::-1]]
    else:
        divisors = [n for n in range(2, depth + 1) if depth % n == 0] or [1]
        groups = 1 if kind == "CONV_2D" else c.pick(*divisors)
        units = c.pick(1, 2, 3) * groups if groups > 1 else c.pick(depth, depth, 1, 4, 9)
        weights, bias = parameters(c, x, [units, *size, depth // groups])
        filters = weights.value.reshape(groups, units // groups, len(cells), -1)
        cells = cells.reshape(*cells.shape[:-1], groups, -1)
        sums = np.einsum("tbyxgc,gotc->byxgo", cells, filters).reshape(*cells.shape[1:4], units)
        plain = kind == "CONV_2D"
        arguments += [activation, nchw, *dilation[::-1]] if plain else [groups, activation, nchw]
    value = back(sums + bias.value)
    return c.apply(kind, value, x, weights, bias, *arguments, activation=activation, rescales=True)


def deconv(c, x):
    (value, nchw, back), (size, stride), activation = image(c, x), window(c), c.activation()
    weights, bias = parameters(c, x, [c.pick(1, 2, value.shape[3]), *size, value.shape[3]])
    rows, columns = ((value.shape[n + 1] - 1) * stride[n] + 1 for n in (0, 1))
    height, width = rows + size[0] - 1, columns + size[1] - 1
    sums = np.zeros([len(value), height, width, weights.shape[0]]) + bias.value
    for i, j in np.ndindex(size):
        terms = value @ weights.value[:, i, j].T
        sums[:, i : i + rows : stride[0], j : j + columns : stride[1]] += terms
    left, right, top, bottom = pads = [c.pick(0, 0, 1, 2) % size[n] for n in (1, 1, 0, 0)]
    value = back(sums[:, top : height - bottom, left : width - right])
    arguments = x, weights, bias, *pads, *stride[::-1], activation, nchw
    return c.apply("TRANSPOSE_CONV_2D", value, *arguments, activation=activation, rescales=True)


def pool(kind, function, c, x):
    (value, nchw, back), (size, stride), activation = image(c, x), window(c), c.activation()
    size = c.pick(size, size, size, value.shape[1:3])
    cells, arguments = taps(c, value, size, stride, fill=np.nan)
    arguments += [*size[::-1], activation, nchw]
    return c.apply(kind, back(function(cells, 0)), x, *arguments, activation=activation)


def dense(c, x):
    need(x.rank > 1)
    depth, activation = c.pick(x.shape[-1], x.shape[-1], math.prod(x.shape[1:])), c.activation()
    need(depth <= (300 if c.alone and c.form != "every_bit" else 32))
    weights, bias = parameters(c, x, [c.pick(x.shape[-1], 1, 4, 7), depth])
    value, arguments = x.value.reshape(-1, depth) @ weights.value.T, (x, weights, bias, activation)
    return c.apply(
        "FULLY_CONNECTED", value + bias.value, *arguments, activation=activation, rescales=True
    )


def matmul(c, x):
    need(x.rank > 1)
    flags, side = [c.pick(False, False, True) for _ in "ab"], c.pick(0, 0, 1)
    inner = x.shape[-1 if flags[side] == side else -2]
    outer = c.pick(inner, inner, 1, 5)
    sizes = [outer, inner] if flags[1 - side] != side else [inner, outer]
    other = c.source(c.pick("constant", "input"), x.shape[:-2] + sizes, limit=1)
    pair = (other, x) if side else (x, other)
    a, b = (t.value.swapaxes(-1, -2) if f else t.value for t, f in zip(pair, flags, strict=True))
    return c.apply("BATCH_MATMUL", a @ b, *pair, *flags, rescales=True)


def reshape(c, x):
    s = x.shape
    merged = [*s[:-2], math.prod(s[-2:])]
    shape = c.pick(
        s[::-1], s[1:] + s[:1], [s[0], -1], [-1, s[-1]], merged, [1, *merged], [1, 1, -1, s[-1]]
    )
    return c.apply("RESHAPE", x.value.reshape(shape), x, shape)


def transpose(c, x):
    axes = list(range(x.rank))
    usual = axes[:1] + axes[2:] + axes[1:2], axes[:1] + axes[1:][-1:] + axes[1:-1]
    order = list(
        c.pick(*usual, axes[:-2] + axes[-2:][::-1], *[c.pick(*itertools.permutations(axes))] * 2)
    )
    return c.apply("TRANSPOSE", x.value.transpose(order), x, order)


def expand(c, x):
    axis = c.pick(*range(-x.rank - 1, x.rank + 1))
    return c.apply("EXPAND_DIMS", np.expand_dims(x.value, axis), x, axis)


def squeeze(c, x):
    need(1 in x.shape)
    axis = c.pick(*(n for n in range(x.rank) if x.shape[n] == 1))
    return c.apply("SQUEEZE", x.value.squeeze(axis), x, [axis])


def pad(kind, c, x):
    axes = c.pick((1, 2), (1, 2), (c.axis(x, False),), range(4))
    widths = [[c.pick(0, 1, 1, 2) * (n in axes) for _ in "ab"] for n in range(x.rank)]
    if kind == "MIRROR_PAD":
        mode = c.pick(0, 1)
        widths = np.minimum(widths, np.array(x.shape)[:, None] - 1 + mode)
        value = np.pad(x.value, widths, ("reflect", "symmetric")[mode])
        return c.apply(kind, value, x, table(widths), mode)
    fill = 0.0 if kind == "PAD" else c.pick(-1.5, 2.5, 0.0)
    value = np.pad(x.value, widths, constant_values=fill)
    return c.apply(kind, value, x, table(widths), *[fill] * (kind == "PAD_V2"))


def concat(c, x):
    axis, parts, rescales = c.pick(x.rank - 1, c.axis(x, False)), [x], c.pick(False, True)
    for _ in range(c.pick(1, 1, 2)):
        shape = [c.pick(1, n) if at == axis else n for at, n in enumerate(x.shape)]
        other = c.source(c.pick("input", "constant"), shape, None if rescales else x.grid)
        parts.insert(c.pick(0, len(parts)), c.pick(other, other, other, x))
    value = np.concatenate([part.value for part in parts], axis)
    return c.apply("CONCATENATION", value, *parts, axis, rescales=rescales)


def pack(c, x):
    axis, parts = c.pick(*range(x.rank + 1)), [x, c.source("input", x.shape, x.grid)]
    parts = c.pick(parts, parts[::-1])
    return c.apply("PACK", np.stack([part.value for part in parts], axis), axis, *parts)


def split(c, x):
    axis = c.axis(x)
    count = c.pick(*[n for n in (2, 3, 4) if x.shape[axis] % n == 0] or [1])
    parts = [c.apply("SPLIT", v, x, axis, count) for v in np.split(x.value, count, axis)]
    for part in parts:
        part.results = parts
    return c.pick(*parts)


def cut(c, x):
    begin = [c.pick(0, 0, 1, 2) % n for n in x.shape]
    sizes = [c.pick(-1, n - b, max(n - b - 1, 1)) for b, n in zip(begin, x.shape, strict=True)]
    spans = (slice(b, None if n < 0 else b + n) for b, n in zip(begin, sizes, strict=True))
    return c.apply("SLICE", x.value[tuple(spans)], x, begin, sizes)


def strided_cut(c, x):
    rows, spans, masks = [], [], [0, 0, 0]
    for axis, n in enumerate(x.shape):
        step, low = c.pick(1, 1, 1, 2, -1, -2, 3), c.pick(0, 0, 1) % n
        begin, end = (low, c.pick(n, n + 5)) if step > 0 else (n - 1 - low, -n - 1)
        flags = c.pick(0, 0, 1), c.pick(0, 0, 1), 0
        if n > 2 and c.pick(0, 1):
            end = -1 if step > 0 else 0
        span = slice(None if flags[0] else begin, None if flags[1] else end, step)
        if c.pick(*[0] * 7, 1):
            begin, end, step, span, flags = low, low + 1, 1, low, (0, 0, 1)
        elif c.pick(0, 1):
            begin -= n
        rows.append((begin, end, step))
        spans.append(span)
        masks = [mask | flag << axis for mask, flag in zip(masks, flags, strict=True)]
    return c.apply("STRIDED_SLICE", x.value[tuple(spans)], x, *np.transpose(rows).tolist(), *masks)


def gather(c, x):
    axis = c.axis(x)
    n = x.shape[axis]
    indices = c.pick([n - 1], [*range(n)][::-1], [*range(0, n, 2)], [0, n // 2, 0], [[n - 1], [0]])
    return c.apply("GATHER", x.value.take(indices, axis), x, axis, table(indices))


def reverse(c, x):
    axis = c.axis(x, False)
    return c.apply("REVERSE", np.flip(x.value, axis), x, [axis])


def tile(c, x):
    counts = [c.pick(1, 1, 2, 3 if n == 1 else 1) for n in x.shape]
    return c.apply("TILE", np.tile(x.value, counts), x, counts)


def shuffle(c, x):
    axis = c.pick(-1, c.axis(x))
    n = x.shape[axis]
    need(n > 3 and n % 2 == 0)
    groups = c.pick(2, n // 2)
    value = x.value.take(np.arange(n).reshape(groups, -1).T.ravel(), axis)
    return c.apply("CHANNEL_SHUFFLE", value, x, groups, axis)


def blocks(kind, c, x):
    (value, nchw, back), size = image(c, x), c.pick(2, 2, 3)
    batches, height, width, depth = value.shape
    if kind == "DEPTH_TO_SPACE":
        need(depth % size**2 == 0)
        parts, shape = (height, width, size, size), (height * size, width * size)
    else:
        need(height % size == width % size == 0)
        parts, shape = (height // size, size, width // size, size), (height // size, width // size)
    value = value.reshape(batches, *parts, -1).swapaxes(2, 3).reshape(batches, *shape, -1)
    return c.apply(kind, back(value), x, size, nchw)


def resize(kind, c, x):
    (value, nchw, back), (aligned, centered) = image(c, x), c.pick((0, 0), (1, 0), (0, 1))
    for axis in 1, 2:
        # Ratios are powers of two, so that source positions are exact.
        old, ratio = value.shape[axis], c.pick(0.5, 0.5, 1, 2, 0.25)
        new = (old - aligned) / ratio + aligned
        need(new % 1 == 0)
        places = (np.arange(new) + centered / 2) * ratio
        if kind == "RESIZE_BILINEAR":
            places = (places - centered / 2).clip(0, old - 1)
            mix = (1 - np.abs(places - np.arange(old)[:, None])).clip(0)
            value = (value.swapaxes(axis, -1) @ mix).swapaxes(axis, -1)
        else:
            value = value.take((places + aligned / 2).astype(int).clip(0, old - 1), axis)
    sizes = value.shape[2], value.shape[1]
    return c.apply(kind, back(value), x, *sizes, nchw, bool(aligned), bool(centered))


def local_norm(c, x):
    radius, bias, alpha = c.pick(1, 2, 3), c.pick(1.0, 2.0), c.pick(0.125, 0.5)
    beta, axis = c.pick(0.75, 0.5, 1.0, 0.25), c.pick(-1, c.axis(x))
    places = np.arange(x.shape[axis])
    sums = (x.value.swapaxes(axis, -1) ** 2 @ (abs(places - places[:, None]) <= radius)).swapaxes(
        axis, -1
    )
    value = x.value / (bias + alpha * sums) ** beta
    return c.apply("LOCAL_RESPONSE_NORMALIZATION", value, x, radius, bias, alpha, beta, axis)


def instance_norm(c, x):
    value, nchw, back = image(c, x)
    gamma, beta, epsilon = c.pick(1.0, -0.5), c.pick(0.0, 1.5), c.pick(2.0**-10, 0.5)
    variance = value.var((1, 2), keepdims=True)
    need(variance.min() >= 0.25)
    value = (value - value.mean((1, 2), keepdims=True)) / np.sqrt(variance + epsilon) * gamma + beta
    return c.apply("INSTANCE_NORMALIZATION", back(value), x, gamma, beta, epsilon, nchw)


def to_batches(c, x):
    (value, nchw, back), block = image(c, x), [c.pick(1, 2, 3), c.pick(2, 3)]
    before = [c.pick(0, 1, 2) for _ in block]
    widths = [[before[n], -(before[n] + value.shape[n + 1]) % block[n]] for n in (0, 1)]
    value = np.pad(value, [[0, 0], *widths, [0, 0]])
    value = np.concatenate([value[:, i :: block[0], j :: block[1]] for i, j in np.ndindex(*block)])
    return c.apply("SPACE_TO_BATCH_ND", back(value), x, block, table(widths), nchw)


def each(step, **functions):
    return {kind: partial(step, kind, function) for kind, function in functions.items()}


def kinds(step, *names):
    return {kind: partial(step, kind) for kind in names}


# A driver that lacks one operation declines the whole model, so a model keeps to one family.
FAMILIES = {
    "arithmetic": each(arithmetic, ADD=np.add, SUB=np.subtract, MUL=np.multiply, DIV=np.divide)
    | each(arithmetic, MAXIMUM=np.maximum, MINIMUM=np.minimum)
    | each(arithmetic, PRELU=lambda x, slope: np.where(x < 0, x * slope, x))
    | each(unary, RELU=lambda x: x.clip(0), RELU1=lambda x: x.clip(-1, 1))
    | each(unary, RELU6=lambda x: x.clip(0, 6)),
    "layers": kinds(convolution, "CONV_2D", "DEPTHWISE_CONV_2D", "GROUPED_CONV_2D")
    | {"TRANSPOSE_CONV_2D": deconv, "FULLY_CONNECTED": dense, "BATCH_MATMUL": matmul}
    | each(pool, MAX_POOL_2D=np.nanmax, AVERAGE_POOL_2D=np.nanmean),
    "moves": {"RESHAPE": reshape, "TRANSPOSE": transpose, "CONCATENATION": concat, "SPLIT": split}
    | {"SLICE": cut, "STRIDED_SLICE": strided_cut}
    | kinds(pad, "PAD", "PAD_V2"),
    "reductions": each(reduction, MEAN=np.mean, REDUCE_SUM=np.sum)
    | each(reduction, REDUCE_MAX=np.max, REDUCE_MIN=np.min),
    "functions": each(softmax, SOFTMAX=np.exp, LOG_SOFTMAX=np.positive)
    | each(unary, LOGISTIC=lambda x: (1 + np.tanh(x / 2)) / 2, TANH=np.tanh)
    | each(unary, HARD_SWISH=lambda x: x * (x + 3).clip(0, 6) / 6, NEG=np.negative, ABS=np.abs)
    | {"ELU": elu, "L2_NORMALIZATION": l2_norm},
    "rare_moves": {"EXPAND_DIMS": expand, "SQUEEZE": squeeze, "GATHER": gather, "PACK": pack}
    | {"REVERSE": reverse, "TILE": tile, "CHANNEL_SHUFFLE": shuffle}
    | kinds(pad, "MIRROR_PAD")
    | kinds(blocks, "DEPTH_TO_SPACE", "SPACE_TO_DEPTH")
    | kinds(resize, "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"),
}
STEPS = {kind: step for family in FAMILIES.values() for kind, step in family.items()}
# These are seldom fused, and are left out of the pairs.
NORMS = {"LOCAL_RESPONSE_NORMALIZATION": local_norm, "INSTANCE_NORMALIZATION": instance_norm}
NORMS |= each(pool, L2_POOL_2D=lambda cells, axis: np.sqrt(np.nanmean(cells**2, axis)))
STEPS |= NORMS | {"SPACE_TO_BATCH_ND": to_batches}
FLOAT_ONLY = {*NORMS, "DIV", "PAD_V2", "REDUCE_SUM", "LOG_SOFTMAX", "NEG", "ABS", "ELU"}
ROUNDED = {"MEAN", "AVERAGE_POOL_2D", "RESIZE_BILINEAR", *FAMILIES["functions"]} - {"NEG", "ABS"}
# Where axes are equally long, an argument on the wrong one still fits.
SMALL = [1, 4, 4, 4], [3, 3, 3, 3], [2, 2, 2, 2], [2, 4, 3, 4], [1, 3, 4, 6], [2, 1, 4, 4]
SMALL += [2, 3, 3, 1], [2, 1, 1, 8], [4, 4], [1, 4], [4, 1], [3, 3, 3], [2, 1, 4]
ODD = [1, 7, 6, 9], [2, 6, 9, 4], [3, 5, 4, 3], [1, 1, 11, 18], [2, 9, 1, 8], [1, 4, 4, 17]
ODD += [5, 6, 6, 1], [2, 1, 1, 36], [1, 12, 13, 2], [37], [5, 33], [17, 1], [1, 70], [3, 5, 10]


def takes(kind, form):
    if form == "quant8" and kind == "BATCH_MATMUL":
        return False
    return form in FLOATS or kind not in FLOAT_ONLY


def check_fair(c, x):
    """A tensor that is read again must leave no room for another rounding."""
    need(np.abs(x.value).max() <= 32)
    if c.form == "float16" or c.quantized:
        need(x.kind not in ROUNDED and not (x.value % (x.grid[0] if c.quantized else 0.25)).any())


def chain(seed, form, steps, wiring="plain"):
    """The outputs of the first choices that fit, by name."""
    if not all(takes(kind, form) for kind in steps):
        return {}
    for attempt in range(30):
        c, name = Chain(f"{seed} {steps} {attempt}", form, len(steps) == 1), "_".join(steps).lower()
        try:
            shapes = ODD if c.alone and form != "every_bit" else SMALL
            x = c.start = c.source("input", c.pick(*shapes))
            for kind in steps[:-1]:
                x = STEPS[kind](c, x)
                check_fair(c, x)
            c.last = True
            outputs = {STEPS[steps[-1]](c, x): name}
            need(all(y.value.min() < y.value.max() for y in outputs))
            need(not c.alone or not any(np.array_equal(y.value, x.value) for y in outputs))
            if wiring == "output":
                outputs[x] = f"{name}_between"
            if wiring == "reader":
                outputs[c.apply("ADD", 2 * x.value, x, x, 0, rescales=True)] = f"{name}_reader"
            return outputs
        except UnfitError:
            continue
    return {}


def twins(seed, form, kind):
    """One operation on one tensor, once as chosen and once for each choice that is changed."""
    for attempt in range(30):
        c, outputs, seen = Chain(f"{seed} {attempt}", form), {}, set()
        x = c.start = c.source("input", c.pick(*SMALL[:5]))
        state, c.last = c.random.getstate(), True
        for changed in range(30):
            c.random.setstate(state)
            c.count, c.changed = 0, changed
            try:
                y = STEPS[kind](c, x)
            except UnfitError:
                if not outputs:
                    break
                continue
            if (key := (y.value.tobytes(), *y.shape, y.grid)) not in seen:
                seen.add(key)
                # Some optimizers leave alone whatever gives an output.
                outputs[Tensor("RESHAPE", y.value.ravel(), y.grid, (y, [-1]))] = f"twin_{changed}"
        if len(outputs) > 1:
            return outputs
    return {}


def between_grids(seed, kind, before, after):
    """DEQUANTIZE, a float operation, and QUANTIZE. Only `after` may round or saturate."""

    def coded(kind, value, grid, *arguments):
        steps = (np.round(value / grid[0]) + grid[1]).clip(0, 255)
        declared = "TENSOR_QUANT8_ASYMM", list(value.shape), *grid
        return Tensor(kind, value, grid, arguments, (declared, steps, None))

    for y, name in chain(seed, "float32", [kind]).items():
        # Float weights would be quantized, and so rounded, by some drivers. A bias stays float.
        for x in list(dict.fromkeys(a for a in y.arguments if isinstance(a, Tensor)))[:2]:
            x.kind, x.arguments = "DEQUANTIZE", [coded(x.kind, x.value, before)]
        return {coded("QUANTIZE", y.value, after, y): name}
    return {}


def case(name, form, *chains):
    outputs = {tensor: word for found in chains for tensor, word in found.items()}
    model, operands, values, constants = Model(f"{name}_{form}"), {}, {}, {}

    def declare(t):
        if t.declared:
            return t.declared[0], t.declared[1].astype(int), t.declared[2]
        if form in FLOATS:
            return (FLOATS[form], t.shape), t.value, None
        (kind, low), (scale, zero) = BYTES[form], t.grid
        return (
            (kind, t.shape, scale, zero + low),
            np.round(t.value / scale).astype(int) + zero + low,
            None,
        )

    def operand(t):
        if t not in operands:
            arguments = [operand(a) if isinstance(a, Tensor) else a for a in t.arguments]
            for result in t.results:
                declared, stored, extra = declare(result)
                if t.kind == "constant":
                    # Equal constants are one operand, as converters leave them.
                    key = repr(declared), stored.tobytes(), extra and id(t)
                    if key not in constants:
                        constants[key] = Parameter("constant", declared, stored, extraParams=extra)
                    operands[t] = constants[key]
                elif t.kind == "input" or result in outputs:
                    role = Output if arguments else Input
                    operands[result] = role(
                        outputs.get(result, "input"), declared, extraParams=extra
                    )
                    values[operands[result]] = stored
                else:
                    operands[result] = Internal(t.kind.lower(), declared)
            if arguments:
                model.Operation(t.kind, *arguments).To([operands[r] for r in t.results])
        return operands[t]

    for output in outputs:
        operand(output)
    if outputs:
        Example(values, model=model).DisableLifeTimeVariation()


# Alone, on odd sizes, and with zero points and scales near their ends.
for kind, form in itertools.product(STEPS, [*FLOATS, *BYTES]):
    computes = kind in ROUNDED or kind in NORMS or kind in FAMILIES["layers"]
    only_moves = kind in FAMILIES["moves"] | FAMILIES["rare_moves"]
    if computes or not (form == "every_bit" or (form == "float16" and only_moves)):
        count = 10 if kind in FAMILIES["layers"] else 4
        case(kind.lower(), form, *(chain(f"{form} {n}", form, [kind]) for n in range(count)))

for kind, form in itertools.product(STEPS, ["float32", "quant8_signed"]):
    if takes(kind, form) and (form in FLOATS or kind in FAMILIES["layers"]):
        case(f"twins_of_{kind.lower()}", form, twins(kind, form, kind))

# Optimizers drop a DEQUANTIZE and a QUANTIZE around an operation, or give it a quantized kernel.
GRIDS = {"same_grid": (0.125, 100), "other_scale": (0.05, 100), "other_zero_point": (0.125, 20)}
for (family, steps), (word, grid) in itertools.product(FAMILIES.items(), GRIDS.items()):
    chains = (between_grids(word, kind, (0.125, 100), grid) for kind in steps)
    case(f"{family}_dequantized_to_{word}", "float32", *chains)

# Every ordered pair from the families that optimizers fuse, in several forms, and with the tensor
# between them as an output or with a second reader.
FUSED = {("layers", "arithmetic"), ("arithmetic", "layers"), ("arithmetic", "arithmetic")}
FUSED |= {("moves", "layers"), ("moves", "moves"), ("moves", "arithmetic"), ("moves", "reductions")}
FOLLOWED = {("reductions", "arithmetic"), ("layers", "functions"), ("layers", "moves")}
byte_forms = itertools.cycle(BYTES)
for before, after in itertools.product(FAMILIES, repeat=2):
    for first in FAMILIES[before] if (before, after) in FUSED | FOLLOWED else ():
        rounds = [("then", "float32", "plain")]
        if (before, after) in FUSED:
            rounds += [("then", next(byte_forms), "plain")]
        if (before, after) in FUSED and after != "reductions" and before != "arithmetic":
            rounds += [("is_output_then", "float32", "output"), ("read_twice", "float32", "reader")]
        if (before, after) == ("layers", "arithmetic"):
            rounds += [("then", "float16", "plain"), ("then", "every_bit", "plain")]
        for word, form, wiring in rounds:
            chains = (chain(word + form, form, [first, step], wiring) for step in FAMILIES[after])
            case(f"{first.lower()}_{word}_{after}", form, *chains)

# Three steps: what follows a layer, what stands around it, and moves around arithmetic.
LINEAR, VIEWS = ["ADD", "SUB", "MUL"], ["RESHAPE", "TRANSPOSE"]
for layer in "CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV_2D", "FULLY_CONNECTED", "BATCH_MATMUL":
    for name, places in {
        "two_followers": ([layer], LINEAR, ["ADD", "MUL", "RELU", "RELU6"]),
        "view_then_follower": ([layer], VIEWS, [*LINEAR, "RELU"]),
        "between_neighbors": (["PAD", "MUL", *VIEWS], [layer], ["ADD", *VIEWS]),
    }.items():
        chains = (chain(name, "float32", steps) for steps in itertools.product(*places))
        case(f"{layer.lower()}_{name}", "float32", *chains)
