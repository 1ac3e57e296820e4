"""Functions of one value that also take quantized types. Expected values are float64 formulas."""

import numpy as np

MIDDLES = {"TENSOR_QUANT8_ASYMM": 128, "TENSOR_QUANT8_ASYMM_SIGNED": 0}
SAME = None
# Each operation's formula, and its output's scale and zero point (from the type's middle).
DEFINITIONS = {
    "RELU": (lambda x: np.maximum(x, 0), SAME),
    "RELU1": (lambda x: np.clip(x, -1, 1), SAME),
    "RELU6": (lambda x: np.clip(x, 0, 6), SAME),
    "LOGISTIC": (lambda x: 1 / (1 + np.exp(-x)), (1 / 256, -128)),
    "TANH": (np.tanh, (1 / 128, 0)),
    "HARD_SWISH": (lambda x: x * np.clip(x + 3, 0, 6) / 6, (0.035, -100)),
    "RSQRT": (lambda x: x**-0.5, (0.01, -120)),
}


def probe(name, operation, steps, scale, zero_point):
    """`steps` are the stored values of the signed type."""
    definition, quantization = DEFINITIONS[operation]
    output_scale, output_zero = quantization or (scale, zero_point)
    x = (steps - zero_point) * scale
    source = Input("input", ("TENSOR_FLOAT32", list(x.shape)))
    output = Output("output", ("TENSOR_FLOAT32", list(x.shape)))
    Model(operation.lower()).Operation(operation, source).To(output)
    types = ["relaxed", "float16"]
    for kind, middle in MIDDLES.items():
        changes = {source: (kind, scale, middle + zero_point)}
        changes[output] = (kind, output_scale, middle + output_zero)
        types.append(DataTypeConverter().Identify(changes))
    values = {source: x.ravel().tolist(), output: definition(x).ravel().tolist()}
    Example(values, name=name).AddVariations(*types)


every_byte = np.arange(259) * 101 % 256 - 128

for operation in "RELU", "RELU1", "RELU6", "LOGISTIC", "TANH", "HARD_SWISH":
    probe("every_byte", operation, every_byte, 1 / 16, -19)
    # Neither 1 nor 6 is a whole number of these steps.
    probe("uneven_scale_rank_4", operation, every_byte[:90].reshape(2, 3, 5, 3), 7 / 64, 37)

# The type cannot store the upper bound.
for operation in "RELU1", "RELU6":
    probe("bound_past_the_range", operation, every_byte[:67], 1 / 128, 37)

# exp() of these overflows.
for operation in "LOGISTIC", "TANH":
    probe("huge_inputs", operation, np.array([-128, -50, -3, -1, 0, 1, 2, 50, 127]), 2.0, 0)

probe("every_byte", "RSQRT", every_byte[every_byte > -120], 1 / 16, -120)
probe("coarse_steps", "RSQRT", np.arange(12, 47).reshape(5, 7), 0.5, 11)
