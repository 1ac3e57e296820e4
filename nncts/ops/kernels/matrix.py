"""Matrix products."""

import math
import re

import numpy as np

from nncts.errors import InvalidModel
from nncts.graph.info import Dialect
from nncts.graph.model import Array, Operand
from nncts.graph.quantization import round_half_away
from nncts.graph.types import F32, I32, Q8, Q8_SIGNED, Q8_SYMM
from nncts.ops.declaration import (
    ACTIVATION,
    BIAS,
    BOOL,
    FLOATS,
    QUANT8,
    Arg,
    Op,
    gives,
    scalar,
    takes,
)
from nncts.ops.hints import Call
from nncts.ops.products import factors, finish_sums
from nncts.ops.rules import BiasOf
from nncts.ops.tensor import Tensor, limit_size, require

_TERM = r"[a-zA-Z]*(?:\.\.\.[a-zA-Z]*)?"
_EQUATION = re.compile(f"({_TERM}(?:,{_TERM})?)->({_TERM})")


def fully_connected(
    input: Tensor, weights: Tensor, bias: Tensor, activation: int, out: Operand
) -> Array:
    units, depth = weights.shape
    if input.data.size % depth:
        raise InvalidModel(
            f'"input" has {input.data.size} values, which do not make rows of {depth} for "weights"'
        )
    rows = factors(input).reshape(-1, depth)
    limit_size((len(rows), units))
    if weights.type is Q8_SYMM:
        require(input.type is F32, "weights", f"can be {Q8_SYMM} only for a {F32} input")
        rows = _on_int8_grid(rows) * weights.scale
    return finish_sums(rows @ factors(weights).T, input, weights, bias, activation, out)


def _on_int8_grid(rows: Array) -> Array:
    """Each row rounded to 127 steps either side of 0, as a hybrid layer quantizes its input."""
    peaks = np.abs(rows).max(axis=1, keepdims=True).astype(np.float32)
    per_unit = 127 / np.where(peaks, peaks, 1)
    rounded: Array = round_half_away(rows.astype(np.float32) * per_unit).astype(np.float64)
    rounded *= peaks / 127
    return rounded


def batch_matmul(a: Tensor, b: Tensor, transpose_a: bool, transpose_b: bool, out: Operand) -> Array:
    dtype = np.int32 if a.type is I32 else np.float64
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
    return sums if a.type is I32 else finish_sums(sums, a, b, None, 0, out)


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


def _hint_fully_connected(call: Call) -> None:
    shape = call.shape("input")
    call.terms = math.prod(shape[-call.integer("flattened", 1, len(shape) - 1) :])
    call.set_size("D", call.terms)


def _hint_matmul(call: Call) -> None:
    shape = call.shape("a")
    call.terms = shape[-2 if call.number("transpose_a") else -1]
    factor = (call.terms, call.size("columns"))
    call.set_shape("b", (*shape[:-2], *(factor[::-1] if call.number("transpose_b") else factor)))


_RESULT = gives(Arg("output"))
_TRANSPOSES = [scalar(name, BOOL, default=False) for name in ("transpose_a", "transpose_b")]

OPERATIONS = (
    Op(
        "FULLY_CONNECTED",
        9,
        (*FLOATS, *QUANT8),
        takes(
            Arg("input", rank=(2, 4)),
            Arg("weights", shape="O D", nonzero_from=0, also=(Q8_SYMM,)),
            Arg("bias", BIAS, "O", quantization=BiasOf("input", "weights")),
            ACTIVATION,
        ),
        _RESULT,
        fully_connected,
        hint=_hint_fully_connected,
    ),
    Op(
        "BATCH_MATMUL",
        102,
        (*FLOATS, Q8_SIGNED, I32),
        takes(
            Arg("a", rank=(2, 4), nonzero_from=0),
            Arg("b", rank=(2, 4), nonzero_from=0, batched_as="a"),
            *_TRANSPOSES,
        ),
        _RESULT,
        batch_matmul,
        hint=_hint_matmul,
    ),
    Op(
        "BATCH_MATMUL_EX",
        50035,
        (F32,),
        takes(*[Arg(name, rank=(2, 5), nonzero_from=0) for name in "ab"], *_TRANSPOSES),
        _RESULT,
        batch_matmul,
        same_as="BATCH_MATMUL",
        hint=_hint_matmul,
        dialect=Dialect.ONE,
    ),
    Op(
        "EINSUM_EX",
        50037,
        (F32,),
        takes(Arg("inputs", repeated=True), Arg("equation", (Q8,), "_")),
        _RESULT,
        einsum,
        not_fuzzed="its equation is text",
        dialect=Dialect.ONE,
    ),
)
