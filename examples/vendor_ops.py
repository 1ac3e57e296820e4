"""A vendor's operation: `nncts run examples/leaky_relu.mod.py --plugin examples.vendor_ops`."""

import numpy as np

from nncts.api import (
    FLOAT,
    FLOATS,
    QUANT8,
    Arg,
    Array,
    Between,
    ModelBuilder,
    Op,
    OperandIndex,
    Tensor,
    gives,
    scalar,
    takes,
)


def leaky_relu(input: Tensor, slope: float) -> Array:
    # `real` dequantizes, and a float result is quantized to fit the output.
    return np.where(input.real < 0, input.real * slope, input.real)


def as_prelu(
    builder: ModelBuilder, outputs: list[OperandIndex], input: OperandIndex, slope: float
) -> None:
    """The same from a standard operation, for runtimes that lack the vendor's."""
    type = builder.operands[input].type
    if type.is_quantized:  # One step of this scale is the slope.
        alpha = builder.constant([1 if slope else 0], type, scale=slope or 1)
    else:
        alpha = builder.constant([slope], type)
    builder.add("PRELU", input, alpha, to=outputs)


OPERATIONS = (
    Op(
        name="ACME_LEAKY_RELU",
        code=0,
        extension="com.example.acme",
        tflite_custom="AcmeLeakyRelu",
        types=FLOATS + QUANT8,
        forms=takes(Arg("input", rank=(1, 4)), scalar("slope", FLOAT, Between(0, 1))),
        outputs=gives(Arg("output")),
        kernel=leaky_relu,
        decomposition=as_prelu,
    ),
)
