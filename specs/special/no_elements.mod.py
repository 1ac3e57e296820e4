"""An empty tensor beside real work, which must still be done. Expected values are NumPy's.

The empty tensor is the scores that BOX_WITH_NMS_LIMIT keeps when none is above its threshold.
"""

import numpy as np

F32, I32 = "TENSOR_FLOAT32", "TENSOR_INT32"
x = np.array([3.0, -1, 4, -2, 5])

for place, name in enumerate(["first", "middle", "last"]):
    scores, data = Input("scores", (F32, [1, 2])), Input("data", (F32, [5]))
    boxes = Parameter("boxes", (F32, [1, 8]), [0, 0, 2, 1, 1, 0, 4, 2])
    kept, regions = Internal("kept", (F32, [0])), Output("regions", (F32, [0, 4]))
    classes, batches = Output("classes", (I32, [0])), Output("batches", (I32, [0]))
    rectified, joined = Internal("rectified", (F32, [5])), Internal("joined", (F32, [10]))
    output = Output("output", (F32, [10]))
    model = Model(f"joined_{name}").Operation("RELU", data).To(rectified)
    model.Operation("BOX_WITH_NMS_LIMIT", scores, boxes, [0], 0.75, -1, 0, 0.5, 1.0, 0.25)
    model.To(kept, regions, classes, batches)
    parts = [rectified, data]
    parts.insert(place, kept)
    model.Operation("CONCATENATION", *parts, 0).To(joined).Operation("NEG", joined).To(output)
    values = {scores: [1, 0.5], data: x, regions: [], classes: [], batches: []}
    Example(values | {output: -np.concatenate([x.clip(0), x])})
