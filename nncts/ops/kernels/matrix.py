"""Matrix products."""

import re
from collections.abc import Callable
from enum import IntEnum
from functools import partial

import numpy as np

from nncts.errors import InvalidModel
from nncts.graph.info import Dialect
from nncts.graph.model import Array, Operand
from nncts.graph.quantization import round_half_away, scales
from nncts.graph.types import (
    BF16,
    F32,
    I32,
    I64,
    Q4_PER_BLOCK,
    Q8,
    Q8_PER_BLOCK,
    Q8_PER_CHANNEL,
    Q8_SIGNED,
    Q8_SYMM,
    Q16_SYMM,
    Kind,
)
from nncts.ops.declaration import (
    ACTIVATION,
    BOOL,
    FLOATS,
    INT,
    OUTPUT,
    QUANT8,
    Arg,
    Freedom,
    Op,
    Rounding,
    TypeRule,
    option,
    ranked,
    scalar,
    takes,
    with_rounding,
)
from nncts.ops.fuzzing import matrix as hints
from nncts.ops.levels import Since, product_scale_reaches
from nncts.ops.products import INT8_WEIGHTS, bias_of, factors, finish_sums
from nncts.ops.rules import OneOf
from nncts.ops.tensor import Tensor, limit_size, require

_TERM = r"[a-zA-Z]*(?:\.\.\.[a-zA-Z]*)?"
_EQUATION = re.compile(f"({_TERM}(?:,{_TERM})?)->({_TERM})")


class InputQuantization(IntEnum):
    """How a FULLY_CONNECTED with quantized weights rounds a float input."""

    NONE, SYMMETRIC, ASYMMETRIC, TENSOR = range(4)


def fully_connected(
    input: Tensor,
    weights: Tensor,
    bias: Tensor,
    activation: int,
    out: Operand,
    input_quantization: int | None = None,
) -> Array:
    units, depth = weights.shape
    if input.data.size % depth:
        raise InvalidModel(
            f'"input" has {input.data.size} values, which do not make rows of {depth} for "weights"'
        )
    rows = factors(input).reshape(-1, depth)
    limit_size((len(rows), units))
    if not (input.type.is_float and weights.type.is_quantized):
        require(
            not input_quantization,
            "input_quantization",
            "needs a float input and quantized weights",
        )
        fits = weights.type is not Q8_SYMM or input.type is Q16_SYMM
        require(fits, "weights", f"can be {Q8_SYMM} only for a float or {Q16_SYMM} input")
        return finish_sums(rows @ factors(weights).T, input, weights, bias, activation, out)
    if input_quantization is None:
        is_hybrid = weights.type is Q8_SYMM
        input_quantization = InputQuantization.SYMMETRIC if is_hybrid else InputQuantization.NONE
    if input_quantization and rows.size:
        rows = _ROUNDINGS[input_quantization](rows.astype(np.float32))
    real_weights = factors(weights) * scales(weights.operand, 2)
    return finish_sums(rows @ real_weights.T, input, weights, bias, activation, out)


def _symmetric_rows(rows: Array) -> Array:
    """Each row rounded to 127 steps either side of 0, as TFLite's hybrid layers do."""
    peaks = np.abs(rows).max(axis=1, keepdims=True)
    steps = round_half_away(rows * (127 / np.where(peaks, peaks, 1)))
    return np.asarray(steps.astype(np.float64) * (peaks / 127))


def _on_byte_grid(rows: Array, axis: int | None, rounded: Callable[[Array], Array]) -> Array:
    """Rounded to 256 values that span the input's range and have 0 among them."""
    low, high = rows.min(axis, keepdims=True, initial=0), rows.max(axis, keepdims=True, initial=0)
    scale = np.where(high > low, (high - low) / np.float32(255), 1)
    zero_point = rounded(-low / scale)
    steps = np.clip(rounded(rows / scale) + zero_point, 0, 255) - zero_point
    return np.asarray(steps.astype(np.float64) * scale)


_ROUNDINGS: dict[int, Callable[[Array], Array]] = {
    InputQuantization.SYMMETRIC: _symmetric_rows,
    # As TFLite's `asymmetric_quantize_inputs`, and as ONNX's DynamicQuantizeLinear.
    InputQuantization.ASYMMETRIC: partial(_on_byte_grid, axis=1, rounded=round_half_away),
    InputQuantization.TENSOR: partial(_on_byte_grid, axis=None, rounded=np.rint),
}


