"""Attention and rotary position embedding, as exporters spell them out."""

import math
from typing import Any

import numpy as np

from nncts.convert.lowering.decompositions import Results, require_float32
from nncts.convert.lowering.graph import Node, Symbol, constant, integers
from nncts.convert.lowering.rewriter import Rewriter, decomposes
from nncts.graph.types import B8, OperandType

_SWAP_HEADS = (0, 2, 1, 3)


def _by_head(r: Rewriter, x: Symbol, heads: int) -> Symbol:
    """As [batch, head, token, feature]."""
    if x.rank == 4:
        return x
    batches, tokens, size = x.sizes
    return r.transpose(r.reshape(x, [batches, tokens, heads, size // heads]), _SWAP_HEADS)


def _give(r: Rewriter, x: Symbol, rank: int, out: Symbol) -> None:
    if rank == 4:
        r.reshape(x, x.sizes, out)
    else:
        batches, heads, tokens, size = x.sizes
        r.reshape(r.transpose(x, _SWAP_HEADS), [batches, tokens, heads * size], out)


def _product(r: Rewriter, a: Symbol, b: Symbol, transpose_b: bool) -> Symbol:
    """Neighbouring heads of `a` share one of `b`, so their rows are multiplied together."""
    batches, heads, rows, depth = a.sizes
    groups, columns = b.size(1), b.size(2 if transpose_b else 3)
    grouped = [batches, groups, heads // groups * rows]
    if heads != groups:
        a = r.reshape(a, [*grouped, depth])
    product = a.shaped([*grouped, columns])
    r.part("BATCH_MATMUL", product, a=a, b=b, transpose_a=False, transpose_b=transpose_b)
    return product if heads == groups else r.reshape(product, [batches, heads, rows, columns])


def _bias(r: Rewriter, mask: Symbol, keys: int, type: OperandType) -> Symbol:
    if mask.type is B8:
        mask = r.select(mask, constant(0, type), constant(-math.inf, type))
    *rest, given = mask.sizes
    if given >= keys:
        return mask
    widths = integers([(0, 0)] * len(rest) + [(0, keys - given)])
    return r.unary("PAD_V2", mask, mask.shaped([*rest, keys]), paddings=widths, value=-math.inf)


def is_plain(node: Node) -> bool:
    """Whether an ATTENTION is no more than a scaled dot product with one mask, and heads apart."""
    if node["query"].rank != 4 or node["past_key"] or node["softcap"] or node.outputs[1:]:
        return False
    mask = node["attn_mask"]
    return not mask or (mask.size(-1) == node["key"].size(2) and not node["is_causal"])


def _all_masks(
    r: Rewriter,
    q: Symbol,
    keys: int,
    past: int,
    attn_mask: Symbol | None,
    is_causal: bool,
    **_: Any,
) -> Symbol | None:
    """What is added to the scores."""
    bias = attn_mask and _bias(r, attn_mask, keys, q.type)
    if not is_causal:
        return bias
    seen = np.tri(q.size(2), keys, past, bool)
    if bias:
        return r.select(constant(seen, B8), bias, bias.number(-math.inf))
    return constant(np.where(seen, 0, -np.inf), q.type)


@decomposes("ATTENTION")
def attention(r: Rewriter, outputs: Results, query: Symbol, **named: Any) -> None:
    """A target that has the operator gets a plain one, if that is enough."""
    q = _by_head(r, query, named["q_num_heads"])
    k, v = (_by_head(r, named[name], named["kv_num_heads"]) for name in ("key", "value"))
    new_keys = k.size(2)
    if named["past_key"] and named["past_value"]:
        k, v = r.join([named["past_key"], k], 2), r.join([named["past_value"], v], 2)
    for present, output in zip((k, v), outputs[1:], strict=False):
        r.reshape(present, present.sizes, output)

    scale, keys = named["scale"], k.size(2)
    if "ATTENTION" in r.target.operators and not named["softcap"]:
        bias = _all_masks(r, q, keys, keys - new_keys, **named)
        result = r.part(
            "ATTENTION", q.shaped([*q.sizes[:3], v.size(3)]), query=q, key=k, value=v,
            attn_mask=bias, scale=scale, is_causal=False, softcap=0.0, past_key=None,
        )  # fmt: skip
        _give(r, result, query.rank, outputs[0])
        return
    require_float32(query)
    q = r.binary("MUL", q, q.size(3) ** -0.5 if scale is None else scale)
    scores = _product(r, q, k, True)
    if cap := named["softcap"]:
        scores = r.binary("MUL", r.unary("TANH", r.binary("DIV", scores, cap)), cap)
    if bias := _all_masks(r, q, keys, keys - new_keys, **named):
        scores = r.binary("ADD", scores, bias)
    weights = r.unary("SOFTMAX", scores, beta=1.0, axis=-1)
    if bias and named["attn_mask"]:
        # A query that may see no key gets zeros. The scores cannot tell: ADD may clamp infinity.
        blind = r.reduce("REDUCE_ALL", r.binary("EQUAL", bias, -math.inf), [bias.rank - 1])
        weights = r.select(blind, weights.number(0), weights)
    _give(r, _product(r, weights, v, False), query.rank, outputs[0])


@decomposes("ROPE")
def rope(r: Rewriter, outputs: Results, input: Symbol, **named: Any) -> None:
    require_float32(input)
    x = _by_head(r, input, named["num_heads"])
    batches, heads, tokens, size = x.sizes
    turned = named["rotary_embedding_dim"] or size
    pairs = turned // 2

    def per_token(cache: Symbol) -> Symbol:
        if ids := named["position_ids"]:
            rows = cache.shaped([*ids.sizes, *cache.sizes[1:]])
            cache = r.unary("GATHER", cache, rows, indices=ids, axis=0)
        return r.reshape(cache, [batches, 1, tokens, pairs])

    cos, sin = per_token(named["cos_cache"]), per_token(named["sin_cache"])
    half, column = [batches, heads, tokens, pairs], [batches * heads * tokens * pairs, 1]
    if named["interleaved"]:
        both = r.reshape(x if turned == size else r.slice(x, 3, 0, turned), [column[0], 2])
        first, second = (r.reshape(r.slice(both, 1, place, 1), half) for place in (0, 1))
    else:
        first, second = r.slice(x, 3, 0, pairs), r.slice(x, 3, pairs, pairs)
    parts = [
        r.binary("SUB", r.binary("MUL", first, cos), r.binary("MUL", second, sin)),
        r.binary("ADD", r.binary("MUL", first, sin), r.binary("MUL", second, cos)),
    ]
    if named["interleaved"]:
        both = r.join([r.reshape(part, column) for part in parts], 1)
        parts = [r.reshape(both, [*half[:3], turned])]
    if turned != size:
        parts.append(r.slice(x, 3, turned, size - turned))
    _give(r, r.join(parts, 3) if len(parts) > 1 else parts[0], input.rank, outputs[0])
