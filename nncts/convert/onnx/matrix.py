"""Matrix products."""

from typing import Any

from nncts.convert.onnx.builder import Builder
from nncts.convert.onnx.entry import Entry
from nncts.convert.onnx.numbers import real, real_bias
from nncts.convert.onnx.value import Value
from nncts.errors import Unsupported


def fully_connected(g: Builder, input: Value, weights: Value, bias: Value, **_: Any) -> Value:
    if weights.is_quantized and not input.is_quantized:
        raise Unsupported("quantizes its input as it runs")
    depth = weights.size(1)
    rows = input
    if input.shape is None or input.shape[1:] != (depth,):
        g.note("input flattened")
        rows = g.reshape(input, [-1, depth])
        rows.operand = input.operand
    offsets = real_bias(g, bias, input, weights)
    return g.op("Gemm", real(g, rows), real(g, weights), offsets, transB=1)


def _factor(g: Builder, value: Value, transposed: bool) -> Value:
    if transposed:
        g.note("factor transposed")
        value = g.move_last_axis(value, value.rank - 2)
    return real(g, value)


def batch_matmul(
    g: Builder, a: Value, b: Value, transpose_a: bool, transpose_b: bool, **_: Any
) -> Value:
    return g.op("MatMul", _factor(g, a, transpose_a), _factor(g, b, transpose_b))


def einsum(g: Builder, inputs: list[Value], equation: Value, **_: Any) -> Value:
    return g.op("Einsum", *inputs, equation=bytes(equation.parameters).decode("latin-1"))


ENTRIES = {
    "FULLY_CONNECTED": Entry(fully_connected),
    "BATCH_MATMUL": Entry(batch_matmul),
    "EINSUM_EX": Entry(einsum),
}