def batch_matmul(a: Tensor, b: Tensor, transpose_a: bool, transpose_b: bool, out: Operand) -> Array:
    plain = a.type.kind is Kind.INTEGER
    dtype = np.int64 if plain else np.float64
    left, right = factors(a, dtype), factors(b, dtype)
    left = left.swapaxes(-1, -2) if transpose_a else left
    right = right.swapaxes(-1, -2) if transpose_b else right
    batches = list(zip(a.shape[-3::-1], b.shape[-3::-1], strict=False))
    if left.shape[-1] != right.shape[-2] or any(m != n and 1 not in (m, n) for m, n in batches):
        raise InvalidModel(
            f'"b" is {list(right.shape)} as a factor, which cannot multiply {list(left.shape)}'
        )
    batch_shape = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    limit_size((*batch_shape, left.shape[-2], right.shape[-1]))
    sums: Array = left @ right
    return sums if plain else finish_sums(sums, a, b, None, 0, out)


def einsum(inputs: list[Tensor], equation: Tensor) -> Array:
    text = equation.data.tobytes().decode("latin-1").replace(" ", "")
    match = _EQUATION.fullmatch(text)
    if not match or match[1].count(",") + 1 != len(inputs):
        raise InvalidModel(
            f'"equation" is {text!a}, but must be like "ik,kj->ij", '
            "with a term for each of one or two inputs"
        )
    sizes: dict[str | int, int] = {}
    for term, tensor in zip(match[1].split(","), inputs, strict=True):
        labels = _labels(term, tensor.data.ndim)
        if len(labels) != tensor.data.ndim:
            raise InvalidModel(f'"equation" has the term "{term}" for shape {list(tensor.shape)}')
        for label, size in zip(labels, tensor.shape, strict=True):
            sizes[label] = max(size, sizes.get(label, 0))
    kept = [size for label, size in sizes.items() if isinstance(label, int) or label in match[2]]
    limit_size(kept)
    try:
        result: Array = np.einsum(text, *map(factors, inputs), optimize=True)
    except ValueError:
        shapes = " and ".join(str(list(tensor.shape)) for tensor in inputs)
        raise InvalidModel(f'"equation" is {text!a}, which does not fit {shapes}') from None
    return result


def _labels(term: str, rank: int) -> list[str | int]:
    """A letter for each axis or, under an ellipsis, its place from that one's end."""
    if "..." not in term:
        return list(term)
    head, _, tail = term.partition("...")
    return [*head, *range(len(head) + len(tail) - rank, 0), *tail]


_WIDER_WEIGHTS: TypeRule = {
    **dict.fromkeys((*FLOATS, BF16), (*INT8_WEIGHTS, Q4_PER_BLOCK, Q8_PER_BLOCK)),
    **dict.fromkeys(QUANT8, (Q8_PER_CHANNEL,)),
    Q16_SYMM: INT8_WEIGHTS,
}
_INPUT_QUANTIZATIONS = OneOf({each.value: each.name.lower() for each in InputQuantization})
_TRANSPOSES = [scalar(name, BOOL, default=False) for name in ("transpose_a", "transpose_b")]

_DECLARED = (
    Op(
        "FULLY_CONNECTED",
        9,
        (*FLOATS, *QUANT8),
        takes(
            ranked("input", (2, 4), 1),
            Arg(
                "weights",
                shape="O D",
                nonzero_from=0,
                also=(Q8_SYMM,),
                wider=_WIDER_WEIGHTS,
                channel_axis=0,
                block_axis=1,
            ),
            bias_of("weights"),
            ACTIVATION,
            options=[option("input_quantization", INT, None, _INPUT_QUANTIZATIONS)],
        ),
        OUTPUT,
        fully_connected,
        hint=hints.fully_connected,
        level=1,
        later=[Since(3, product_scale_reaches("output", "weights"))],
        wider=(BF16, Q16_SYMM),
    ),
    Op(
        "BATCH_MATMUL",
        102,
        (*FLOATS, Q8_SIGNED, I32),
        takes(
            ranked("a", (2, 4), 2, nonzero_from=0),
            ranked(
                "b",
                (2, 4),
                2,
                wider={Q16_SYMM: (Q8_SYMM, Q8_SIGNED)},
                nonzero_from=0,
                batched_as="a",
            ),
            *_TRANSPOSES,
        ),
        OUTPUT,
        batch_matmul,
        hint=hints.matmul,
        level=6,
        wider=(BF16, Q8, Q16_SYMM, I64),
    ),
    Op(
        "BATCH_MATMUL_EX",
        50035,
        (F32,),
        takes(*[Arg(name, rank=(2, 5), nonzero_from=0) for name in "ab"], *_TRANSPOSES),
        OUTPUT,
        batch_matmul,
        same_as="BATCH_MATMUL",
        hint=hints.matmul,
        dialect=Dialect.ONE,
    ),
    Op(
        "EINSUM_EX",
        50037,
        (F32,),
        takes(Arg("inputs", repeated=True), Arg("equation", (Q8,), "_", freedom=Freedom.FIXED)),
        OUTPUT,
        einsum,
        not_fuzzed="its equation is text",
        dialect=Dialect.ONE,
    ),
)
OPERATIONS = with_rounding(_DECLARED, Rounding.PRODUCTS)
