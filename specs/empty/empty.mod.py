"""Tensors with no elements. Expected shapes follow from each definition, with a batch of zero.

NNAPI cannot take an empty input, so each model makes one: BOX_WITH_NMS_LIMIT finds no box above
its threshold, and ROI_ALIGN then crops nothing, which gives a [0, 4, 6, 2] image.
"""

import math

F32, I32, IMAGE = "TENSOR_FLOAT32", "TENSOR_INT32", [0, 4, 6, 2]
MIDDLES = {"TENSOR_QUANT8_ASYMM": 128, "TENSOR_QUANT8_ASYMM_SIGNED": 0}
# Outputs whose scale and zero point (from the type's middle) are fixed.
FIXED = {"LOGISTIC": (1 / 256, -128), "SOFTMAX": (1 / 256, -128), "TANH": (1 / 128, 0)}
FLOAT_ONLY = {"DIV", "L2_POOL_2D", "ELU"}
EMPTY = object()


def constant(*shape):
    return Parameter("constant", (F32, list(shape)), [n % 9 - 4 for n in range(math.prod(shape))])


def probe(operation, arguments, shape, expected=(), name="no_boxes"):
    features, scores = Input("features", (F32, [1, 3, 5, 2])), Input("scores", (F32, [1, 2]))
    boxes = Parameter("boxes", (F32, [1, 8]), [0, 0, 2, 1, 1, 0, 4, 2])
    kept, classes = Output("kept_scores", (F32, [0])), Output("classes", (I32, [0]))
    regions, batches = Internal("regions", (F32, [0, 4])), Internal("batches", (I32, [0]))
    image, output = Internal("image", (F32, IMAGE)), Output("output", (F32, shape))
    model = Model(operation.lower())
    model.Operation("BOX_WITH_NMS_LIMIT", scores, boxes, [0], 0.75, -1, 0, 0.5, 1.0, 0.25)
    model.To(kept, regions, classes, batches)
    model.Operation("ROI_ALIGN", features, regions, batches, 4, 6, 1.0, 1.0, 2, 2, False).To(image)
    model.Operation(operation, *(image if a is EMPTY else a for a in arguments)).To(output)
    values = {features: list(range(30)), scores: [1, 0.5], kept: [], classes: []}
    example = Example({**values, output: list(expected)}, model=model, name=name)

    types = ["float16"]
    constants = [a for a in arguments if isinstance(a, Parameter)]
    for kind, middle in () if operation in FLOAT_ONLY else MIDDLES.items():
        changes = dict.fromkeys(
            [features, scores, kept, image, *constants], (kind, 0.5, middle - 7)
        )
        changes |= dict.fromkeys([boxes, regions], ("TENSOR_QUANT16_ASYMM", 0.125, 0))
        changes |= dict.fromkeys(constants[1:], (I32, 0.25, 0))  # A second constant is a bias.
        scale, zero_point = FIXED.get(operation, (0.5, -7))
        changes[output] = (kind, scale, middle + zero_point)
        if operation in ("QUANTIZE", "DEQUANTIZE"):
            changes = (
                {output: changes[output]} if operation == "QUANTIZE" else changes | {output: [F32]}
            )
        types.append(
            DataTypeConverter(name="quant8" if middle else "quant8_signed").Identify(changes)
        )
    if operation in ("QUANTIZE", "DEQUANTIZE"):
        example.AddVariations(*types[1:], includeDefault=False)
    else:
        example.AddVariations(*types)


for operation in (
    "RELU",
    "RELU1",
    "RELU6",
    "LOGISTIC",
    "TANH",
    "HARD_SWISH",
    "QUANTIZE",
    "DEQUANTIZE",
):
    probe(operation, [EMPTY], IMAGE)
for operation in "ADD", "SUB", "MUL", "DIV":
    probe(operation, [constant(1, 4, 1, 2), EMPTY, 0], IMAGE)
for operation in "AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D":
    probe(operation, [EMPTY, 2, 3, 1, 3, 2, 0], [0, 3, 2, 2])
for operation in "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR":
    probe(operation, [EMPTY, 3, 5, False], [0, 5, 3, 2])

probe("ELU", [EMPTY, 1.0], IMAGE)
probe("SOFTMAX", [EMPTY, 1.0], IMAGE)
probe("TRANSPOSE", [EMPTY, [2, 0, 3, 1]], [6, 0, 2, 4])
probe("SLICE", [EMPTY, [0, 1, 2, 0], [-1, 2, 3, 1]], [0, 2, 3, 1])
probe("FULLY_CONNECTED", [EMPTY, constant(3, 48), constant(3), 0], [0, 3])
probe("CONV_2D", [EMPTY, constant(3, 2, 3, 2), constant(3), 2, 1, 2, 0], [0, 2, 4, 3])
padding = [0, 1, 0, 0]
probe(
    "TRANSPOSE_CONV_2D",
    [EMPTY, constant(3, 2, 3, 2), constant(3), *padding, 2, 1, 0, False],
    [0, 5, 12, 3],
)
probe("CONCATENATION", [EMPTY, EMPTY, 3], [0, 4, 6, 4])
rest = [n % 9 - 4 for n in range(48)]
probe("CONCATENATION", [EMPTY, constant(1, 4, 6, 2), EMPTY, 0], [1, 4, 6, 2], rest, "around_data")
