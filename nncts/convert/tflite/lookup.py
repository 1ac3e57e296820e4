"""Lookups, hashing and sparse tensors."""

from typing import Any

from ai_edge_litert import schema_py_generated as schema

from nncts.convert.lowering import Node, Rewrite, Symbol, integers
from nncts.convert.lowering.graph import require
from nncts.convert.tflite.writer import OperatorWriter, TFLiteWriter, builtin
from nncts.graph.types import F16, Q8, Q8_SYMM
from nncts.ops.kernels.lookup import DENSE, LEGACY_SPARSE


def _project(w: TFLiteWriter, node: Node) -> None:
    """TFLite's sparse projection gives each function its own range; the legacy one does not."""
    seeds, kind = node["seeds"], node["projection"]
    require(seeds.type is not F16, "has float16 seeds")
    inputs = [seeds, node["input"], *filter(None, [node["weights"]])]
    code = schema.LSHProjectionType.DENSE if kind == DENSE else schema.LSHProjectionType.SPARSE
    signatures = node.output.like() if kind == LEGACY_SPARSE else node.output
    w.compute("LSH_PROJECTION", inputs, "LSHProjection", [signatures], type=code)
    if kind == LEGACY_SPARSE:
        functions, bits = seeds.sizes
        require(bits < 32 and functions << bits <= 2**31, "has signatures past int32")
        w.note(Rewrite.DECOMPOSE)
        w.compute("SUB", [signatures, integers([n << bits for n in range(functions)])], "Sub")


def _listed(symbol: Symbol | None) -> list[int]:
    return symbol.parameters if symbol else []


def _level(size: int, compressed: int, segments: Symbol | None, indices: Symbol | None) -> Any:
    level = schema.DimensionMetadataT(format=schema.DimensionType.DENSE, denseSize=size)
    if compressed:
        level.format = schema.DimensionType.SPARSE_CSR
        level.arraySegmentsType = level.arrayIndicesType = schema.SparseIndexVector.Int32Vector
        level.arraySegments = schema.Int32VectorT(values=_listed(segments))
        level.arrayIndices = schema.Int32VectorT(values=_listed(indices))
    return level


def _densify(w: TFLiteWriter, node: Node) -> None:
    """TFLite keeps a sparse tensor's structure in the description of a constant."""
    input, parts = node["input"], node["levels"]
    order, blocked, formats, sizes = (
        _listed(node[name]) for name in ("traversal_order", "block_map", "formats", "dimensions")
    )
    rank = len(order) - len(blocked)
    require(not input.zero_point, "has a zero point")
    require(input.values.size, "has no value")
    # Only a dense dimension has a size in the file.
    require(not any(formats[rank:]), "has compressed blocks")
    shape = [sizes[order.index(axis)] for axis in range(rank)]
    for block_axis, axis in enumerate(blocked, start=rank):
        shape[axis] *= sizes[order.index(block_axis)]
    w.note(Rewrite.SPARSE_CONSTANT)
    sparse, dense = input.holding(input.values), node.output
    sparse.shape = tuple(shape)
    levels = list(map(_level, sizes, formats, parts[::2], parts[1::2]))
    w.sparsity[sparse] = schema.SparsityParametersT(order, blocked, levels)
    if input.type is Q8:
        sparse.type, dense = Q8_SYMM, dense.typed(Q8_SYMM, dense.scaling)
    w.compute("DENSIFY", [sparse], outputs=[dense])
    if input.type is Q8:
        w.note(Rewrite.BYTES_AS_INT8)
        w.move("BITCAST", [dense], node.output)


ENTRIES: dict[str, OperatorWriter] = {
    "DENSIFY": _densify,
    "EMBEDDING_LOOKUP": builtin("EMBEDDING_LOOKUP", "lookups", "values"),
    "HASHTABLE_LOOKUP": builtin("HASHTABLE_LOOKUP", "lookups", "keys", "values"),
    "LSH_PROJECTION": _project,
}
