"""CONCATENATION, PACK and SPLIT. Expected values are NumPy's concatenate, stack and split."""

import numpy as np

MIDDLES = {"TENSOR_QUANT8_ASYMM": 128, "TENSOR_QUANT8_ASYMM_SIGNED": 0}


def distinct(*shape):
    """Up to 211 different multiples of 1.1, out of order."""
    return (np.arange(1, np.prod(shape) + 1) * 37 % 211 - 100).reshape(shape) * 1.1


def declare(role, name, arrays):
    return {role(name, ("TENSOR_FLOAT32", list(x.shape))): x.ravel().tolist() for x in arrays}


def probe(name, operation, before, arrays, after, results, *more_types):
    inputs, outputs = declare(Input, "input", arrays), declare(Output, "output", results)
    Model(operation.lower()).Operation(operation, *before, *inputs, *after).To(*outputs)
    unsigned = DataTypeConverter("quant8", scale=1.1, zeroPoint=107)
    signed = DataTypeConverter("quant8_signed", scale=1.1, zeroPoint=-15)
    example = Example({**inputs, **outputs}, name=name)
    example.AddVariations("float16", unsigned, signed, *more_types)


for name, whole, cuts, axis in (
    ("uneven_channels", distinct(2, 3, 2, 11), [1, 8], 3),
    ("height", distinct(2, 5, 3, 4), [2], 1),
    ("first_axis", distinct(7, 19), [1, 3, 4, 6], 0),
    ("one_input", distinct(3, 5), [], 1),
):
    probe(name, "CONCATENATION", [], np.split(whole, cuts, axis), [axis], [whole])

for name, parts, axis in (
    ("first_axis", distinct(3, 2, 5), 0),
    ("middle_axis", distinct(4, 2, 3, 5), 2),
    ("new_last_axis", distinct(2, 19), 1),
    ("one_input", distinct(1, 3, 5), 1),
):
    probe(name, "PACK", [axis], parts, [], [np.stack(parts, axis)], "int32")

for name, whole, count, axis in (
    ("first_axis", distinct(6, 17), 2, 0),
    ("negative_axis", distinct(2, 6, 5), 3, -2),
    ("last_axis_rank_5", distinct(2, 1, 3, 2, 12), 4, 4),
):
    probe(name, "SPLIT", [], [whole], [axis, count], np.split(whole, count, axis), "int32")

# Each input's scale and zero point (from the type's middle). The output's are 1.3 and 2.
for name, (a_scale, a_zero), (b_scale, b_zero) in (
    # The second input overflows the output's range.
    ("rescaled", (1.1, -21), (2.2, 9)),
    ("only_zero_point_or_only_scale_differs", (1.3, -21), (2.2, 2)),
):
    x, y = distinct(3, 5) * (a_scale / 1.1), distinct(3, 7) * (b_scale / 1.1)
    inputs = declare(Input, "input", [x, y])
    outputs = declare(Output, "output", [np.hstack([x, y])])
    (a, b), (output,) = inputs, outputs
    Model("concatenation").Operation("CONCATENATION", a, b, 1).To(output)
    types = []
    for kind, middle in MIDDLES.items():
        changes = {a: (kind, a_scale, middle + a_zero), b: (kind, b_scale, middle + b_zero)}
        types.append(DataTypeConverter().Identify({**changes, output: (kind, 1.3, middle + 2)}))
    Example({**inputs, **outputs}, name=name).AddVariations(*types, includeDefault=False)
