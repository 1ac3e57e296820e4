"""Long sums, and small differences of large values. Expected values are float64 or int64.

The terms are short binary fractions of one sign. Float32 holds every partial sum exactly, in any
order, but a half-precision accumulator stops growing, and a 16-bit integer one overflows.
"""

import numpy as np

F32, Q8 = "TENSOR_FLOAT32", "TENSOR_QUANT8_ASYMM"


def terms(*shape, top=16, phase=0):
    """From 1 to `top`, with no short period."""
    places = np.arange(np.prod(shape)) + phase
    return (places * (places // 7 + 3) % 251 % top + 1).reshape(shape)


def probe(name, operation, x, arguments, expected, given=(F32,), result=None):
    result = result or given
    source = Input("input", (given[0], list(x.shape), *given[1:]))
    output = Output("output", (result[0], list(expected.shape), *result[1:]))
    Model(operation.lower()).Operation(operation, source, *arguments).To(output)
    Example({source: x, output: expected}, name=name).DisableLifeTimeVariation()


def constant(array, kind=F32, *quantization):
    return Parameter("constant", (kind, list(array.shape), *quantization), array)


x = terms(2, 4099) / 16
probe("last_axis", "REDUCE_SUM", x, [[1], False], x.sum(1))
probe("first_axis", "REDUCE_SUM", x.T, [[0], False], x.sum(1))
image = terms(1, 64, 64, 3) / 16
probe("image", "MEAN", image, [[1, 2], 0], image.mean((1, 2)))
probe("last_axis", "MEAN", x[:, :4096], [[1], 0], x[:, :4096].mean(1))
window = [2, 1, 1, 64, 64, 0]
probe("image", "AVERAGE_POOL_2D", image, window, image.mean((1, 2), keepdims=True))
probe("image", "L2_POOL_2D", image, window, np.sqrt((image**2).mean((1, 2), keepdims=True)))
probe("row", "L2_NORMALIZATION", x, [], x / np.sqrt((x * x).sum(1, keepdims=True)))
# Each power is exactly 1 or vanishes, so the sum is a count, above the 2,048 that float16 reaches.
logits = np.where(np.arange(4099)[None] % 4 == 1, -200.0, 0)
probe("row", "LOG_SOFTMAX", logits, [1.0, 1], logits - np.log((logits == 0).sum()))
probe("row", "SOFTMAX", logits, [1.0], (logits == 0) / (logits == 0).sum())

w, bias = terms(3, 4099, top=4, phase=5) / 4, np.array([0.5, -3, 2])
probe("row", "FULLY_CONNECTED", x, [constant(w), constant(bias), 0], x @ w.T + bias)
probe("row", "BATCH_MATMUL", x, [constant(w.T), False, False], x @ w.T)
arguments = [constant(w[:, None, None]), constant(bias), 2, 1, 1, 0]
probe("channels", "CONV_2D", x[None, None], arguments, (x @ w.T + bias)[None, None])
patch, w = image[:, :31, :31], terms(1, 31, 31, 3, top=4, phase=5) / 4
expected = (patch * w).sum((1, 2), keepdims=True) + bias
probe("window", "DEPTHWISE_CONV_2D", patch, [constant(w), constant(bias), 2, 1, 1, 1, 0], expected)

# Bytes near the top of their range: the sums need 20 bits, and the products 28.
high = 256 - terms(1, 64, 65, 3, top=40) * [1, 2, 3]
means, kind = np.round(high.mean((1, 2), keepdims=True)).astype(int), (Q8, 0.5, 3)
probe("quant8", "MEAN", high, [[1, 2], 1], means, kind)
probe("quant8", "AVERAGE_POOL_2D", high, [2, 1, 1, 65, 64, 0], means, kind)
row, w = high.reshape(3, -1), 256 - terms(2, 4160, top=100, phase=9) * [[1], [2]]
arguments = [constant(w, Q8, 0.25, 2), constant(np.array([9, -9]), "TENSOR_INT32", 0.125), 0]
expected = np.round(((row - 3) @ (w - 2).T + [9, -9]) / 2**20).astype(int) + 7
probe("quant8", "FULLY_CONNECTED", row, arguments, expected, kind, (Q8, 2.0**17, 7))

# The mean of the squares less the square of the mean cancels to nothing here. A small gamma leaves
# room for drivers that fold the mean into a shift.
for offset in 256, -2048:
    x = terms(1, 4, 8, 3) / 4 + offset
    normal = (x - x.mean((1, 2), keepdims=True)) / np.sqrt(x.var((1, 2), keepdims=True) + 1e-5)
    name, gamma = f"offset_{abs(offset)}", 8 / abs(offset)
    probe(name, "INSTANCE_NORMALIZATION", x, [gamma, 0.0, 1e-5, False], normal * gamma)
    shifted = x - x.max(3, keepdims=True)
    logs = shifted - np.log(np.exp(shifted).sum(3, keepdims=True))
    probe(name, "SOFTMAX", x, [1.0], np.exp(logs))
    probe(name, "LOG_SOFTMAX", x, [1.0, 3], logs)
    probe(name, "MEAN", x, [[1, 2], 0], x.mean((1, 2)))

# The same variance, spelled out in two passes, which a fused normalization must not merge.
x = terms(2, 32) / 4 + 1024
data, column = (F32, [2, 32]), (F32, [2, 1])
source, output = Input("input", data), Output("output", data)
middle, variance, padded, spread = (Internal("statistic", column) for _ in range(4))
centered, squares, normal = (Internal("step", data) for _ in range(3))
model = Model("layer_norm").Operation("MEAN", source, [1], 1).To(middle)
model.Operation("SUB", source, middle, 0).To(centered)
model.Operation("POW", centered, constant(np.array([2.0]))).To(squares)
model.Operation("MEAN", squares, [1], 1).To(variance)
model.Operation("ADD", variance, constant(np.array([1e-5])), 0).To(padded)
model.Operation("SQRT", padded).To(spread).Operation("DIV", centered, spread, 0).To(normal)
model.Operation("MUL", normal, constant(np.full(32, 2.0**-7)), 0).To(output)
expected = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5) / 2**7
Example({source: x, output: expected}, name="offset_1024")

# Float16 holds each of these results, but not the sum or the product on the way to it.
F16 = ("TENSOR_FLOAT16",)
image = terms(1, 64, 64, 3) / 16
probe("image_float16", "MEAN", image, [[1, 2], 0], image.mean((1, 2)), F16)
logits = np.full((1, 4099), -8.0)
logits[0, 0] = 0
powers = np.exp(logits)
probe("row_float16", "SOFTMAX", logits, [Float16Scalar("beta", 1)], powers / powers.sum(), F16)
large = np.array([12288.0, 40960, 65504, -40960, 4])
probe("large_float16", "HARD_SWISH", large, [], np.maximum(large, 0), F16)
