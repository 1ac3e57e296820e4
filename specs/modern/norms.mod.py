"""LAYER_NORM, RMS_NORM and GROUP_NORM. Expected values are the formulas in float64."""

# nncts: beyond-standard

import numpy as np

NARROW = "relaxed", "float16", "bfloat16"


def wave(shape, limit, step=2**-4, phase=0):
    """Uneven multiples of `step`, within `limit` of zero."""
    angles = np.arange(np.prod(shape, dtype=int)) ** 1.3 + phase
    return np.round(np.sin(angles) * limit / step).reshape(shape) * step


def probe(name, operation, x, expected, options, **weights):
    source = Input("input", ("TENSOR_FLOAT32", x.shape))
    output = Output("output", ("TENSOR_FLOAT32", x.shape))
    constants = [Parameter(key, ("TENSOR_FLOAT32", w.shape), w) for key, w in weights.items()]
    Model(operation.lower()).Operation(operation, source, *constants, **options).To(output)
    return Example({source: x, output: expected}, name=name)


def layer_norm(name, x, weights_shape=None, biased=True, gain=1, **options):
    axis = options.get("axis", -1)
    rows = x.reshape(*x.shape[:axis], -1)
    spread = np.sqrt(rows.var(-1, keepdims=True) + options.get("epsilon", 1e-5))
    normal = ((rows - rows.mean(-1, keepdims=True)) / spread).reshape(x.shape)
    weights = {"scale": wave(weights_shape or x.shape[axis:], 1.5, phase=1) * gain}
    if biased:
        weights["bias"] = wave(weights["scale"].shape, 1, phase=2) * gain
    expected = normal * weights["scale"] + weights.get("bias", 0)
    return probe(name, "LAYER_NORM", x, expected, options, **weights)


def rms_norm(name, x, weights_shape=None, **options):
    axis = options.get("axis", -1)
    rows = x.reshape(*x.shape[:axis], -1)
    size = np.sqrt(
        (rows * rows).sum(-1, keepdims=True) / rows.shape[-1] + options.get("epsilon", 1e-5)
    )
    scale = wave(weights_shape or x.shape[axis:], 1.5, phase=1)
    return probe(name, "RMS_NORM", x, (rows / size).reshape(x.shape) * scale, options, scale=scale)


def group_norm(name, x, groups, **options):
    scale, bias = wave([x.shape[1]], 1.5, phase=1), wave([x.shape[1]], 1, phase=2)
    expected, size = np.empty(x.shape), x.shape[1] // groups
    for batch, channel in np.ndindex(x.shape[:2]):
        group = x[batch, channel - channel % size :][:size]
        spread = np.sqrt(group.var() + options.get("epsilon", 1e-5))
        normal = (x[batch, channel] - group.mean()) / spread
        expected[batch, channel] = normal * scale[channel] + bias[channel]
    options["num_groups"] = groups
    return probe(name, "GROUP_NORM", x, expected, options, scale=scale, bias=bias)


EVERY_BIT = 2**-21
once = []
for norm in layer_norm, rms_norm:
    norm("vector_tail", wave([2, 3, 35], 3) + 0.5)
    with_zeros = wave([3, 19], 2) * [[1], [0], [1]]
    once += [
        norm("last_axis", wave([3, 19], 3) + 0.5).AddVariations(*NARROW),
        norm("every_bit", wave([2, 67], 3, EVERY_BIT)),
        norm("rank_1", wave([9], 3)),
        norm("two_axes", wave([2, 3, 5, 3], 3), axis=-2),
        norm("all_axes", wave([3, 2, 5], 3), axis=0),
        norm("rank_6", wave([2, 1, 3, 1, 2, 5], 3), axis=4),
        norm("scale_broadcasts", wave([2, 3, 5], 3), [5], axis=1),
        # Beside these, epsilon matters, and so does whether it is under the root.
        norm("small_values", wave([3, 17], 2**-8, 2**-14)),
        norm("large_epsilon", wave([3, 17], 1), epsilon=0.5).AddVariations("float16"),
        norm("tiny_epsilon", wave([3, 17], 2**-18, 2**-24), epsilon=1e-12),
        norm("a_row_of_zeros", with_zeros),
        # Their squares overflow float16.
        norm("large_values", wave([2, 33], 3000, 1)),
        norm("long_rows", wave([2, 771], 3)),
    ]
once += [
    layer_norm("no_bias", wave([3, 21], 3), biased=False),
    layer_norm("mean_off_zero", wave([3, 21], 2) + np.array([[3], [-4], [0]])),
    # The mean of the squares less the square of the mean cancels here. A small scale leaves room
    # for a running mean's rounding.
    layer_norm("mean_far_off_zero", wave([3, 32], 0.25, 2**-8) + 512, gain=2**-8),
    # Each square overflows float16, but no result does.
    rms_norm("squares_past_float16", wave([2, 33], 2000, 1)).AddVariations("float16"),
]

group_norm("image", wave([2, 6, 3, 5], 3) + 0.5, 3)
once += [
    group_norm("sequence", wave([2, 6, 7], 3) + 0.5, 2).AddVariations(*NARROW),
    group_norm("every_bit", wave([1, 10, 3, 3], 3, EVERY_BIT), 5),
    group_norm("one_group", wave([2, 3, 2, 5], 3), 1),
    group_norm("a_group_for_each_channel", wave([2, 5, 3, 3], 3), 5),
    group_norm("volume", wave([1, 4, 3, 2, 3], 3), 2),
    group_norm("small_values", wave([1, 6, 9], 2**-8, 2**-14), 2),
    group_norm("large_epsilon", wave([1, 6, 9], 1), 3, epsilon=0.5),
    group_norm("squares_past_float16", wave([1, 4, 9], 2000, 1), 2).AddVariations("float16"),
]
for example in once:
    example.DisableLifeTimeVariation()
