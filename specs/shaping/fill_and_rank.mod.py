"""FILL and RANK. Expected values are a repeated value and the length of a shape."""

import math

for name, shape in ("vector_tail", [37]), ("rank_5", [2, 1, 3, 2, 5]):
    for scalar, value in ("FLOAT32", -2.7), ("FLOAT16", 0.375), ("INT32", -(2**24) - 1):
        sizes = Input("shape", ("TENSOR_INT32", [len(shape)]))
        output = Output("output", (f"TENSOR_{scalar}", shape))
        Model("fill").Operation("FILL", sizes, Parameter("value", (scalar, []), [value])).To(output)
        Example({sizes: shape, output: [value] * math.prod(shape)}, name=f"{name}_{scalar.lower()}")

for name, shape in ("vector", [7]), ("sizes_of_one", [2, 1, 3, 1, 1]):
    for kind, *quantization in (
        ["FLOAT32"],
        ["FLOAT16"],
        ["INT32"],
        ["BOOL8"],
        ["QUANT8_ASYMM", 0.5, 3],
        ["QUANT8_ASYMM_SIGNED", 0.5, -3],
        ["QUANT8_SYMM", 0.5],
        ["QUANT8_SYMM_PER_CHANNEL"],
        ["QUANT16_ASYMM", 0.5, 3],
        ["QUANT16_SYMM", 0.5],
    ):
        channels = None
        if kind.endswith("PER_CHANNEL"):
            channels = SymmPerChannelQuantParams(channelDim=0, scales=[0.5] * shape[0])
        source = Input("input", (f"TENSOR_{kind}", shape, *quantization), extraParams=channels)
        output = Output("output", ("INT32", []))
        Model("rank").Operation("RANK", source).To(output)
        values = {source: [index % 2 for index in range(math.prod(shape))], output: [len(shape)]}
        Example(values, name=f"{name}_{kind.lower()}")
