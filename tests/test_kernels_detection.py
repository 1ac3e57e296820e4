"""The kernels for regions of interest and object detection."""

import numpy as np
import pytest

from benchmarks.building import ints, output, run_op, tensor
from nncts.errors import InvalidModel, TooLarge
from nncts.graph.types import I32, Q8, Q16_ASYMM

SEEDS = range(5)
IMAGE = np.arange(16).reshape(1, 4, 4, 1)


def random_boxes(rng, count, size):
    return np.sort(rng.uniform(0, size, (count, 2, 2)), axis=1).reshape(count, 4)


def roi(name, image, boxes, batches, size=(2, 2), samples=(0, 0), nchw=False):
    sampling = samples if name == "ROI_ALIGN" else ()
    arguments = [tensor(image), tensor(boxes), ints(batches), *size, 1.0, 1.0, *sampling, nchw]
    return run_op(name, arguments, [output()])[0]


def nms(scores, boxes, batches, limit=-1, kernel=0):
    arguments = [tensor(scores), tensor(boxes), ints(batches), 0.1, limit, kernel, 0.4, 0.5, 0.1]
    return run_op("BOX_WITH_NMS_LIMIT", arguments, [output(), output(), output(I32), output(I32)])


def overlap(a, b):
    shared = np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0))
    return shared / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - shared)


@pytest.mark.parametrize("name", ["ROI_ALIGN", "ROI_POOLING"])
@pytest.mark.parametrize(
    ("box", "batch", "message"),
    [
        ([0, 0, 5, 2], 0, '"boxes" holds a box that reaches outside "input"'),
        ([-1, 0, 2, 2], 0, '"boxes" holds a box that reaches outside "input"'),
        ([3, 0, 2, 2], 0, '"boxes" holds a box that does not have x1 <= x2'),
        ([np.nan, 0, 2, 2], 0, '"boxes" holds a box that does not have x1 <= x2'),
        ([0, 0, 2, 2], 1, '"batches" holds 1, but there are 1 images'),
        ([0, 0, 2, 2], -1, '"batches" holds -1, but must be at least 0'),
    ],
)
def test_bad_regions_are_rejected(name, box, batch, message):
    with pytest.raises(InvalidModel, match=f"{name}: {message}"):
        roi(name, IMAGE, [box], [batch])


def test_huge_sampling_is_refused():
    with pytest.raises(TooLarge):
        roi("ROI_ALIGN", IMAGE, [[0, 0, 2, 2]], [0], samples=(2**30, 2**30))


def test_no_regions_give_an_empty_batch():
    empty = roi("ROI_ALIGN", np.ones((1, 3, 4, 4)), np.empty((0, 4)), [], size=(2, 5), nchw=True)
    assert empty.shape == (0, 3, 2, 5)


@pytest.mark.parametrize("seed", SEEDS)
def test_aligning_a_ramp_gives_its_height_at_the_middle(seed):
    corners = random_boxes(np.random.default_rng(seed), 4, 2)
    boxes = corners + np.array([0, 0, 1, 1])
    result = roi("ROI_ALIGN", IMAGE, boxes, [0] * 4, size=(1, 1))
    x, y = ((boxes[:, :2] + boxes[:, 2:]) / 2).T
    np.testing.assert_allclose(result.ravel(), 4 * y + x, atol=1e-5)


@pytest.mark.parametrize("samples", [(0, 0), (2, 0), (3, 2)])
def test_many_boxes_align_as_each_does_alone(samples):
    rng = np.random.default_rng(0)
    image, boxes = rng.uniform(-1, 1, (3, 9, 9, 40)), random_boxes(rng, 120, 9)
    batches = rng.integers(0, 3, len(boxes))
    together = roi("ROI_ALIGN", image, boxes, batches, (2, 3), samples)
    for box, batch, result in zip(boxes, batches, together, strict=True):
        alone = roi("ROI_ALIGN", image, [box], [batch], (2, 3), samples)
        np.testing.assert_allclose(result, alone[0], atol=1e-6)


@pytest.mark.parametrize("seed", SEEDS)
def test_pooling_takes_the_maximum_of_each_bin(seed):
    rng = np.random.default_rng(seed)
    image = rng.normal(size=(2, 9, 9, 3)).astype("f4")
    left, top, right, bottom = box = random_boxes(rng, 1, 9)[0].astype(int)
    (result,) = roi("ROI_POOLING", image, [box], [1], size=(2, 4))
    rows, columns = np.linspace(top, bottom + 1, 3), np.linspace(left, right + 1, 5)
    for y, x in np.ndindex(2, 4):
        band = image[1, int(rows[y]) : int(np.ceil(rows[y + 1]))]
        cells = band[:, int(columns[x]) : int(np.ceil(columns[x + 1]))]
        np.testing.assert_array_equal(result[y, x], cells.max(axis=(0, 1)))


