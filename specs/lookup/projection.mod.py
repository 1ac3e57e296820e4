"""LSH_PROJECTION. Expected values are the signs of weighted sums of FarmHash fingerprints.

The definition names no hash. Android's CPU reference fingerprints a float32 seed followed by the
bytes of one input row.
"""

import struct

SPARSE_DEPRECATED, DENSE, SPARSE = 1, 2, 3
WORD = 2**64
SEEDS = [[0.125, -3.5, 7, 0.75, 41], [2.25, -0.5, 19, -8, 1.5], [5, 6.5, -11, 0.375, -2]]
ROWS = [[3, 200, 41, 0], [17, 5, 99, 250], [1, 2, 3, 4], [128, 64, 7, 33], [90, 91, 12, 8]]
WEIGHTS = [0.5, -1.25, 2, 0.75, -1.5]


def fingerprint(key):
    """FarmHash's Fingerprint64, for keys of 8 to 16 bytes."""

    def rotated(word, bits):
        return (word >> bits | word << 64 - bits) % WORD

    prime = 0x9AE16A3B2F90404F
    factor = prime + 2 * len(key)
    head = (int.from_bytes(key[:8], "little") + prime) % WORD
    tail = int.from_bytes(key[-8:], "little")
    second = (rotated(head, 25) + tail) * factor
    mixed = rotated(tail, 37) * factor + head
    for _ in range(2):
        mixed = (mixed ^ second) * factor % WORD
        mixed ^= mixed >> 47
    return (mixed * factor + WORD // 2) % WORD - WORD // 2


def probe(name, mode, real, kind, code, columns, *quantization):
    rows = [row[:columns] for row in ROWS]
    factors = WEIGHTS if mode == DENSE else [1] * len(rows)

    def bit(seed):
        hashes = [fingerprint(struct.pack(f"<f{columns}{code}", seed, *row)) for row in rows]
        return int(sum(factor * value for factor, value in zip(factors, hashes, strict=True)) > 0)

    if mode == DENSE:
        expected = [bit(seed) for seeds in SEEDS for seed in seeds]
    else:
        expected = [int("".join(str(bit(seed)) for seed in seeds), 2) for seeds in SEEDS]
    if mode == SPARSE:
        expected = [signature + index * 2**5 for index, signature in enumerate(expected)]

    seeds = Parameter("seeds", (real, [3, 5]), [seed for seeds in SEEDS for seed in seeds])
    source = Input("input", (kind, [len(rows), columns], *quantization))
    weights = Parameter("weights", (real, [5]), WEIGHTS if mode == DENSE else None)
    output = Output("output", ("TENSOR_INT32", [len(expected)]))
    # A hash magnifies any rounding in an earlier operation.
    arguments = [operand.ShouldNeverBeInternal() for operand in (seeds, source, weights)]
    Model().Operation("LSH_PROJECTION", *arguments, mode).To(output)
    label = f"{name}_{real}_seeds_{kind}_input".replace("TENSOR_", "").lower()
    Example({source: [value for row in rows for value in row], output: expected}, name=label)


for name, mode in ("dense", DENSE), ("sparse", SPARSE), ("sparse_deprecated", SPARSE_DEPRECATED):
    for real in "TENSOR_FLOAT32", "TENSOR_FLOAT16":
        probe(name, mode, real, "TENSOR_INT32", "i", 3)
        probe(name, mode, real, "TENSOR_FLOAT32", "f", 2)
        probe(name, mode, real, "TENSOR_FLOAT16", "e", 3)
        probe(name, mode, real, "TENSOR_QUANT8_ASYMM", "B", 4, 0.5, 7)
