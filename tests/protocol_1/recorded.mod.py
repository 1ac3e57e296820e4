x = Input("x", "TENSOR_QUANT8_ASYMM", "{3}, 0.5, 10")
y = Output("y", "TENSOR_QUANT8_ASYMM", "{3}, 0.5, 10")
Model().Operation("ADD", x, Parameter("z", "TENSOR_QUANT8_ASYMM", "{1}, 0.5, 10", [12]), 0).To(y)
Example({x: [3, 20, 200], y: [5, 22, 202]}, name="add").DisableLifeTimeVariation()

x, y = Input("x", ("TENSOR_FLOAT32", [2])), Output("y", ("TENSOR_FLOAT32", [2]))
Model().Operation("GATHER", x, 7, [0, 1]).To(y)
Example({x: [1, 2], y: [1, 2]}, name="invalid").DisableLifeTimeVariation().ExpectFailure()
