"""Convolution, pooling, resizing, matrix, normalization and activation kernels."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

from benchmarks.building import ints, output, run_op, tensor
from nncts.errors import InvalidModel, TooLarge
from nncts.graph.types import I32, Q8, Q8_PER_CHANNEL, Q8_SIGNED, Q8_SYMM
from nncts.ops.fixed_point import rescale

SAME, VALID = 1, 2
seeds = pytest.mark.parametrize("seed", range(12))


def run(name, *arguments, out=None):
    return run_op(name, arguments, [out or output()])[0]


def ones(*shape):
    return tensor(np.ones(shape))


def text(letters):
    return tensor(list(letters.encode()), Q8, 1.0)


def draw(rng, low, high, count):
    return rng.integers(low, high + 1, count).tolist()


def windows(image, taps, pads, strides, dilations=(1, 1)):
    """For each output position, its (tap, pixel) pairs. Pads and steps are in NNAPI's order."""
    left, right, top, bottom = pads
    tops = range(-top, image[0] + bottom - (taps[0] - 1) * dilations[1], strides[1])
    lefts = range(-left, image[1] + right - (taps[1] - 1) * dilations[0], strides[0])
    covered = {}
    for (row, y), (column, x) in itertools.product(enumerate(tops), enumerate(lefts)):
        pixels = {(i, j): (y + i * dilations[1], x + j * dilations[0]) for i, j in np.ndindex(taps)}
        covered[row, column] = [
            (tap, pixel)
            for tap, pixel in pixels.items()
            if 0 <= pixel[0] < image[0] and 0 <= pixel[1] < image[1]
        ]
    return (len(tops), len(lefts)), covered


def conv_by_loops(x, w, bias, pads, strides, dilations=(1, 1)):
    size, covered = windows(x.shape[1:3], w.shape[1:3], pads, strides, dilations)
    depth = w.shape[3]
    per_group = len(w) // (x.shape[3] // depth)
    result = np.zeros((len(x), *size, len(w)), np.int64) + bias
    for (position, pairs), channel in itertools.product(covered.items(), range(len(w))):
        first = channel // per_group * depth
        for tap, pixel in pairs:
            result[:, *position, channel] += x[:, *pixel, first : first + depth] @ w[channel, *tap]
    return result


@seeds
def test_convolutions_match_plain_loops(seed):
    rng = np.random.default_rng(seed)
    pads, strides, dilations = draw(rng, 0, 1, 4), draw(rng, 1, 3, 2), draw(rng, 1, 2, 2)
    x, bias = rng.integers(-9, 9, (seed % 4, 6, 5, 4)), rng.integers(-9, 9, 8)
    plain, grouped, single = (rng.integers(-9, 9, (8, 3, 2, depth)) for depth in (4, 2, 1))

    def check(name, w, stored, rest, dilations):
        actual = run(name, tensor(x), tensor(stored), tensor(bias), *pads, *strides, *rest)
        assert np.array_equal(actual, conv_by_loops(x, w, bias, pads, strides, dilations))

    check("CONV_2D", plain, plain, [0, False, *dilations], dilations)
    check("GROUPED_CONV_2D", grouped, grouped, [2, 0, False], (1, 1))
    check("DEPTHWISE_CONV_2D", single, single.swapaxes(0, 3), [2, 0, False, *dilations], dilations)


def rounded_twice(value, factor):
    fraction, exponent = math.frexp(factor)
    mantissa = Fraction(round(fraction * 2**31), 2**31)
    first = math.floor(value * 2 ** max(exponent, 0) * mantissa + Fraction(1, 2))
    second = math.floor(Fraction(abs(first), 2 ** max(-exponent, 0)) + Fraction(1, 2))
    return second if first > 0 else -second


@pytest.mark.parametrize("factor", [0.25, 0.5, 0.3, 1.0, 2.7, 1e-3])
def test_rescale_rounds_twice(factor):
    values = np.arange(-600, 600)
    expected = [rounded_twice(value, factor) for value in values.tolist()]
    assert rescale(values, factor).tolist() == expected
    assert rescale(values[:, None], np.array([7.0, factor]))[:, 1].tolist() == expected


def test_rescale_saturates_under_an_infinite_factor():
    assert rescale(np.array([-1, 0, 1]), math.inf).tolist() == [1 - 2**31, 0, 2**31 - 2]


