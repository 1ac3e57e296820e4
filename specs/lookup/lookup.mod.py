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

BIG = 2**29
for name, table, keys, lookups in (
    ("hits_and_misses", distinct(5, 19), [-70, -3, 0, 8, 900], [8, -99, -70, 5, 900, 901, 0]),
    ("large_keys_rank_3", distinct(3, 2, 5), [-BIG, BIG, BIG + 2], [BIG + 2, BIG + 1, -BIG]),
):
    # Zero point 0: the definition does not say whether a miss is a stored or a real zero.
    table, values = abs(table), {}
    found = [table[keys.index(key)] if key in keys else table[0] * 0 for key in lookups]
    flags = [int(key in keys) for key in lookups]
    inputs = [declare(Input, "input", np.array(array)) for array in (lookups, keys, table)]
    output = declare(Output, "output", np.array(found))
    hits_type = ("TENSOR_QUANT8_ASYMM", [len(lookups)], 1.0, 0)
    hits = Output("hits", hits_type)
    Model("hashtable").Operation("HASHTABLE_LOOKUP", *inputs).To(output, hits)
    unsigned = DataTypeConverter("quant8", scale=1.1, zeroPoint=0)
    Example({**values, hits: flags}, name=name).AddVariations("relaxed", "int32", unsigned)

    # A quantized output may be one step off, which hides a wrong flag. An int32 one may not.
    hits, whole = Internal("hits", hits_type), Internal("whole", ("TENSOR_INT32", [len(lookups)]))
    model = Model("hashtable").Operation("HASHTABLE_LOOKUP", *inputs).To(output, hits)
    model.Operation("CAST", hits).To(whole)
    model.Operation("MINIMUM", whole, [1]).To(declare(Output, "flags", np.array(flags)))
    Example(values, name=f"{name}_exact_flags")
