# nncts: beyond-standard
# The RELU's result is stored as float8, which has negative values, so the RELU must stay.
input = Input("input", ("TENSOR_FLOAT32", [2]))
rectified = Internal("rectified", ("TENSOR_FLOAT32", [2]))
stored = Internal("stored", ("TENSOR_FLOAT8_E4M3FN", [2], 0.5, 0))
output = Output("output", ("TENSOR_FLOAT32", [2]))
model = Model().Operation("RELU", input).To(rectified)
model.Operation("QUANTIZE", rectified).To(stored).Operation("DEQUANTIZE", stored).To(output)
Example({input: [-2, 3], output: [0, 3]}).DisableLifeTimeVariation()
