# A convolution of a padded image, whose output is one column wide.

input = Input("input", ("TENSOR_FLOAT32", [2, 3, 1, 1]))
filter = Input("filter", ("TENSOR_FLOAT32", [1, 3, 3, 1]))
bias = Input("bias", ("TENSOR_FLOAT32", [1]))
pad_left = Int32Scalar("pad_left", 2)
pad_right = Int32Scalar("pad_right", 1)
pad_top = Int32Scalar("pad_top", 0)
pad_bottom = Int32Scalar("pad_bottom", 1)
stride_width = Int32Scalar("stride_width", 2)
stride_height = Int32Scalar("stride_height", 1)
activation = Int32Scalar("activation", 0)
output = Output("output", ("TENSOR_FLOAT32", [2, 2, 1, 1]))
model = Model()
model.Operation(
    "CONV_2D",
    input,
    filter,
    bias,
    pad_left,
    pad_right,
    pad_top,
    pad_bottom,
    stride_width,
    stride_height,
    activation,
).To(output)

example = Example(
    {
        input: [-1.0, 1.0, -4.0, 4.0, -1.0, 4.0],
        filter: [3.0, 2.0, 3.0, 4.0, 3.0, -1.0, 4.0, -3.0, -3.0],
        bias: [4.0],
        output: [12.0, 11.0, 5.0, -3.0],
    },
    model=model,
)
example.DisableLifeTimeVariation()
