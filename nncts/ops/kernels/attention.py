"""Attention and rotary position embedding.

Their tensors are [batch, head, token, feature], or [batch, token, head * feature] with an option
that counts the heads.
"""

import math

import numpy as np

from nncts.graph.model import Array
from nncts.graph.types import B8
from nncts.ops.declaration import INT, OUTPUT, Arg, TypeRule, gives, option, takes
from nncts.ops.fuzzing import attention as hints
from nncts.ops.kernels.modern import (
    ALL_FLOATS,
    INDICES,
    doubles,
    flag_option,
    modern,
    real_option,
    require_broadcast,
    tensor_option,
)
from nncts.ops.rules import NOT_NEGATIVE
from nncts.ops.tensor import Tensor, limit_size, require


def _by_head(name: str, tensor: Tensor, count_name: str, heads: int) -> Array:
    """As [batch, head, token, feature]. `heads` is 0 where the call does not say."""
    x = doubles(tensor)
    if x.ndim == 4:
        require(heads in (0, x.shape[1]), count_name, f'is {heads}, but "{name}" has {x.shape[1]}')
        return x
    require(heads, count_name, f'is needed, since "{name}" has rank 3')
    batches, tokens, size = x.shape
    uneven = f'is {heads}, which does not divide the {size} features of "{name}"'
    require(size % heads == 0, count_name, uneven)
    return x.reshape(batches, tokens, heads, size // heads).swapaxes(1, 2)


def _laid_out_as(tensor: Tensor, x: Array) -> Array:
    batches, heads, tokens, size = x.shape
    return x if tensor.data.ndim == 4 else x.swapaxes(1, 2).reshape(batches, tokens, heads * size)


def _require_shape(name: str, x: Array, needed: tuple[int, ...], axes: str) -> None:
    require(x.shape == needed, name, f"has [{axes}] of {list(x.shape)}, but needs {list(needed)}")


_AXES = "batch, head, token, feature"


def _after_past(k: Array, v: Array, key: Tensor | None, value: Tensor | None) -> list[Array]:
    if key is None and value is None:
        return [k, v]
    require(key is not None, "past_key", 'is omitted, but "past_value" is given')
    require(value is not None, "past_value", 'is omitted, but "past_key" is given')
    assert key is not None and value is not None
    for name, past, new in ("past_key", key, k), ("past_value", value, v):
        _require_shape(name, past.data, (*new.shape[:2], key.shape[2], new.shape[3]), _AXES)
    return [np.concatenate([key.real, k], 2), np.concatenate([value.real, v], 2)]


def _bias(mask: Tensor, shape: tuple[int, ...]) -> Array:
    """What a mask adds to scores of this shape. Keys past its end take no part."""
    bias = np.where(mask.data, 0.0, -np.inf) if mask.type is B8 else doubles(mask)
    missing = max(shape[-1] - bias.shape[-1], 0)
    require_broadcast("attn_mask", bias.shape, (*shape[:-1], shape[-1] - missing))
    return np.concatenate([bias, np.full((*bias.shape[:-1], missing), -np.inf)], -1)


def _softmax(scores: Array) -> Array:
    """A query that may see no key gets zeros."""
    top = scores.max(-1, keepdims=True)
    blind = np.isneginf(top)
    scores -= np.where(blind, 0, top)
    weights: Array = np.exp(scores, out=scores)
    weights /= np.where(blind, 1, weights.sum(-1, keepdims=True))
    return weights


def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None,
    past_key: Tensor | None,
    past_value: Tensor | None,
    is_causal: bool,
    scale: float | None,
    softcap: float,
    q_num_heads: int,
    kv_num_heads: int,
) -> list[Array]:
    for name, tensor in ("key", key), ("value", value):
        ranks = tensor.data.ndim, query.data.ndim
        require(ranks[0] == ranks[1], name, f'has rank {ranks[0]}, but "query" has {ranks[1]}')
    q = _by_head("query", query, "q_num_heads", q_num_heads)
    k = _by_head("key", key, "kv_num_heads", kv_num_heads)
    v = _by_head("value", value, "kv_num_heads", kv_num_heads)
    batches, heads, queries, size = q.shape
    groups, new_keys = k.shape[1:3]
    _require_shape("key", k, (batches, groups, new_keys, size), _AXES)
    _require_shape("value", v, (batches, groups, new_keys, v.shape[3]), _AXES)
    uneven = f'has {groups} heads, which do not divide the {heads} of "query"'
    require(heads % groups == 0, "key", uneven)
    k, v = _after_past(k, v, past_key, past_value)
    keys = k.shape[2]
    limit_size((batches, heads, queries, max(keys, v.shape[3])))

    # Neighbouring heads of the query share a head of the keys and values.
    rows = (batches, groups, heads // groups * queries)
    q = q.reshape(*rows, size) * (1 / math.sqrt(size) if scale is None else scale)
    scores = (q @ k.swapaxes(2, 3)).reshape(batches, heads, queries, keys)
    if softcap:
        scores = softcap * np.tanh(scores / softcap)
    if attn_mask is not None:
        scores += _bias(attn_mask, scores.shape)
    if is_causal:
        scores += np.where(np.tri(queries, keys, keys - new_keys, bool), 0, -np.inf)
    result = _softmax(scores).reshape(*rows, keys) @ v
    return [_laid_out_as(query, result.reshape(batches, heads, queries, v.shape[3])), k, v]


def _per_token(name: str, cache: Tensor, ids: Tensor | None, shape: tuple[int, ...]) -> Array:
    """A cache's row for each token. `shape` is [batch, token, pair]."""
    if ids is None:
        _require_shape(name, cache.data, shape, "batch, token, pair")
        return cache.real
    _require_shape("position_ids", ids.data, shape[:2], "batch, token")
    rows = cache.shape[0]
    _require_shape(name, cache.data, (rows, shape[2]), "position, pair")
    inside = ((ids.data >= 0) & (ids.data < rows)).all()
    require(inside, "position_ids", f'holds a position outside the {rows} rows of "{name}"')
    picked: Array = cache.real[ids.data]
    return picked


def rope(
    input: Tensor,
    cos_cache: Tensor,
    sin_cache: Tensor,
    position_ids: Tensor | None,
    interleaved: bool,
    rotary_embedding_dim: int,
    num_heads: int,
) -> Array:
    """Turns pairs of a head's first features: neighbours, or else one from each half."""
    x = _by_head("input", input, "num_heads", num_heads)
    batches, _, tokens, size = x.shape
    turned = rotary_embedding_dim or size
    name = "rotary_embedding_dim" if rotary_embedding_dim else "input"
    require(turned % 2 == 0, name, f"gives {turned} features to turn, which do not pair up")
    require(turned <= size, name, f"is {turned}, but a head has only {size} features")
    pairs = turned // 2
    cos = _per_token("cos_cache", cos_cache, position_ids, (batches, tokens, pairs))[:, None]
    sin = _per_token("sin_cache", sin_cache, position_ids, (batches, tokens, pairs))[:, None]
    if interleaved:
        first, second = x[..., 0:turned:2], x[..., 1:turned:2]
    else:
        first, second = x[..., :pairs], x[..., pairs:turned]
    first[...], second[...] = first * cos - second * sin, first * sin + second * cos
    return _laid_out_as(input, x)


def _heads(name: str) -> Arg:
    return Arg(name, rank=(3, 4), nonzero_from=1)


def _count(name: str) -> Arg:
    return option(name, INT, 0, NOT_NEGATIVE)


_MASK: TypeRule = {type: (B8, type) for type in ALL_FLOATS}
_ATTENTION = takes(
    *map(_heads, ("query", "key", "value")),
    options=[
        tensor_option("attn_mask", _MASK, rank=(1, 4)),
        tensor_option("past_key", rank=(4, 4)),
        tensor_option("past_value", rank=(4, 4)),
        flag_option("is_causal"),
        real_option("scale", None, NOT_NEGATIVE),
        real_option("softcap", 0.0, NOT_NEGATIVE),
        _count("q_num_heads"),
        _count("kv_num_heads"),
    ],
)
_ATTENDED = gives(Arg("output"), optional=[[Arg("present_key"), Arg("present_value")]])
_ROPE = takes(
    _heads("input"),
    Arg("cos_cache", rank=(2, 3)),
    Arg("sin_cache", shaped_as="cos_cache"),
    options=[
        tensor_option("position_ids", INDICES, rank=(2, 2)),
        flag_option("interleaved"),
        _count("rotary_embedding_dim"),
        _count("num_heads"),
    ],
)

OPERATIONS = (
    modern("ATTENTION", ALL_FLOATS, _ATTENTION, _ATTENDED, attention, hint=hints.attention),
    modern("ROPE", ALL_FLOATS, _ROPE, OUTPUT, rope, hint=hints.rope),
)
