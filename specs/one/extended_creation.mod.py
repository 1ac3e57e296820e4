"""ONE's operations that make new tensors. Expected values follow their definitions, in Python."""

# nncts: beyond-standard

import numpy as np

WORD = 2**32


def probe(name, operation, arguments, expected, *types):
    """An array is a model input: float32, or int32 if it holds integers."""
    values = {}

    def declare(role, array):
        kind = "TENSOR_INT32" if array.dtype.kind == "i" else "TENSOR_FLOAT32"
        operand = role("input" if role is Input else "output", (kind, list(array.shape)))
        values[operand] = array.ravel().tolist()
        return operand

    operands = [declare(Input, a) if isinstance(a, np.ndarray) else a for a in arguments]
    Model(operation.lower()).Operation(operation, *operands).To(declare(Output, expected))
    Example(values, name=name).AddVariations(*types)


for name, shape in ("vector_tail", [37]), ("rank_4", [2, 3, 1, 5]):
    arguments = [np.array(shape), np.array([-7.0])]
    probe(name, "FILL_EX", arguments, np.full(shape, -7.0), "float16", "int32")

    # The input is taken from the zeros for a second output, so that zeros alone do not pass.
    kind, x = ("TENSOR_FLOAT32", shape), np.arange(1, np.prod(shape) + 1)
    source, zeros, negated = Input("input", kind), Output("zeros", kind), Output("negated", kind)
    model = Model("zeros_like_ex").Operation("ZEROS_LIKE_EX", source).To(zeros)
    model.Operation("SUB", zeros, source, 0).To(negated)
    values = {source: x.tolist(), zeros: [0] * x.size, negated: (-x).tolist()}
    Example(values, name=name).AddVariations("float16", "int32")

for name, bounds, types in (
    ("limit_left_out", (2.0, 17.0, 3.0), ["int32"]),
    ("downward_past_zero", (9.0, -8.0, -4.0), ["int32"]),
    ("fractional_step", (-1.25, 3.3, 0.125), []),
):
    probe(name, "RANGE_EX", [np.array(bound) for bound in bounds], np.arange(*bounds), *types)

# An index outside the depth turns nothing on.
indices = np.array([[3, 0, -1], [4, 5, 1]])
for name, axis in ("first_axis", 0), ("middle_axis", 1), ("last_axis", -1):
    expected = np.stack([np.where(indices == index, 6.0, -2.0) for index in range(5)], axis)
    arguments = [indices, [5], np.array([6.0]), np.array([-2.0]), axis]
    probe(name, "ONE_HOT_EX", arguments, expected, "float16", "int32")


def philox(counter, key):
    """Philox 4x32 with ten rounds (Salmon et al., 2011)."""
    a, b, c, d = counter
    for turn in range(10):
        first, second = (key[0] + turn * 0x9E3779B9) % WORD, (key[1] + turn * 0xBB67AE85) % WORD
        (a_high, a_low), (c_high, c_low) = (
            divmod(a * 0xD2511F53, WORD),
            divmod(c * 0xCD9E8D57, WORD),
        )
        a, b, c, d = c_high ^ b ^ first, c_low, a_high ^ d ^ second, a_low
    return a, b, c, d


# As in TensorFlow, the seeds are scrambled into a key and a counter, and a value takes 23 bits.
for name, shape, seeds in (
    ("partial_last_block", [3, 7], [42, 7]),
    ("large_seed", [5], [0, 2**31 - 1]),
):
    mixed = philox([seeds[0], 0, seeds[1], 0], [0x3EC8F720, 0x02461E29])
    words = [word for block in range(6) for word in philox([block, 0, *mixed[2:]], mixed[:2])]
    expected = np.reshape(words[: np.prod(shape)], shape) % 2**23 / 2**23
    probe(name, "STATELESS_RANDOM_UNIFORM_EX", [np.array(shape), np.array(seeds)], expected)
