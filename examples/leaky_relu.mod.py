"""ACME_LEAKY_RELU, which vendor_ops.py declares."""

x = Input("x", "TENSOR_FLOAT32", "{2, 3}")
y = Output("y", "TENSOR_FLOAT32", "{2, 3}")
Model().Operation("ACME_LEAKY_RELU", x, 0.25).To(y)

quant8 = DataTypeConverter().Identify(
    {x: ("TENSOR_QUANT8_ASYMM", 0.5, 128), y: ("TENSOR_QUANT8_ASYMM", 0.125, 64)}
)
Example({x: [-8, -2, -0.5, 0, 1.5, 7], y: [-2, -0.5, -0.125, 0, 1.5, 7]}).AddVariations(
    "relaxed", "float16", quant8
)
