"""Arithmetic, activations, logic and changes of type."""

from functools import partial
from typing import Any

from nncts.convert.onnx.builder import Builder
from nncts.convert.onnx.entry import Entry, direct
from nncts.convert.onnx.numbers import activate, real
from nncts.convert.onnx.value import Value
from nncts.graph.model import Operand


def divide(g: Builder, a: Value, b: Value, **_: Any) -> Value:
    quotient = g.op("Div", a, b)
    if a.dtype != "int32":
        return quotient
    # ONNX drops the fraction, where NNAPI rounds down.
    g.note("DIV decomposed")
    exact = g.op("Equal", g.op("Mul", quotient, b), a, dtype="bool")
    negative = g.op("Xor", *[g.op("Less", value, 0, dtype="bool") for value in (a, b)])
    rounded_up = g.op("And", g.op("Not", exact), negative)
    return g.op("Sub", quotient, g.cast(rounded_up, "int32"))


def prelu(g: Builder, input: Value, alpha: Value, **_: Any) -> Value:
    x, slope = real(g, input), real(g, alpha)
    if _broadcasts_to(alpha, input):
        return g.op("PRelu", x, slope)
    g.note("PRELU decomposed")
    return g.where(g.op("Less", x, 0, dtype="bool"), g.op("Mul", x, slope), x)


def _broadcasts_to(value: Value, target: Value) -> bool:
    if value.shape is None or target.shape is None or value.rank > target.rank:
        return False
    pairs = zip(reversed(value.shape), reversed(target.shape), strict=False)
    return all(size is not None and size in (1, wanted) for size, wanted in pairs)


def squared_difference(g: Builder, a: Value, b: Value, **_: Any) -> Value:
    difference = g.op("Sub", a, b)
    return g.op("Mul", difference, difference)


def reciprocal_root(g: Builder, input: Value, **_: Any) -> Value:
    return g.op("Reciprocal", g.op("Sqrt", real(g, input)))


def clamp(activation: int, g: Builder, input: Value, **_: Any) -> Value:
    return activate(g, real(g, input), activation)


def elu(g: Builder, input: Value, alpha: float, **_: Any) -> Value:
    return g.op("Elu", input, alpha=alpha)


def cast(g: Builder, input: Value, outputs: list[Operand]) -> Value:
    dtype = outputs[0].type.dtype
    if dtype == "uint8" and input.dtype != dtype:
        # ONNX leaves open what becomes of a value that does not fit; NNAPI saturates.
        g.note("CAST decomposed")
        input = g.op("Clip", input, 0, 255)
    return g.cast(input, dtype)


def quantize(g: Builder, input: Value, **_: Any) -> Value:
    """Every float result for a quantized output gets its QuantizeLinear."""
    return input


def dequantize(g: Builder, input: Value, outputs: list[Operand]) -> Value:
    return real(g, input, outputs[0].type.dtype)


def relate(kind: str, g: Builder, a: Value, b: Value, outputs: list[Operand]) -> Value:
    if a.dtype == "bool" and kind != "Equal":
        g.note("booleans ordered as int32")
        a, b = g.cast(a, "int32"), g.cast(b, "int32")
    truth = g.op(kind, real(g, a), real(g, b), dtype="bool")
    dtype = outputs[0].type.dtype
    return truth if dtype == "bool" else g.cast(truth, dtype)


def not_equal(g: Builder, **arguments: Any) -> Value:
    return g.op("Not", relate("Equal", g, **arguments))


def select(g: Builder, condition: Value, a: Value, b: Value, **_: Any) -> Value:
    return g.where(condition, real(g, a), real(g, b))


ENTRIES = {
    "ADD": direct("Add", "a", "b"),
    "SUB": direct("Sub", "a", "b"),
    "MUL": direct("Mul", "a", "b"),
    "DIV": Entry(divide),
    "POW": direct("Pow", "a", "b"),
    "MAXIMUM": direct("Max", "a", "b"),
    "MINIMUM": direct("Min", "a", "b"),
    "PRELU": Entry(prelu),
    "SQUARED_DIFFERENCE_EX": Entry(squared_difference, decomposed=True),
    "ABS": direct("Abs", "input"),
    "EXP": direct("Exp", "input"),
    "FLOOR": direct("Floor", "input"),
    "LOG": direct("Log", "input"),
    "NEG": direct("Neg", "input"),
    "RSQRT": Entry(reciprocal_root, decomposed=True),
    "SIN": direct("Sin", "input"),
    "SQRT": direct("Sqrt", "input"),
    "COS_EX": direct("Cos", "input"),
    "ROUND_EX": direct("Round", "input"),
    "RELU": Entry(partial(clamp, 1)),
    "RELU1": Entry(partial(clamp, 2)),
    "RELU6": Entry(partial(clamp, 3)),
    "LOGISTIC": direct("Sigmoid", "input"),
    "TANH": direct("Tanh", "input"),
    "ELU": Entry(elu),
    "HARD_SWISH": direct("HardSwish", "input"),
    "CAST": Entry(cast),
    "QUANTIZE": Entry(quantize),
    "DEQUANTIZE": Entry(dequantize),
    "EQUAL": Entry(partial(relate, "Equal")),
    "NOT_EQUAL": Entry(not_equal, decomposed=True),
    "GREATER": Entry(partial(relate, "Greater")),
    "GREATER_EQUAL": Entry(partial(relate, "GreaterOrEqual")),
    "LESS": Entry(partial(relate, "Less")),
    "LESS_EQUAL": Entry(partial(relate, "LessOrEqual")),
    "LOGICAL_AND": direct("And", "a", "b"),
    "LOGICAL_OR": direct("Or", "a", "b"),
    "LOGICAL_NOT": direct("Not", "input"),
    "SELECT": Entry(select),
}
