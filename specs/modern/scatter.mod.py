"""GATHER_ND, GATHER_ELEMENTS, SCATTER_ND and CUMSUM. Expected values come from plain loops."""

# nncts: beyond-standard

import operator

import numpy as np

F32, I32, I64 = ("TENSOR_FLOAT32",), ("TENSOR_INT32",), ("TENSOR_INT64",)
# Each type, with the least of its values here and the step between them.
TYPES = {
    "float32": (F32, -9 - 2**-20, 0.25 + 2**-19),
    "float16": (("TENSOR_FLOAT16",), -9, 0.25),
    "bfloat16": (("TENSOR_BFLOAT16",), -9, 0.25),
    "int32": (I32, -(2**30), 2**24 + 1),
    "int64": (I64, -(2**60), 2**54 + 1),
    "int8": (("TENSOR_INT8",), -128, 2),
    "uint8": (("TENSOR_UINT8",), 1, 2),
    "quant8": (("TENSOR_QUANT8_ASYMM", 0.5, 100), 1, 2),
    "quant8_signed": (("TENSOR_QUANT8_ASYMM_SIGNED", 0.5, -7), -128, 2),
    "quant16": (("TENSOR_QUANT16_SYMM", 0.5, 0), -32767, 515),
    "bool": (("TENSOR_BOOL8",), 0, 1),
}


def numbers(shape, word="float32", start=0):
    _, least, step = TYPES[word]
    order = (np.arange(np.prod(shape, dtype=int)).reshape(shape) + start) * 37 % 127
    return order % 3 == 0 if word == "bool" else least + order * step


def probe(name, operation, word, tensors, expected, constant=(), **options):
    """The tensors are inputs of the model, but for those named as constant."""
    values, operands = {}, []
    for key, array in [*tensors.items(), ("output", expected)]:
        kind, *quantization = TYPES[array.dtype.name if key == "indices" else word][0]
        declared = (kind, array.shape, *quantization)
        if key in constant:
            operands.append(Parameter(key, declared, array))
        else:
            operands.append((Output if key == "output" else Input)(key, declared))
            values[operands[-1]] = array
    Model(operation.lower()).Operation(operation, *operands[:-1], **options).To(operands[-1])
    example = Example(values, name=name)
    return example if constant else example.DisableLifeTimeVariation()


def gather_nd(name, shape, indices, word="float32", **options):
    x, indices, batches = numbers(shape, word), np.asarray(indices), options.get("batch_dims", 0)
    picked = [x[(*at[:batches], *indices[at])] for at in np.ndindex(indices.shape[:-1])]
    expected = np.reshape(picked, indices.shape[:-1] + picked[0].shape)
    probe(name, "GATHER_ND", word, {"input": x, "indices": indices}, expected, **options)


def gather_elements(name, shape, indices, word="float32", **options):
    x, indices = numbers(shape, word), np.asarray(indices)
    expected = np.empty(indices.shape, x.dtype)
    for at in np.ndindex(indices.shape):
        source = list(at)
        source[options.get("axis", 0)] = indices[at]
        expected[at] = x[tuple(source)]
    probe(name, "GATHER_ELEMENTS", word, {"input": x, "indices": indices}, expected, **options)


COMBINE = {"add": operator.add, "mul": operator.mul, "max": np.maximum, "min": np.minimum}


def scatter_nd(name, shape, indices, word="float32", **options):
    x, indices = numbers(shape, word), np.asarray(indices)
    updates = numbers(indices.shape[:-1] + x.shape[indices.shape[-1] :], word, start=70)
    if options.get("reduction") == "mul" and x.dtype.kind == "i":
        x, updates = x % 1009 - 500, updates % 101 - 50
    expected, combine = x.copy(), COMBINE.get(options.get("reduction"), lambda old, new: new)
    for at in np.ndindex(indices.shape[:-1]):
        expected[tuple(indices[at])] = combine(expected[tuple(indices[at])], updates[at])
    tensors = {"input": x, "indices": indices, "updates": updates}
    probe(name, "SCATTER_ND", word, tensors, expected, **options)


for word in TYPES:
    gather_nd(word, [3, 4, 5], [[2, 1], [0, 3], [2, 1], [1, 0]], word)
    gather_elements(word, [3, 5], [[4, 0, 0, 2], [1, 3, 2, 4], [0, 1, 4, 3]], word, axis=1)
    scatter_nd(word, [3, 4, 5], [[2, 1], [0, 3], [1, 0]], word)

