"""DENSIFY. The expected value is a dense tensor, and the input is made by compressing it."""

import numpy as np

DENSE, SPARSE = 0, 1
# A type, its scale, and its zero point. That is 0, since the definition does not say whether a
# gap is a stored or a real zero.
TYPES = [
    ["FLOAT32"],
    ["FLOAT16"],
    ["INT32"],
    ["BOOL8"],
    ["QUANT8_ASYMM", 0.5, 0],
    ["QUANT8_ASYMM_SIGNED", 0.5, 0],
    ["QUANT8_SYMM", 0.5, 0],
    ["QUANT16_ASYMM", 0.5, 0],
    ["QUANT16_SYMM", 0.5, 0],
]


def vector(name, values):
    return Parameter(name, ("TENSOR_INT32", [len(values)]), [int(value) for value in values])


def probe(name, dense, order, formats, blocks):
    """`blocks` gives the block's size along each axis that has one."""
    tiled = dense
    for axis, size in blocks.items():
        tiled = np.stack(
            [np.take(tiled, range(i, dense.shape[axis], size), axis) for i in range(size)], -1
        )
    parts, levels = [tiled.transpose(order)], []
    for storage in formats:
        kept = [[i for i, child in enumerate(p) if storage == DENSE or child.any()] for p in parts]
        segments, indices = np.cumsum([0, *map(len, kept)]), [i for row in kept for i in row]
        levels += (
            [vector("segments", segments), vector("indices", indices)]
            if storage == SPARSE
            else [vector("segments", []), vector("indices", [])]
        )
        parts = [part[i] for part, row in zip(parts, kept, strict=True) for i in row]
    layout = [vector("order", order), vector("block_map", blocks), vector("formats", formats)]
    layout.append(vector("sizes", tiled.transpose(order).shape))

    for kind, *quantization in TYPES:
        top = 1 if kind == "BOOL8" else 127
        source = Input("values", (f"TENSOR_{kind}", [len(parts)], *quantization))
        output = Output("output", (f"TENSOR_{kind}", list(dense.shape), *quantization))
        Model().Operation("DENSIFY", source, *layout, *levels).To(output)
        values = {
            source: np.minimum(parts, top).tolist(),
            output: dense.clip(0, top).ravel().tolist(),
        }
        Example(values, name=f"{name}_{kind.lower()}").DisableLifeTimeVariation()


def scattered(*shape):
    count = np.arange(np.prod(shape))
    dense = np.where(count * 7 % 11 < 3, count + 5, 0).reshape(shape)
    dense[1] = 0
    return dense


probe("rows_with_an_empty_one", scattered(4, 7), [0, 1], [DENSE, SPARSE], {})
probe("columns_first", scattered(4, 7), [1, 0], [DENSE, SPARSE], {})
probe("every_axis_sparse", scattered(3, 4, 5), [0, 1, 2], [SPARSE] * 3, {})
blocky = scattered(4, 9) * np.kron([[1, 0, 1], [0, 1, 1]], np.ones((2, 3), int))
probe("blocks_2x3", blocky, [0, 1, 2, 3], [DENSE, SPARSE, DENSE, DENSE], {0: 2, 1: 3})
probe("blocks_along_one_axis", blocky, [0, 1, 2], [DENSE, SPARSE, DENSE], {1: 3})
