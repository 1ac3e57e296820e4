"""Comparisons, boolean operations, and choosing by a condition."""

from functools import partial
from typing import Any

import numpy as np

from nncts.graph.model import Array, Operand
from nncts.graph.quantization import requantize
from nncts.graph.types import B8, Q8, Q16_SYMM
from nncts.ops.declaration import (
    MOVABLE,
    NUMBERS,
    OUTPUT,
    WIDER_NUMBERS,
    Arg,
    Op,
    Rounding,
    Types,
    broadcasting,
    gives,
    ranked,
    takes,
    with_rounding,
)
from nncts.ops.fuzzing import logic as hints
from nncts.ops.rules import Fixed
from nncts.ops.tensor import Tensor

_TRUE_BYTE = np.uint8(255)


def relate(relation: np.ufunc, a: Tensor, b: Tensor, out: Operand) -> Array:
    holds: Array = relation(a.real, b.real)
    return holds * _TRUE_BYTE if out.type is Q8 else holds


def logical_not(input: Tensor) -> Array:
    return ~input.data


def select(condition: Tensor, a: Tensor, b: Tensor, out: Operand) -> Array:
    if_true, if_false = (requantize(x.data, x.operand, out) for x in (a, b))
    return np.where(condition.data, if_true, if_false)


def _relation(name: str, code: int, relation: np.ufunc, types: Types, **more: Any) -> Op:
    forms, truth = takes(*broadcasting("a", "b")), gives(Arg("output", (B8,)))
    kernel = partial(relate, relation)
    return Op(name, code, types, forms, truth, kernel, hint=hints.relation, **more)


def _comparison(name: str, code: int, relation: np.ufunc) -> Op:
    wider = (*WIDER_NUMBERS, Q16_SYMM)
    return _relation(name, code, relation, (*NUMBERS, B8), family="comparisons", wider=wider)


_EQUAL = _comparison("EQUAL", 48, np.equal)
_SELECT = Op(
    "SELECT",
    84,
    NUMBERS,
    takes(
        ranked("condition", (1, None), types=(B8,)),
        Arg("a", shaped_as="condition"),
        Arg("b", shaped_as="condition"),
    ),
    OUTPUT,
    select,
    typed_by="a",
    wider=MOVABLE,
)

_DECLARED = (
    _EQUAL,
    _comparison("NOT_EQUAL", 68, np.not_equal),
    _comparison("GREATER", 53, np.greater),
    _comparison("GREATER_EQUAL", 54, np.greater_equal),
    _comparison("LESS", 58, np.less),
    _comparison("LESS_EQUAL", 59, np.less_equal),
    _relation("LOGICAL_AND", 61, np.logical_and, (B8,), family="logical operations"),
    _relation("LOGICAL_OR", 63, np.logical_or, (B8,), family="logical operations"),
    Op(
        "LOGICAL_NOT",
        62,
        (B8,),
        takes(ranked("input", (1, None))),
        OUTPUT,
        logical_not,
        family="logical operations",
    ),
    _SELECT,
    # It is older than the boolean type, so its truth values are also bytes.
    _EQUAL.alias(
        "EQUAL_EX", 50011, outputs=gives(Arg("output", (Q8, B8), quantization=Fixed({Q8: (1, 0)})))
    ),
    _SELECT.alias(
        "SELECT_V2_EX",
        50030,
        forms=takes(
            Arg("condition", (B8,), broadcasts=True), *broadcasting("a", "b", rank=(0, None))
        ),
    ),
)
OPERATIONS = with_rounding(_DECLARED, Rounding.NONE)