pairs = np.array([[2, 1], [0, 3], [1, 0]])
for function in gather_nd, scatter_nd:
    function("constant_indices", [3, 4, 7], pairs, constant=["indices"])
    function("int32_indices", [3, 4, 7], pairs.astype(np.int32))
    function("negative_indices", [3, 4, 2], [[-1, 1], [0, -1], [-2, -4]])
    function("single_elements", [3, 4], pairs)
    function("rows", [5, 19], [[3], [0]])
    function("one_index", [3, 4, 5], [2, 1])
    function("indices_of_rank_3", [4, 3, 2], [[[3, 0], [1, 2]], [[0, 0], [2, 1]]])
    function("rank_6", [2, 3, 1, 2, 3, 2], [[1, 2, 0], [0, 1, 0]])
gather_nd("to_rank_0", [3, 4], [2, 1])
gather_nd("one_batch_axis", [2, 3, 5], [[[2], [0], [2]], [[1], [2], [0]]], batch_dims=1)
gather_nd("two_batch_axes", [2, 2, 3, 4], [[[2, 1], [0, 3]], [[1, -1], [2, 0]]], batch_dims=2)

places = np.arange(42).reshape(2, 3, 7) ** 2 // 5
gather_elements("first_axis", [4, 3, 7], places % 4)
gather_elements("constant_indices", [2, 5, 7], places % 5, axis=1, constant=["indices"])
gather_elements("int32_indices", [2, 3, 4], (places % 4).astype(np.int32), axis=-1)
gather_elements("negative_indices", [2, 5, 7], places % 10 - 5, axis=-2)
gather_elements("indices_are_smaller", [3, 4, 9], places % 4, axis=1)
gather_elements("rank_1", [9], [8, 0, 3, 3])
gather_elements("rank_6", [2, 1, 3, 1, 4, 1], places.reshape(2, 1, 3, 1, 7, 1) % 4, axis=4)

for reduction in COMBINE:
    for word in "float32", "int32", "int64":
        # The same row twice, which only a reduction defines.
        scatter_nd(f"{reduction}_{word}", [4, 5], [[2], [0], [2]], word, reduction=reduction)


def cumsum(name, x, axis, word="float32", **options):
    along = axis if isinstance(axis, int) else axis.value[0]
    expected = np.zeros_like(x)
    for at in np.ndindex(x.shape):
        line = list(at)
        place, line[along] = at[along], slice(None)
        terms = x[tuple(line)].tolist()
        earlier = terms[place + 1 :] if options.get("reverse") else terms[:place]
        expected[at] = sum(earlier) + (0 if options.get("exclusive") else terms[place])
    probe(name, "CUMSUM", word, {"input": x}, expected, axis=axis, **options)


# Sums of these are exact in every float type, in any order.
quarters = (np.arange(105).reshape(3, 5, 7) * 37 % 17 - 7) / 4
for word in "float32", "float16", "bfloat16":
    cumsum(word, quarters, 1, word)
cumsum("first_axis", quarters, 0)
cumsum("last_axis", quarters, -1)
cumsum("exclusive", quarters, 2, exclusive=True)
cumsum("reverse", quarters, 1, reverse=True)
cumsum("exclusive_reverse", quarters, -1, exclusive=True, reverse=True)
cumsum("long", quarters.ravel()[:67], 0)
cumsum("rank_6", quarters.reshape(3, 1, 5, 1, 7, 1), 2)
cumsum("every_bit", np.array([1025 + 2**-9, 3 + 2**-10, 2049.25, 511 + 2**-11]), 0)
# Taking each value off its inclusive sum would lose the small ones.
cumsum("exclusive_before_a_large_value", np.array([1.5, 2.25, 2.0**40]), 0, exclusive=True)
cumsum("int32", numbers([3, 5], "int32") // 8, Parameter("axis", (*I32, []), 1), "int32")
cumsum("int64", numbers([3, 5], "int64"), Parameter("axis", (*I64, []), 0), "int64")
cumsum("sums_pass_32_bits", np.array([2**30 + 1] * 7), 0, "int64", reverse=True)
