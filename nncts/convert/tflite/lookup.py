"""Lookups, hashing and sparse tensors."""

from ai_edge_litert.schema_py_generated import LSHProjectionType

from nncts.convert.tflite.graph import Level, Sparsity, Tensor, integers, options
from nncts.convert.tflite.step import Rule, Step, builtin
from nncts.graph.types import Q8, Q8_SYMM

_LEGACY_SPARSE, _DENSE = 1, 2


def _project(step: Step) -> None:
    """TFLite's sparse projection gives each function its own range; the legacy one does not."""
    seeds, kind = step["seeds"], step["projection"]
    inputs = [seeds, step["input"], *filter(None, [step["weights"]])]
    code = LSHProjectionType.DENSE if kind == _DENSE else LSHProjectionType.SPARSE
    settings = options("LSHProjection", type=code)
    if kind != _LEGACY_SPARSE:
        step.compute("LSH_PROJECTION", inputs, settings)
        return
    step.require_valid()
    functions, bits = seeds.shape
    step.require(bits < 32 and functions << bits <= 2**31, "with signatures past int32")
    step.note("decompose LSH_PROJECTION")
    signatures = step.compute_part("LSH_PROJECTION", inputs, step.output.like(), settings)
    offsets = integers([function << bits for function in range(functions)])
    step.compute("SUB", [signatures, offsets], options("Sub"))


def _densify(step: Step) -> None:
    """TFLite keeps a sparse tensor's structure in the description of a constant."""

    def listed(tensor: Tensor | None) -> list[int]:
        return [] if tensor is None else tensor.known_values().tolist()

    step.require_valid()
    input, parts = step["input"], step["levels"]
    order, blocked, sizes = (
        listed(step[n]) for n in ("traversal_order", "block_map", "dimensions")
    )
    rank = len(order) - len(blocked)
    step.require(sorted(order) == list(range(len(order))) and len(parts) == 2 * len(order))
    step.require(all(axis < rank for axis in blocked))
    step.require(not input.operand.zero_point, "with a zero point")
    step.require(input.values is not None, "of values that are computed at run time")
    step.require(input.values.size, "without any value")
    shape = [sizes[order.index(axis)] for axis in range(rank)]
    for block_axis, axis in enumerate(blocked, start=rank):
        shape[axis] *= sizes[order.index(block_axis)]
    levels = [
        Level(size, listed(segments) if compressed else None, listed(indices))
        for size, compressed, segments, indices in zip(
            sizes, listed(step["formats"]), parts[::2], parts[1::2], strict=True
        )
    ]
    # Only a dense dimension has a size in the file.
    step.require(all(level.segments is None for level in levels[rank:]), "with compressed blocks")
    step.note("store the sparse structure in a constant")
    sparse = input.holding(input.values, shape=tuple(shape))
    if input.type is Q8:
        step.note("move uint8 bytes as int8")
        sparse = input.holding(input.values, shape=tuple(shape), type=Q8_SYMM)
        step.after("BITCAST", step.output.like(type=Q8_SYMM))
    sparse.sparsity = Sparsity(order, blocked, levels)
    step.compute("DENSIFY", [sparse])


RULES: dict[str, Rule] = {
    "DENSIFY": _densify,
    "EMBEDDING_LOOKUP": builtin("EMBEDDING_LOOKUP", "lookups", "values"),
    "HASHTABLE_LOOKUP": builtin("HASHTABLE_LOOKUP", "lookups", "keys", "values"),
    "LSH_PROJECTION": _project,
}