@seeds
def test_per_channel_convolution_in_nchw_is_exact(seed):
    rng = np.random.default_rng(seed)
    x, w = rng.integers(0, 256, (2, 5, 4, 3)), rng.integers(-127, 128, (4, 2, 3, 3))
    bias, scales = rng.integers(-999, 999, 4), rng.uniform(0.001, 0.01, 4).astype(np.float32)
    actual = run(
        "CONV_2D",
        tensor(x.transpose(0, 3, 1, 2), Q8, 0.3, 120),
        tensor(w, Q8_PER_CHANNEL, channel_scales=tuple(scales.tolist())),
        *(ints(bias), SAME, 1, 1, 0, True),
        out=output(Q8, 0.75, 100),
    ).transpose(0, 2, 3, 1)
    for index, total in np.ndenumerate(conv_by_loops(x - 120, w, bias, (1, 1, 0, 1), (1, 1))):
        factor = float(scales[index[3]] * np.float32(0.3)) / 0.75
        assert actual[index] == min(max(rounded_twice(int(total), factor) + 100, 0), 255)


@seeds
@pytest.mark.parametrize("padding", [SAME, VALID])
def test_transposed_convolution_is_the_adjoint(seed, padding):
    rng = np.random.default_rng(seed)
    strides, size = draw(rng, 1, 4, 2), draw(rng, 3, 9, 2)
    x, w = rng.integers(-9, 9, (2, *size, 3)), rng.integers(-9, 9, (4, 3, 2, 3))
    forward = run("CONV_2D", tensor(x), tensor(w), tensor([0] * 4), padding, *strides, 0)
    y, back = rng.integers(-9, 9, forward.shape), tensor(w.swapaxes(0, 3))
    standard = (tensor(y), back, tensor([0] * 3), ints(x.shape), padding, *strides, 0, False)
    backward = run("TRANSPOSE_CONV_2D", *standard)
    assert (forward * y).sum() == (backward * x).sum()
    extended = run("TRANSPOSE_CONV_EX", ints(x.shape), back, tensor(y), padding, *strides)
    assert np.array_equal(extended, backward)


POOLS = {
    "AVERAGE_POOL_2D": lambda values: values.mean(0),
    "MAX_POOL_2D": lambda values: values.max(0),
    "L2_POOL_2D": lambda values: np.sqrt((values**2).mean(0)),
}


@seeds
@pytest.mark.parametrize("name", POOLS)
def test_pools_match_plain_loops(seed, name):
    rng = np.random.default_rng(seed)
    pads, strides = draw(rng, 0, 1, 4), draw(rng, 1, 3, 2)
    x = rng.integers(-9, 3, (2, 6, 5, 3))
    size, covered = windows((6, 5), (3, 2), pads, strides)
    actual = run(name, tensor(x), *pads, *strides, 2, 3, 0)
    assert actual.shape == (2, *size, 3)
    for position, pairs in covered.items():
        expected = POOLS[name](np.array([x[:, *pixel] for _, pixel in pairs]))
        np.testing.assert_allclose(actual[:, *position], expected, rtol=1e-6)


def test_quantized_average_rounds_halves_away_from_a_stored_zero():
    x = tensor(np.reshape([-2, -1, 1, 2], (1, 1, 4, 1)), Q8_SIGNED, 1.0, 50)
    actual = run("AVERAGE_POOL_2D", x, VALID, 2, 1, 2, 1, 0, out=output(Q8_SIGNED, 1.0, 50))
    assert actual.ravel().tolist() == [-2, 2]


@pytest.mark.parametrize(
    ("name", "flags", "expected"),
    [
        ("RESIZE_BILINEAR", (False, False), [0, 6, 12, 12]),
        ("RESIZE_BILINEAR", (True, False), [0, 4, 8, 12]),
        ("RESIZE_BILINEAR", (False, True), [0, 3, 9, 12]),
        ("RESIZE_NEAREST_NEIGHBOR", (True, False), [0, 0, 12, 12]),
    ],
)
@pytest.mark.parametrize("size", [(4, 1), (2.4, 1.0)])
def test_resize_coordinates(name, flags, expected, size):
    actual = run(name, tensor([[[[0], [12]]]]), *size, False, *flags)
    np.testing.assert_allclose(actual[0, 0, :, 0], expected, atol=1e-5)