def test_a_pooling_bin_past_the_edge_is_zero():
    image, box = tensor(IMAGE, Q8, 0.5, 100), tensor([[24, 24, 32, 32]], Q16_ASYMM, 0.125)
    arguments = [image, box, ints([0]), 2, 2, 1.0, 1.0, False]
    (result,) = run_op("ROI_POOLING", arguments, [output(Q8, 0.5, 100)])
    assert result.ravel().tolist() == [15, 100, 100, 100]


def test_a_keypoint_is_the_vertex_of_a_paraboloid():
    y, x = np.indices((5, 5))
    heat = (7 - (x - 2.25) ** 2 - 2 * (y - 1.4) ** 2).reshape(1, 5, 5, 1)
    arguments = [tensor(heat), tensor([[10, 20, 15, 30]]), False]
    scores, keypoints = run_op("HEATMAP_MAX_KEYPOINT", arguments, [output(), output()])
    np.testing.assert_allclose(scores, [[7]], rtol=1e-5)
    np.testing.assert_allclose(keypoints, [[[12.75, 23.8]]], rtol=1e-5)


def test_moved_boxes_are_clipped_to_their_own_image():
    arguments = [
        tensor([[2, 2, 6, 6]] * 2),
        tensor([[1, 0, 0, np.log(4)]] * 2),
        ints([0, 1]),
        tensor([[20, 20], [7, 8]]),
    ]
    (moved,) = run_op("AXIS_ALIGNED_BBOX_TRANSFORM", arguments, [output()])
    np.testing.assert_allclose(moved, [[6, 0, 10, 12], [6, 0, 8, 7]], rtol=1e-6)


@pytest.mark.parametrize("seed", SEEDS)
def test_suppression_drops_just_the_boxes_that_a_better_kept_one_covers(seed):
    rng = np.random.default_rng(seed)
    boxes, scores = random_boxes(rng, 40, 4), rng.uniform(0.2, 1, (40, 2)).astype("f4")
    kept_scores, kept, _, _ = nms(scores, np.tile(boxes, 2), [0] * 40)
    assert len(kept) < len(boxes)
    for box, score in zip(boxes, scores[:, 1], strict=True):
        covered = any(overlap(box, better) >= 0.4 for better in kept[kept_scores > score])
        assert covered == (score not in kept_scores)


def test_the_detection_limit_holds_for_each_image():
    scores = [[0, 0.5, 0.9], [0, 0.8, 0.3], [0, 0.7, 0.6]]
    boxes = np.tile([[0, 0, 1, 1], [2, 2, 3, 3], [0, 0, 1, 1]], 3)
    kept, _, classes, batches = nms(scores, boxes, [3, 3, 5], limit=2)
    np.testing.assert_allclose(kept, [0.8, 0.9, 0.7, 0.6], rtol=1e-6)
    assert (classes.tolist(), batches.tolist()) == ([1, 2, 1, 2], [3, 3, 5, 5])


def test_suppression_of_nothing_gives_empty_outputs():
    results = nms(np.empty((0, 2)), np.empty((0, 8)), [])
    assert [result.shape for result in results] == [(0,), (0, 4), (0,), (0,)]


@pytest.mark.parametrize(
    ("classes", "columns", "kernel", "message"),
    [
        (1, 4, 0, '"scores" needs a class besides the background'),
        (2, 4, 0, '"boxes" needs 4 columns for each'),
        (2, 8, 3, '"nms_kernel" is 3, but must be one of'),
    ],
)
def test_bad_suppression_is_rejected(classes, columns, kernel, message):
    with pytest.raises(InvalidModel, match=message):
        nms(np.ones((1, classes)), np.ones((1, columns)), [0], kernel=kernel)


@pytest.mark.parametrize(("limit", "count"), [(-1, 3), (0, 3), (2, 2)])
def test_proposals_are_unlimited_unless_the_limit_is_positive(limit, count):
    maps = [tensor(np.reshape([1, 3, 2], (1, 1, 3, 1))), tensor(np.zeros((1, 1, 3, 4)))]
    arguments = [*maps, tensor([[0, 0, 2, 2]]), tensor([[9, 30]]), 1.0, 10.0, 0, limit, 0.5, 1.0]
    outputs = [output(), output(), output(I32)]
    _, boxes, _ = run_op("GENERATE_PROPOSALS", [*arguments, False], outputs)
    assert boxes.tolist() == [[10, 0, 12, 2], [20, 0, 22, 2], [0, 0, 2, 2]][:count]


def test_fast_postprocessing_gives_several_classes_for_a_box():
    tensors = [tensor([[[9, 0.25, 0.75]]]), tensor(np.zeros((1, 1, 4))), tensor([[5, 5, 2, 4]])]
    arguments = [*tensors, 1.0, 1.0, 1.0, 1.0, False, 1, 3, 0, 0.0, 0.5, False]
    outputs = [output(), output(), output(I32), output(I32)]
    scores, boxes, classes, counts = run_op("DETECTION_POSTPROCESSING", arguments, outputs)
    assert scores.tolist() == [[0.75, 0.25, 0]]
    assert boxes.tolist() == [[[4, 3, 6, 7], [4, 3, 6, 7], [0, 0, 0, 0]]]
    assert (classes.tolist(), counts.tolist()) == ([[1, 0, 0]], [2])
