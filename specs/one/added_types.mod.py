"""Operand types that ONE adds to standard operations. Expected values are NumPy's, in float64."""

# nncts: beyond-standard

import numpy as np

F32, B8, I32, Q8 = "TENSOR_FLOAT32", "TENSOR_BOOL8", "TENSOR_INT32", "TENSOR_QUANT8_ASYMM"


def probe(name, operation, x, arguments, expected, source_type=(F32,), output_type=(F32,)):
    """A type is its name, then any scale and zero point."""
    source = Input("input", (source_type[0], list(x.shape), *source_type[1:]))
    output = Output("output", (output_type[0], list(expected.shape), *output_type[1:]))
    Model(operation.lower()).Operation(operation, source, *arguments).To(output)
    Example({source: x.ravel().tolist(), output: expected.ravel().tolist()}, name=name)


x = (np.arange(30) * 7 % 31 - 12).reshape(2, 3, 5) / 4

probe("scalar_axis", "MEAN", x, [1, 0], x.mean(1))
for operation, definition in (
    ("REDUCE_MAX", np.max),
    ("REDUCE_MIN", np.min),
    ("REDUCE_PROD", np.prod),
    ("REDUCE_SUM", np.sum),
):
    probe("scalar_axis", operation, x, [1, False], definition(x, 1))
probe("scalar_axis", "REDUCE_ALL", x > -2, [1, False], (x > -2).all(1), [B8], [B8])
probe("scalar_axis", "REDUCE_ANY", x > 3, [1, False], (x > 3).any(1), [B8], [B8])

# Float32 cannot tell these apart.
large = (x * 4).astype(int) + 2**30
probe("int32", "REDUCE_MAX", large, [[1], False], large.max(1), [I32], [I32])
probe("int32", "REDUCE_MIN", large, [[1], False], large.min(1), [I32], [I32])

probe("tensor_axis", "ARGMAX", x, [[1]], x.argmax(1), output_type=[I32])
probe("tensor_axis", "ARGMIN", x, [[-1]], x.argmin(-1), output_type=[I32])
probe("tensor_axis", "EXPAND_DIMS", x, [[-2]], x[:, :, None])
probe("bool8", "RESHAPE", x > 0, [[5, -1]], (x > 0).reshape(5, 6), [B8], [B8])

logarithm = x - np.log(np.exp(x).sum(-1, keepdims=True))
stored, expected = (x * 16 + 100).astype(int), np.round(logarithm * 16 + 255).astype(int)
probe("quant8", "LOG_SOFTMAX", stored, [1.0, -1], expected, (Q8, 1 / 16, 100), (Q8, 1 / 16, 255))

# A hybrid kernel scales each input row so that its largest magnitude is 127. These rows lose
# nothing by it, so a driver may as well compute in float.
x = (np.arange(57) * 37 % 211 - 105).reshape(3, 19)
x[:, 4] = [127, -127, 127]
x = x * np.array([[1 / 64], [1 / 8], [1 / 128]])
steps, offsets = (np.arange(95) * 53 % 255 - 127).reshape(5, 19), [0.5, -2.0, 3.25, 0.0, -7.0]
weights = Parameter("weights", ("TENSOR_QUANT8_SYMM", [5, 19], 1 / 32), steps.ravel().tolist())
expected = x @ steps.T / 32 + offsets
probe("hybrid", "FULLY_CONNECTED", x, [weights, offsets, 0], expected)
probe("hybrid_relu", "FULLY_CONNECTED", x, [weights, offsets, 1], expected.clip(0))

whole = Input("input", (F32, [2, 4]))
left, right = Output("left", (F32, [2, 2])), Output("right", (F32, [2, 2]))
Model("split").Operation("SPLIT", whole, [1], 2).To(left, right)
Example(
    {whole: [1, 2, 3, 4, 5, 6, 7, 8], left: [1, 2, 5, 6], right: [3, 4, 7, 8]}, name="tensor_axis"
)
