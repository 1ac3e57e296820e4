"""A vendor's operation: `nncts run examples/leaky_relu.mod.py --plugin examples.vendor_ops`."""

import numpy as np

from nncts.api import FLOAT, FLOATS, QUANT8, Arg, Array, Between, Op, Tensor, gives, scalar, takes


def leaky_relu(input: Tensor, slope: float) -> Array:
    # `real` dequantizes, and a float result is quantized to fit the output.
    return np.where(input.real < 0, input.real * slope, input.real)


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
    ),
)
