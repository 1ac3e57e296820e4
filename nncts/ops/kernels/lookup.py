"""Rows found by index or by key, and hashing."""

import numpy as np

from nncts.errors import InvalidModel
from nncts.graph.model import Array
from nncts.graph.types import F16, F32, I32, Q8
from nncts.ops.declaration import (
    FLOATS,
    MOVABLE,
    QUANT8,
    Arg,
    Op,
    Rounding,
    gives,
    integers,
    scalar,
    takes,
    with_rounding,
)
from nncts.ops.fuzzing import lookup as hints
from nncts.ops.kernels.farmhash import fingerprints
from nncts.ops.levels import Since, typed
from nncts.ops.rules import Fixed, OneOf, SameAs
from nncts.ops.tensor import Tensor, limit_size, require

LEGACY_SPARSE, DENSE, SPARSE = 1, 2, 3
_SIGNATURE_BITS = 32


def embedding_lookup(lookups: Tensor, values: Tensor) -> Array:
    rows = values.shape[0]
    outside = lookups.data[(lookups.data < 0) | (lookups.data >= rows)]
    if outside.size:
        raise InvalidModel(f'"lookups" holds {outside[0]}, but "values" has {rows} rows')
    limit_size(lookups.shape + values.shape[1:])
    return values.data.take(lookups.data, axis=0)


def hashtable_lookup(lookups: Tensor, keys: Tensor, values: Tensor) -> tuple[Array, Array]:
    require(keys.shape[0] == values.shape[0], "keys", 'needs one for each row of "values"')
    require((keys.data[:-1] <= keys.data[1:]).all(), "keys", "must be in ascending order")
    shape = lookups.shape + values.shape[1:]
    limit_size(shape)
    places = keys.data.searchsorted(lookups.data)
    hits = keys.data.searchsorted(lookups.data, side="right") > places
    # A miss gives zero bytes, whatever the zero point.
    found = np.zeros(shape, values.data.dtype)
    found[hits] = values.data[places[hits]]
    return found, hits


def lsh_projection(seeds: Tensor, input: Tensor, weights: Tensor | None, projection: int) -> Array:
    """Each seed gives a bit: the sign of the weighted sum of the hashes of the input's rows."""
    functions, bits = seeds.shape
    require(bits <= _SIGNATURE_BITS, "seeds", "must have at most 32 columns")
    fits = weights is None or weights.shape == input.shape[:1]
    require(fits, "weights", 'needs one for each row of "input"')
    limit_size((functions, bits, input.shape[0]))

    rows = np.frombuffer(input.data.tobytes(), np.uint8).reshape(
        len(input.data), input.data[:1].nbytes
    )
    hashes = fingerprints(seeds.real.ravel().view(np.uint32), rows)
    terms = hashes.view(np.int64).astype(np.float64).reshape(functions, bits, len(rows))
    signs: Array = (terms if weights is None else terms * weights.real).sum(axis=2) > 0
    if projection == DENSE:
        return signs.ravel()
    signatures: Array = signs @ (1 << np.arange(bits)[::-1])
    if projection == SPARSE:
        fits = functions << bits <= 2**_SIGNATURE_BITS
        require(fits, "seeds", "has too many rows and columns for 32-bit signatures")
        signatures += np.arange(functions) << bits
    return signatures


_LOOKUPS = Arg("lookups", (I32,), shape="K")
_VALUES = Arg("values", rank=(2, None))
_FOUND = Arg("output", quantization=SameAs("values"))

_DECLARED = (
    Op(
        "EMBEDDING_LOOKUP",
        7,
        (*FLOATS, I32, *QUANT8),
        takes(integers("lookups", "K"), _VALUES),
        gives(_FOUND),
        embedding_lookup,
        hint=hints.embedding,
        typed_by="values",
        copies=True,
        level=1,
        later=[Since(3, typed(I32, Q8)), Since(4, typed(F16))],
        wider=MOVABLE,
    ),
    Op(
        "HASHTABLE_LOOKUP",
        10,
        (F32, I32, Q8),
        takes(_LOOKUPS, Arg("keys", (I32,), shape="N"), _VALUES),
        gives(_FOUND, Arg("hits", (Q8,), quantization=Fixed({Q8: (1.0, 0)}))),
        hashtable_lookup,
        hint=hints.hashtable,
        typed_by="values",
        copies=True,
        signed_twin=False,
        level=1,
    ),
    Op(
        "LSH_PROJECTION",
        15,
        FLOATS,
        takes(
            Arg("seeds", shape="F S"),
            Arg("input", (*FLOATS, I32, Q8), rank=(1, None)),
            Arg("weights", shape="_", omittable=True),
            scalar(
                "projection",
                values=OneOf({LEGACY_SPARSE: "legacy sparse", DENSE: "dense", SPARSE: "sparse"}),
            ),
        ),
        gives(Arg("output", (I32,))),
        lsh_projection,
        hint=hints.projection,
        signed_twin=False,
        level=1,
    ),
)
OPERATIONS = with_rounding(_DECLARED, Rounding.NONE)
