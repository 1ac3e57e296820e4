# Both branches give the shape of their input.
def branch():
    tensor = Input("tensor", ("TENSOR_FLOAT32", [2, 3]))
    return Model().Operation("SHAPE_EX", tensor).To(Output("sizes", ("TENSOR_INT32", [2])))


condition = Input("condition", ("TENSOR_BOOL8", [1]))
input, shape = Input("input", ("TENSOR_FLOAT32", [2, 3])), Output("shape", ("TENSOR_INT32", [2]))
model = Model().Operation("IF", condition, branch(), branch(), input).To(shape)
Example({condition: [True], input: [0] * 6, shape: [2, 3]}, model=model).DisableLifeTimeVariation()
