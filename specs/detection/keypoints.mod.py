"""HEATMAP_MAX_KEYPOINT. Each heatmap is a quadratic, so its peak is known without any search."""

import numpy as np

MIDDLES = {"TENSOR_QUANT8_ASYMM": 128, "TENSOR_QUANT8_ASYMM_SIGNED": 0}
SIZE = 5
BOXES = np.array([[1, 2, 21, 12], [4.5, 0, 14.5, 30]])
# By box and keypoint: the peak's x, y and height, and how much the quadratic is skewed. The
# heatmap is mirrored at its border, so a peak in a corner stays there.
PEAKS = np.array(
    [
        [[1.25, 2.75, 3, 0], [3, 1.25, 1.5, 1], [0, 4, 2, 0]],
        [[2.25, 1, -1, -1], [4, 1.75, 2.5, 0], [1.75, 3.25, 0.5, 0]],
    ]
)

peak_x, peak_y, height, skew = PEAKS.transpose(2, 0, 1)[:, :, None, None, :]
dx, dy = np.arange(SIZE)[:, None] - peak_x, np.arange(SIZE)[:, None, None] - peak_y
# Cells far from the peak are flattened, to fit in a byte.
heatmaps = np.maximum(height - 2 * dx**2 - dy**2 - skew * dx * dy / 2, -8)
corner, extent = BOXES[:, None, :2], BOXES[:, None, 2:] - BOXES[:, None, :2]
positions = corner + (PEAKS[..., :2] + 0.5) / SIZE * extent

for name, nchw in ("between_cells", False), ("between_cells_nchw", True):
    x = heatmaps.transpose(0, 3, 1, 2) if nchw else heatmaps
    source = Input("heatmaps", ("TENSOR_FLOAT32", list(x.shape)))
    boxes = Input("boxes", ("TENSOR_FLOAT32", [2, 4]))
    scores = Output("scores", ("TENSOR_FLOAT32", [2, 3]))
    keypoints = Output("keypoints", ("TENSOR_FLOAT32", [2, 3, 2]))
    Model().Operation("HEATMAP_MAX_KEYPOINT", source, boxes, nchw).To(scores, keypoints)
    types = ["relaxed", "float16"]
    for kind, middle in MIDDLES.items():
        changes = dict.fromkeys([boxes, keypoints], ("TENSOR_QUANT16_ASYMM", 0.125, 0))
        changes |= {source: (kind, 1 / 16, middle + 40), scores: (kind, 0.03, middle - 20)}
        types.append(DataTypeConverter().Identify(changes))
    arrays = {source: x, boxes: BOXES, scores: PEAKS[..., 2], keypoints: positions}
    Example({o: v.ravel().tolist() for o, v in arrays.items()}, name=name).AddVariations(*types)
