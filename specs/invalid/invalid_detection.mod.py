"""Operations on boxes and regions, each breaking one rule. A driver must refuse them."""

import math

F32, F16, I32, B8 = "TENSOR_FLOAT32", "TENSOR_FLOAT16", "TENSOR_INT32", "TENSOR_BOOL8"
Q8, SIGNED = "TENSOR_QUANT8_ASYMM", "TENSOR_QUANT8_ASYMM_SIGNED"


def reject(name, operation, arguments, *results):
    """A tuple stands for a tensor of that type, filled with ones."""
    operands = [Input("input", a) if isinstance(a, tuple) else a for a in arguments]
    outputs = [Output("output", result) for result in results]
    Model(operation.lower()).Operation(operation, *operands).To(outputs)
    tensors = zip([*operands, *outputs], [*arguments, *results], strict=True)
    values = {o: [1] * math.prod(kind[1]) for o, kind in tensors if isinstance(kind, tuple)}
    Example(values, name=name).ExpectFailure().DisableLifeTimeVariation()


IMAGE, BOX, SIZES = (F32, [1, 4, 5, 2]), (F32, [1, 4]), (F32, [1, 2])
INVERTED = Parameter("inverted", BOX, [3, 1, 1, 2])

for operation, sampling in ("ROI_ALIGN", [1, 1]), ("ROI_POOLING", []):
    settings, output = [2, 3, 1.0, 1.0, *sampling, False], (F32, [1, 2, 3, 2])
    reject("image_past_the_batch", operation, [IMAGE, BOX, [1], *settings], output)
    reject("inverted_region", operation, [IMAGE, INVERTED, [0], *settings], output)
    reject("five_coordinates", operation, [IMAGE, (F32, [1, 5]), [0], *settings], output)

reject("inverted_box", "AXIS_ALIGNED_BBOX_TRANSFORM", [INVERTED, BOX, [0], SIZES], BOX)
reject("image_past_the_batch", "AXIS_ALIGNED_BBOX_TRANSFORM", [BOX, BOX, [1], SIZES], BOX)
reject("not_square", "HEATMAP_MAX_KEYPOINT", [IMAGE, BOX, False], (F32, [1, 2]), (F32, [1, 2, 2]))

scores, outputs = (F32, [1, 2]), [(F32, [1]), BOX, (I32, [1]), (I32, [1])]
for name, boxes, kernel in ("unknown_kernel", (F32, [1, 8]), 3), ("no_box_for_a_class", BOX, 0):
    arguments = [scores, boxes, [0], 0.5, -1, kernel, 0.5, 0.5, 0.5]
    reject(name, "BOX_WITH_NMS_LIMIT", arguments, *outputs)

tensors = [(F32, [1, 1, 1, 1]), (F32, [1, 1, 1, 3]), BOX, SIZES]
reject(
    "three_deltas",
    "GENERATE_PROPOSALS",
    [*tensors, 1.0, 1.0, -1, -1, 0.5, 0.0, False],
    *outputs[:3],
)

arguments = [(F32, [1, 1, 2]), (F32, [1, 1, 3]), BOX, *[1.0] * 4, True, 1, 1, 1, 0.5, 0.5, False]
outputs = [(F32, [1, 1]), (F32, [1, 1, 4]), (I32, [1, 1]), (I32, [1])]
reject("three_deltas", "DETECTION_POSTPROCESSING", arguments, *outputs)
