"""EMBEDDING_LOOKUP and HASHTABLE_LOOKUP. Expected values are rows picked by NumPy's indexing."""

import numpy as np


def distinct(*shape):
    """Up to 211 different multiples of 1.1, out of order."""
    return (np.arange(1, np.prod(shape) + 1) * 37 % 211 - 100).reshape(shape) * 1.1


def declare(role, name, array):
    kind = "TENSOR_INT32" if array.dtype.kind == "i" else "TENSOR_FLOAT32"
    operand = role(name, (kind, list(array.shape)))
    values[operand] = array.ravel().tolist()
    return operand


for name, table, rows in (
    ("repeated_rows_vector_tail", distinct(5, 37), [4, 0, 2, 4, 1, 1, 3]),
    ("rank_4", distinct(4, 2, 3, 5), [3, 1]),
):
    values = {}
    inputs = declare(Input, "lookups", np.array(rows)), declare(Input, "table", table)
    output = declare(Output, "output", table[rows])
    Model("embedding").Operation("EMBEDDING_LOOKUP", *inputs).To(output)
    unsigned = DataTypeConverter("quant8", scale=1.1, zeroPoint=107)
    signed = DataTypeConverter("quant8_signed", scale=1.1, zeroPoint=-15)
    Example(values, name=name).AddVariations("relaxed", "float16", "int32", unsigned, signed)

for name, table, keys, lookups in (
    (
        "misses_below_between_above",
        distinct(5, 19),
        [-70, -3, 0, 8, 900],
        [8, -99, -70, 5, 900, 901, 0],
    ),
    (
        "large_keys_rank_3",
        distinct(3, 2, 5),
        [-(2**29), 2**29, 2**29 + 2],
        [2**29 + 2, 2**29 + 1, -(2**29)],
    ),
):
    values = {}
    found = [table[keys.index(key)] if key in keys else table[0] * 0 for key in lookups]
    inputs = [declare(Input, "input", np.array(array)) for array in (lookups, keys, table)]
    output = declare(Output, "output", np.array(found))
    hits = Output("hits", ("TENSOR_QUANT8_ASYMM", [len(lookups)], 1.0, 0))
    values[hits] = [int(key in keys) for key in lookups]
    Model("hashtable").Operation("HASHTABLE_LOOKUP", *inputs).To(output, hits)
    # Zero point 0: the definition does not say whether a miss is a stored or a real zero.
    stored = {
        operand: [round(abs(v) / 1.1) for v in values[operand]] for operand in (inputs[2], output)
    }
    Example(values, name=name).AddVariations("relaxed", "int32")
    unsigned = DataTypeConverter("quant8", scale=0.5, zeroPoint=0)
    Example(values | stored, name=name).AddVariations(unsigned, includeDefault=False)
