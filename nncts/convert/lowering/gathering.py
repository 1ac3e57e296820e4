"""Gathering and scattering, for a target with only a plain GATHER_ND and a scatter into zeros."""

from collections.abc import Iterable

import numpy as np

from nncts.convert.lowering.decompositions import Results
from nncts.convert.lowering.graph import Node, Symbol, constant, integers, require
from nncts.convert.lowering.rewriter import Rewriter, decomposes
from nncts.convert.lowering.target import Rewrite
from nncts.graph.types import B8

_REPLACE, _ADD = range(2)


def _from_start(r: Rewriter, indices: Symbol, sizes: int | list[int]) -> Symbol:
    if indices.constant:
        return indices.holding(
            indices.values + np.where(indices.values < 0, sizes, 0).astype(indices.type.dtype)
        )
    r.note(Rewrite.WRAP_INDICES)
    negative = r.before("LESS", indices.typed(B8), a=indices, b=indices.number(0))
    moved = r.before("ADD", indices.like(), a=indices, b=constant(sizes, indices.type))
    return r.before(
        "SELECT", indices.like(), condition=negative, a=moved, b=indices, broadcasts=False
    )


def count_from_start(r: Rewriter, node: Node) -> None:
    """An adaptation, for a GATHER_ND or SCATTER_ND that takes no negative index."""
    if not node.attributes.pop("from_start", False):
        indices, first = node["indices"], node.attributes.get("batch_dims", 0)
        sizes = node["input"].sizes[first : first + indices.size(-1)]
        node.inputs["indices"] = _from_start(r, indices, sizes)


def elements_from_start(r: Rewriter, node: Node) -> None:
    """The same for GATHER_ELEMENTS."""
    node.inputs["indices"] = _from_start(r, node["indices"], node["input"].size(node["axis"]))


def _gather(
    r: Rewriter, out: Symbol, input: Symbol, indices: Symbol, axes: Iterable[int], at: int
) -> None:
    """Each index has its own place along `axes` around it, of which `at` come first."""
    places = np.moveaxis(np.indices(indices.sizes[:-1]), 0, -1)[..., list(axes)]
    before, after = (constant(part, indices.type) for part in np.split(places, [at], -1))
    parts = [part for part in (before, indices, after) if part.size(-1)]
    whole = r.join(parts, -1) if len(parts) > 1 else indices
    r.unary("GATHER_ND", input, out, indices=whole, batch_dims=0, from_start=True)


@decomposes("GATHER_ND", moves=True)
def gather_in_batches(
    r: Rewriter, outputs: Results, input: Symbol, indices: Symbol, batch_dims: int
) -> None:
    _gather(r, outputs[0], input, indices, range(batch_dims), batch_dims)


@decomposes("GATHER_ELEMENTS", moves=True)
def gather_elements(
    r: Rewriter, outputs: Results, input: Symbol, indices: Symbol, axis: int
) -> None:
    axis = range(input.rank)[axis]
    column = r.reshape(_from_start(r, indices, input.size(axis)), [*indices.sizes, 1])
    _gather(r, outputs[0], input, column, [a for a in range(input.rank) if a != axis], axis)


@decomposes("SCATTER_ND", moves=True)
def scatter(
    r: Rewriter, outputs: Results, input: Symbol, indices: Symbol, updates: Symbol, reduction: int
) -> None:
    def into_zeros(values: Symbol) -> Symbol:
        out, shape = values.shaped(input.sizes), constant(input.sizes, indices.type)
        return r.part("SCATTER_INTO_ZEROS", out, indices=indices, updates=values, shape=shape)

    require(reduction in (_REPLACE, _ADD), "has a reduction other than add")
    if reduction == _ADD:
        r.binary("ADD", input, into_zeros(updates), outputs[0])
    else:
        hits = into_zeros(integers(np.ones(updates.sizes)))
        r.select(r.binary("EQUAL", hits, 0), input, into_zeros(updates), outputs[0])