def test_rearrangements_undo_each_other():
    x = np.arange(2 * 4 * 6 * 6).reshape(2, 4, 6, 6)
    deep = run("SPACE_TO_DEPTH", tensor(x), 2)
    assert np.array_equal(deep[..., 6:12], x[:, ::2, 1::2])
    assert np.array_equal(run("DEPTH_TO_SPACE", tensor(deep), 2), x)
    batched = run("SPACE_TO_BATCH_ND", tensor(x), ints([2, 3]), ints([[2, 0], [0, 3]]))
    padded = np.pad(x, [(0, 0), (2, 0), (0, 3), (0, 0)])
    assert np.array_equal(batched[2:4], padded[:, ::2, 1::3])
    assert np.array_equal(run("BATCH_TO_SPACE_ND", tensor(batched), ints([2, 3])), padded)
    assert run("CHANNEL_SHUFFLE", tensor(range(6)), 2, -1).tolist() == [0, 3, 1, 4, 2, 5]


CURVES = {
    "LOGISTIC": ([], 1 / 256, 0, lambda x: (1 + np.tanh(x / 2)) / 2),
    "TANH": ([], 1 / 128, 128, np.tanh),
    "SOFTMAX": ([1.0], 1 / 256, 0, lambda x: np.exp(x - np.logaddexp.reduce(x, 1)[:, None])),
    "L2_NORMALIZATION": ([], 1 / 128, 128, lambda x: x / np.linalg.norm(x, axis=1)[:, None]),
}


@pytest.mark.parametrize("name", CURVES)
@pytest.mark.parametrize("scale", [2**-10, 0.02, 0.3, 5.0, 100.0])
@pytest.mark.parametrize("type", [Q8, Q8_SIGNED])
def test_fixed_point_functions_give_the_nearest_step(name, scale, type):
    rest, out_scale, zero_point, function = CURVES[name]
    x, low = np.random.default_rng(0).permutation(256).reshape(64, 4), type.limits[0]
    out = output(type, out_scale, zero_point + low)
    actual = run(name, tensor(x + low, type, scale, 100 + low), *rest, out=out)
    exact = np.clip(function((x - 100) * scale) / out_scale + zero_point, 0, 255) + low
    # L2_NORMALIZATION rounds twice, the first time to half a step or finer.
    assert np.abs(actual - exact).max() < (0.751 if name == "L2_NORMALIZATION" else 0.501)


@pytest.mark.parametrize("scale", [0.005, 0.05, 1.0])
def test_quantized_hard_swish_is_within_a_step(scale):
    x = (np.arange(256) - 100) * scale
    actual = run("HARD_SWISH", tensor(range(256), Q8, scale, 100), out=output(Q8, scale, 60))
    assert np.abs(actual - (x * np.clip(x + 3, 0, 6) / 6 / scale + 60)).max() < 1


def test_hybrid_layer_quantizes_each_input_row():
    x, weights = tensor([[127, 0.4], [0, 0]]), tensor([[2, 100]], Q8_SYMM, 0.5)
    assert run("FULLY_CONNECTED", x, weights, tensor([1]), 0).tolist() == [[128], [1]]


def test_matrix_products_agree():
    a, b = np.arange(12).reshape(2, 3, 2), np.arange(12).reshape(4, 3)
    expected = a.swapaxes(1, 2) @ b.T
    assert np.array_equal(run("BATCH_MATMUL_EX", tensor(a), tensor(b), True, True), expected)
    assert np.array_equal(run("EINSUM_EX", tensor(a), tensor(b), text("...ki,jk->...ij")), expected)
    exact = run("BATCH_MATMUL", ints([[2**24 + 1]]), ints([[3]]), False, False, out=output(I32))
    assert exact.tolist() == [[3 * 2**24 + 3]]


@pytest.mark.parametrize(("training", "expected"), [(True, [-1, 3]), (False, [1.5, 2.5])])
def test_batch_norm_takes_the_batch_statistics_only_in_training(training, expected):
    x = tensor(np.reshape([1, 3], (2, 1, 1, 1)))
    channels = [tensor([value]) for value in (2, 1, 0, 16)]
    actual = run("FUSED_BATCH_NORM_V3_EX", x, *channels, training, text("NHWC"), 0.0)
    assert actual.ravel().tolist() == expected


