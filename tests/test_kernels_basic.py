"""The arithmetic, logic, reduction and data-moving kernels."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.building import ints, omitted, output, run_op, tensor
from nncts.errors import InvalidModel, TooLarge
from nncts.graph.types import B8, F16, F32, I32, Q8, Q8_SIGNED
from nncts.ops.registry import operations

HUGE = 2**31 - 1
GRID = tensor([[1, 2, 3], [4, 5, 6]])
ROW = tensor([1, 2, 3])
BYTES = tensor([1, 2], Q8, 0.5, 1)
AS_BYTES = output(Q8, 0.5, 1)


def zeros(*shape, type=F32):
    return tensor(np.zeros(shape), type)


def strided(begin, end, strides, masks=(0, 0, 0)):
    return [GRID, ints(begin), ints(end), ints(strides), *masks]


@pytest.mark.parametrize(
    ("name", "arguments", "out", "expected"),
    [
        ("DIV", [ints([5, -5]), ints([2]), 0], output(I32), [2, -3]),
        ("MUL", [ROW, tensor([[-1], [3]]), 3], output(), [[0, 0, 0], [3, 6, 6]]),
        ("CAST", [tensor([-1.9, 1.9, 1e20])], output(I32), [-1, 1, HUGE]),
        ("CAST", [tensor([-3, 7.9, 300])], AS_BYTES, [0, 7, 255]),
        ("CAST", [BYTES], output(F16), [1, 2]),
        ("QUANTIZE", [tensor([-0.25, 0.25, 1e30])], AS_BYTES, [0, 2, 255]),
        ("RSQRT", [tensor([1, 9], Q8, 0.5, 1)], AS_BYTES, [255, 2]),
        ("ROUND_EX", [tensor([0.5, 1.5, -2.5])], output(), [0, 2, -2]),
        ("EQUAL", [BYTES, tensor([0, 2], Q8, 1.0)], output(B8), [True, False]),
        ("EQUAL_EX", [ROW, tensor([2])], output(Q8, 1.0), [0, 255, 0]),
        ("TILE", [ROW, ints(2)], output(), [1, 2, 3, 1, 2, 3]),
        ("MEAN", [GRID, ints([0, -1, 1]), 0], output(), [3.5]),
        ("MEAN", [ROW, ints([]), 0], output(), [1, 2, 3]),
        ("MEAN", [tensor([-1, -2], Q8_SIGNED, 1.0), ints([0]), 0], output(Q8_SIGNED, 1.0), [-1]),
        ("REDUCE_PROD", [tensor([np.inf, 0]), ints([0]), False], output(), [0]),
        ("REDUCE_SUM", [zeros(2, 0), ints([1]), True], output(), [[0], [0]]),
        ("ARGMAX", [tensor([1, 7, 7]), -1], output(I32), [1]),
        ("SQUEEZE", [zeros(1, 1), omitted(I32)], output(), [0]),
        ("TRANSPOSE", [GRID, omitted(I32)], output(), [[1, 4], [2, 5], [3, 6]]),
        ("CONCATENATION", [BYTES, tensor([3], Q8, 1.0), 0], AS_BYTES, [1, 2, 7]),
        ("PAD", [BYTES, ints([[2, 0]])], AS_BYTES, [1, 1, 1, 2]),
        ("MIRROR_PAD", [ROW, ints([[2, 1]]), 0], output(), [3, 2, 1, 2, 3, 2]),
        ("MIRROR_PAD", [ROW, ints([[3, 1]]), 1], output(), [3, 2, 1, 1, 2, 3, 3]),
        ("SLICE", [GRID, ints([1, 1]), ints([1, -1])], output(), [[5, 6]]),
        ("STRIDED_SLICE", strided([1, 9], [2, 0], [1, -2], (0, 2, 1)), output(), [6, 4]),
        ("MATRIX_BAND_PART_EX", [GRID, ints(0), ints(1)], output(), [[1, 2, 0], [0, 5, 6]]),
        (
            "ONE_HOT_EX",
            [ints([1, -1, 0]), ints([2]), tensor([5]), tensor([9]), 0],
            output(),
            [[9, 9, 5], [5, 9, 9]],
        ),
        ("RANGE_EX", [ints(7), ints(0), ints(-3)], output(I32), [7, 4, 1]),
        ("RANGE_EX", [tensor(0), tensor(0.3), tensor(0.1)], output(), [0, 0.1, 0.2]),
    ],
)
def test_corners_of_the_definitions(name, arguments, out, expected):
    (result,) = run_op(name, arguments, [out])
    np.testing.assert_array_equal(result, np.array(expected, out.type.dtype), strict=True)


def test_top_k_puts_the_larger_index_first_in_a_tie():
    values, indices = run_op("TOPK_V2", [tensor([7, 1, 7, 3]), 3], [output(), output(I32)])
    assert (values.tolist(), indices.tolist()) == ([7, 7, 3], [2, 0, 3])


@pytest.mark.parametrize("type", [F32, F16, I32, Q8])
@pytest.mark.parametrize("k", [1, 4, 20])
def test_top_k_is_the_end_of_a_stable_sort(type, k):
    values, scale = np.random.default_rng(k).integers(0, 6, (5, 20)), float(type is Q8)
    results = [output(type, scale), output(I32)]
    _, indices = run_op("TOPK_V2", [tensor(values, type, scale), k], results)
    assert indices.tolist() == np.argsort(values, kind="stable")[:, ::-1][:, :k].tolist()


@pytest.mark.parametrize(("name", "expected"), [("REDUCE_MAX", HUGE), ("REDUCE_MIN", HUGE - 1)])
def test_extremes_of_int32_are_exact(name, expected):
    (result,) = run_op(name, [ints([HUGE - 1, HUGE]), ints([0]), False], [output(I32)])
    assert result.tolist() == [expected]


@pytest.mark.parametrize("type", [Q8, Q8_SIGNED])
@pytest.mark.parametrize("name", ["ADD", "SUB", "MUL", "PRELU"])
def test_large_quantized_tensors_give_what_their_parts_do(name, type):
    a, b = np.split(np.random.default_rng(0).integers(*type.limits, (301, 256)), [300])

    def combine(part):
        pair = [tensor(part, type, 0.02, 100), tensor(b, type, 0.01, 7)]
        return run_op(name, pair if name == "PRELU" else [*pair, 0], [output(type, 0.05, 60)])[0]

    np.testing.assert_array_equal(combine(a), np.vstack([combine(a[:150]), combine(a[150:])]))


@pytest.mark.parametrize("type", [Q8, Q8_SIGNED])
@pytest.mark.parametrize("name", ["ADD", "SUB"])
@given(st.integers(0, 127), st.integers(0, 127), st.sampled_from([0.01, 0.3]), st.integers(0, 3))
def test_one_quantized_number_acts_like_its_copies(name, type, number, zero, scale, activation):
    every = tensor(np.arange(type.limits[0], type.limits[1] + 1), type, 0.02, zero)
    once, copied = (
        run_op(name, [every, tensor(b, type, scale, 7), activation], [output(type, 0.05, zero)])[0]
        for b in ([number], [number] * 256)
    )
    np.testing.assert_array_equal(once, copied)


def test_split_v_gives_the_rest_to_minus_one():
    parts = run_op("SPLIT_V_EX", [ROW, ints([-1, 0, 1]), ints([0]), 3], [output()] * 3)
    assert [part.tolist() for part in parts] == [[1, 2], [], [3]]


@pytest.mark.parametrize(
    ("name", "arguments", "shape"),
    [
        ("ADD", [zeros(0, 1), ROW, 0], (0, 3)),
        ("CONCATENATION", [zeros(0, 3), GRID, 0], (2, 3)),
        ("RESHAPE", [zeros(0, 3), ints([-1, 5])], (0, 5)),
        ("GATHER", [GRID, 1, ints([])], (2, 0)),
        ("TILE", [GRID, ints([0, 2])], (0, 6)),
        ("SLICE", [GRID, ints([2, 0]), ints([0, -1])], (0, 3)),
        ("MIRROR_PAD", [zeros(0, 2), ints([[0, 0], [1, 1]]), 1], (0, 4)),
    ],
)
def test_empty_tensors(name, arguments, shape):
    assert run_op(name, arguments, [output()])[0].shape == shape


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("ADD", [GRID, zeros(2), 0], '"b" has shape [2], which does not broadcast with [2, 3]'),
        ("ADD", [zeros(1, 1, 1, 1, 1), ROW, 0], '"a" has rank 5, but needs at most 4'),
        ("SUB", [ROW, ROW, 4], '"activation" is 4, but must be one of'),
        ("PRELU", [ROW, zeros(2)], '"alpha" has shape [2]'),
        ("SELECT", [zeros(3, type=B8), ROW, zeros(1)], '"b" has shape [1], but needs [3]'),
        ("SELECT_V2_EX", [zeros(2, type=B8), zeros(1), ROW], '"b" has shape [3]'),
        ("MEAN", [GRID, ints([2]), 0], '"axes" holds 2, but must be an axis of "input"'),
        ("REDUCE_MAX", [zeros(0), ints([0]), False], '"input" is empty'),
        ("RESHAPE", [GRID, ints([4, -1])], '"shape" is [4, -1], but "input" has 6 elements'),
        ("RESHAPE", [GRID, ints([-1, -1])], '"shape" holds -1 more than once'),
        ("RESHAPE", [zeros(0), ints([0, -1])], '"shape" is [0, -1]'),
        ("SQUEEZE", [GRID, ints([-1])], '"axes" names axis 1, of size 3'),
        ("EXPAND_DIMS", [GRID, -4], '"axis" is -4'),
        ("TRANSPOSE", [GRID, ints([1, 1])], '"permutation" names an axis twice'),
        ("TILE", [GRID, ints([2])], '"multiples" has shape [1], but needs [rank(input)]'),
        ("BROADCAST_TO_EX", [ROW, ints([3, 1])], '"shape" is [3, 1]'),
        ("CONCATENATION", [GRID, zeros(2, 2), 0], '"inputs" have shapes [2, 3] and [2, 2]'),
        ("PACK", [0, ROW, GRID], '"inputs" has shape [2, 3], but needs [3]'),
        ("PACK_EX", [ROW, ROW, 3, 0], '"count" is 3, but there are 2 inputs'),
        ("SPLIT", [ROW, 0, 3], '"count" is 3, but there are 1 outputs'),
        ("SPLIT_V_EX", [ROW, ints([2]), ints([0]), 1], '"sizes" is [2], but must add up to 3'),
        ("PAD", [ROW, ints([[-1, 0]])], '"paddings" holds -1'),
        ("MIRROR_PAD", [ROW, ints([[3, 0]]), 0], "must be at most 2"),
        ("GATHER", [ROW, 0, ints([-1])], '"indices" holds -1'),
        ("GATHER_EX", [GRID, ints([2]), 0], '"indices" holds 2'),
        ("SLICE", [ROW, ints([2]), ints([HUGE])], f'"begin" is 2 and "size" is {HUGE}'),
        ("STRIDED_SLICE", strided([0, 0], [1, 1], [1, 0]), '"strides" holds 0'),
        ("STRIDED_SLICE", strided([0, 0], [2, 1], [1, 1], (0, 0, 1)), '"shrink_axis_mask"'),
        ("REVERSE", [ROW, ints([-1])], '"axis" holds -1'),
        ("FILL", [ints([-2]), 1.0], '"shape" holds -2'),
        ("RANGE_EX", [tensor(0), tensor(1), tensor(0)], '"delta" is 0'),
    ],
)
def test_invalid_arguments_are_named(name, arguments, message):
    with pytest.raises(InvalidModel, match=f"^{name}: .*{re.escape(message)}"):
        run_op(name, arguments, [output()])


@pytest.mark.parametrize(
    ("name", "arguments", "out", "message"),
    [
        ("MUL", [BYTES, BYTES, 0], output(Q8, 0.25), "needs one above 0.25"),
        ("MUL", [ints([1]), ints([1]), 1], output(I32), '"activation" must be 0 for int32'),
        ("RESHAPE", [BYTES, ints([2])], output(Q8, 0.5, 2), 'quantized as "input"'),
        ("PAD_V2", [BYTES, ints([[1, 1]]), 256], AS_BYTES, '"value" is 256'),
        ("CAST", [zeros(1, type=B8)], output(), '"output" is TENSOR_FLOAT32'),
    ],
)
def test_types_and_quantization_are_checked(name, arguments, out, message):
    with pytest.raises(InvalidModel, match=re.escape(message)):
        run_op(name, arguments, [out])


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("FILL", [ints([HUGE, HUGE]), 1.0]),
        ("FILL", [ints([0, HUGE, HUGE, HUGE]), 1.0]),
        ("FILL", [ints([1] * 100), 1.0]),
        ("TILE", [ROW, ints([HUGE])]),
        ("PAD", [ROW, ints([[HUGE, HUGE]])]),
        ("ADD", [zeros(20_000, 1), zeros(20_000), 0]),
        ("RANGE_EX", [tensor(0), tensor(1), tensor(1e-20)]),
    ],
)
def test_huge_results_are_refused(name, arguments):
    with pytest.raises(TooLarge):
        run_op(name, arguments, [output()])


REAL_DEFINITIONS = {
    "ADD": np.add,
    "SUB": np.subtract,
    "MUL": np.multiply,
    "MAXIMUM": np.maximum,
    "MINIMUM": np.minimum,
    "PRELU": lambda x, alpha: np.where(x < 0, x * alpha, x),
}


@pytest.mark.parametrize("type", [Q8, Q8_SIGNED])
@pytest.mark.parametrize("name", REAL_DEFINITIONS)
def test_quantized_results_are_within_a_step_of_the_real_ones(name, type):
    random = np.random.default_rng(1)
    low, high = type.limits

    def quantization():
        return type, random.uniform(0.02, 0.1), int(random.integers(low, high + 1))

    for _ in range(20):
        a, b = (tensor(random.integers(low, high + 1, s), *quantization()) for s in ((9, 1), 7))
        out = output(*quantization())
        activation = [0] if name in ("ADD", "SUB", "MUL") else []
        (result,) = run_op(name, [a, b, *activation], [out])
        reals = [(x.value.astype(float) - x.zero_point) * x.scale for x in (a, b)]
        exact = np.clip(REAL_DEFINITIONS[name](*reals) / out.scale + out.zero_point, low, high)
        assert np.abs(result - exact).max() < 1


def test_unpack_undoes_pack():
    random = np.random.default_rng(2)
    for _ in range(20):
        shape = random.integers(0, 4, random.integers(1, 4))
        parts = [tensor(random.normal(size=shape)) for _ in range(3)]
        axis = int(random.integers(-len(shape) - 1, len(shape) + 1))
        (packed,) = run_op("PACK_EX", [*parts, 3, axis], [output()])
        unpacked = run_op("UNPACK_EX", [tensor(packed), 3, axis], [output()] * 3)
        for part, result in zip(parts, unpacked, strict=True):
            np.testing.assert_array_equal(result, part.value, strict=True)


def test_an_operation_in_other_clothes_shares_its_kernel():
    for op in operations().values():
        if op.same_as:
            assert op.kernel is operations()[op.same_as].kernel, op.name
