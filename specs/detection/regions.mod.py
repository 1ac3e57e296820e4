"""ROI_ALIGN and ROI_POOLING. Expected values sample or scan each bin of each region, in float64."""

import random

import numpy as np

MIDDLES = {"TENSOR_QUANT8_ASYMM": 128, "TENSOR_QUANT8_ASYMM_SIGNED": 0}
# The original image is 12 high and 28 wide; its feature map is 6 by 7.
HEIGHT_RATIO, WIDTH_RATIO = 2.0, 4.0


def noise(shape, limit, step, seed=0):
    """Random multiples of `step` within `limit` of zero."""
    draw = random.Random(seed).random
    steps = [round((2 * draw() - 1) * limit / step) for _ in np.ndindex(*shape)]
    return np.reshape(steps, shape) * float(step)


def sample_weights(start, end, bins, samples, size):
    """Along one axis, how much each cell gives to each bin."""
    step = max(end - start, 1) / bins
    samples = samples or int(np.ceil(step))
    points = start + (np.arange(bins * samples) + 0.5) * step / samples
    nearness = 1 - abs(np.minimum(points, size - 1)[:, None] - np.arange(size))
    return nearness.clip(0).reshape(bins, samples, size).mean(1)


def align(image, x1, y1, x2, y2, height, width, samples):
    rows = sample_weights(y1, y2, height, samples[0], image.shape[0])
    columns = sample_weights(x1, x2, width, samples[1], image.shape[1])
    return np.einsum("hwc,ih,jw->ijc", image, rows, columns)


def spans(start, end, bins):
    """Corners round to a cell, halves upward, and the last cell belongs to the region."""
    first, count = int(start + 0.5), int(end + 0.5) - int(start + 0.5) + 1
    return [
        slice(first + i * count // bins, first - (-(i + 1) * count // bins)) for i in range(bins)
    ]


def pool(image, x1, y1, x2, y2, height, width, samples):
    return [[image[r, c].max((0, 1)) for c in spans(x1, x2, width)] for r in spans(y1, y2, height)]


def probe(name, operation, corners, size, samples=(), nchw=False, offset=0):
    x, images = noise([3, 6, 7, 5], 1, 1 / 32) + offset, [0, 0, 2, 2]
    scaled = np.array(corners) / ([WIDTH_RATIO, HEIGHT_RATIO] * 2)
    definition = align if operation == "ROI_ALIGN" else pool
    expected = np.array(
        [definition(x[n], *scaled[i], *size, samples) for i, n in enumerate(images)]
    )
    if nchw:
        x, expected = x.transpose(0, 3, 1, 2), expected.transpose(0, 3, 1, 2)
    source = Input("input", ("TENSOR_FLOAT32", list(x.shape)))
    regions = Input("regions", ("TENSOR_FLOAT32", [4, 4]))
    output = Output("output", ("TENSOR_FLOAT32", list(expected.shape)))
    arguments = [regions, images, *size, HEIGHT_RATIO, WIDTH_RATIO, *samples, nchw]
    Model(operation.lower()).Operation(operation, source, *arguments).To(output)
    types = ["relaxed", "float16"]
    for kind, middle in MIDDLES.items():
        changes = {source: (kind, 1 / 32, middle + 30), regions: ("TENSOR_QUANT16_ASYMM", 0.125, 0)}
        changes[output] = (kind, 0.011, middle - 12) if definition is align else changes[source]
        types.append(DataTypeConverter().Identify(changes))
    arrays = {source: x, regions: np.array(corners), output: expected}
    Example({o: v.ravel().tolist() for o, v in arrays.items()}, name=name).AddVariations(*types)


# As [x1, y1, x2, y2]: the whole image, an inner part, less than one cell, and the far corner.
corners = [[0, 0, 28, 12], [3, 1.5, 17, 8.5], [9, 5, 10, 5.5], [18, 7, 28, 12]]
probe("uneven_sampling", "ROI_ALIGN", corners, (2, 4), (4, 1))
probe("adaptive_sampling_nchw", "ROI_ALIGN", corners, (4, 2), (0, 0), nchw=True)
probe("one_bin_high", "ROI_ALIGN", corners, (1, 2), (1, 2))

# The second and fourth have corners that fall halfway between cells.
corners = [[0, 0, 24, 10], [2, 1, 18, 9], [9, 4.5, 9.5, 4.75], [10, 5, 22, 7]]
probe("overlapping_bins", "ROI_POOLING", corners, (2, 4))
probe("all_negative_nchw", "ROI_POOLING", corners, (4, 2), nchw=True, offset=-2)