IMAGE = ones(1, 3, 4, 2)
LAYER = (IMAGE, ones(2, 2, 2, 2), ones(2))
BYTES = tensor(np.ones((1, 2, 2, 2)), Q8, 0.5)
BY_INPUT_CHANNEL = tensor(
    np.ones((2, 1, 1, 2)), Q8_PER_CHANNEL, channel_scales=(1.0, 2.0), channel_axis=3
)
REJECTIONS = [
    ("CONV_2D", [IMAGE, ones(2, 4, 1, 2), ones(2), VALID, 1, 1, 0], '"filter" spans 4'),
    ("CONV_2D", [IMAGE, ones(2, 1, 1, 3), ones(2), VALID, 1, 1, 0], 'C is 2 in "input"'),
    ("CONV_2D", [ones(1, 0, 4, 2), *LAYER[1:], SAME, 1, 1, 0], "only its batch may be empty"),
    ("CONV_2D", [*LAYER, 0, 2, 0, 0, 1, 1, 0], '"pad_right" is 2'),
    ("CONV_2D", [*LAYER, SAME, 0, 1, 0], '"stride_width" is 0'),
    ("CONV_2D", [BYTES, BY_INPUT_CHANNEL, ints([0, 0]), SAME, 1, 1, 0], "needs them along 0"),
    ("CONV_2D", [BYTES, BYTES, tensor([0], I32, 0.250001), SAME, 1, 1, 0], '"bias" has scale'),
    ("DEPTHWISE_CONV_2D", [IMAGE, ones(1, 1, 1, 2), ones(2), SAME, 1, 1, 2, 0], '"depth_mult'),
    ("GROUPED_CONV_2D", [*LAYER, SAME, 1, 1, 2, 0, False], '"groups" is 2'),
    ("TRANSPOSE_CONV_2D", [*LAYER, ints([1, 9, 4, 2]), SAME, 1, 1, 0, False], '"output_shape"'),
    ("TRANSPOSE_CONV_2D", [*LAYER, 0, 0, 2, 2, 1, 1, 0, False], '"pad_top"'),
    ("MAX_POOL_2D", [IMAGE, VALID, 1, 1, 5, 1, 0], '"filter_width" spans 5'),
    ("RESIZE_BILINEAR", [IMAGE, 0.1, 1.0], '"width_scale" is 0.1'),
    ("RESIZE_BILINEAR", [IMAGE, 2, 2, False, True, True], '"half_pixel_centers"'),
    ("DEPTH_TO_SPACE", [IMAGE, 2], '"block_size" needs the number of channels'),
    ("SPACE_TO_DEPTH", [IMAGE, 2], '"block_size" needs the height'),
    ("BATCH_TO_SPACE_ND", [IMAGE, ints([1, 2])], '"block_shape" needs the number of batches'),
    ("CHANNEL_SHUFFLE", [IMAGE, 2, 1], '"groups" needs'),
    ("FULLY_CONNECTED", [IMAGE, ones(1, 5), ones(1), 0], '"input" has 24 values'),
    ("BATCH_MATMUL", [ones(2, 3), ones(2, 3), False, False], '"b" is'),
    ("BATCH_MATMUL", [ones(2, 1, 1), ones(1, 1, 1), False, False], '"b" has batches'),
    ("EINSUM_EX", [ones(2, 3), ones(2, 3), text("ik,kj->ij")], "does not fit"),
    ("EINSUM_EX", [ones(2, 3), text("ik,kj->ij")], "a term for each"),
    ("EINSUM_EX", [ones(2), text("->")], 'has the term "" for shape'),
    ("SOFTMAX", [IMAGE, 1.0, 4], '"axis" is 4'),
    ("SOFTMAX", [IMAGE, 0.0], '"beta" is 0'),
    ("LOGISTIC", [BYTES], '"output" has scale 0.5'),
    ("RELU", [ones(1, 1, 1, 1, 1)], '"input" has rank 5'),
]


@pytest.mark.parametrize(("name", "arguments", "message"), REJECTIONS)
def test_invalid_arguments_are_named(name, arguments, message):
    with pytest.raises(InvalidModel, match=f"{name}: .*{message}"):
        run(name, *arguments, out=output(arguments[0].type, arguments[0].scale))


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("CONV_2D", [*LAYER, SAME, 1, 1, 0, False, 2**30, 2**30]),
        ("TRANSPOSE_CONV_2D", [*LAYER, 0, 0, 0, 0, 2**30, 2**30, 0, False]),
        ("AVERAGE_POOL_2D", [IMAGE, SAME, 1, 1, 2**30, 2**30, 0]),
        ("RESIZE_BILINEAR", [IMAGE, 2**30, 2**30]),
        ("SPACE_TO_BATCH_ND", [IMAGE, ints([1, 1]), ints([[0, 2**30], [0, 2**30]])]),
    ],
)
def test_huge_sizes_are_refused(name, arguments):
    with pytest.raises(TooLarge):
        run(name, *arguments)
