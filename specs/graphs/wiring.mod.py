"""How operations are wired together. Expected values are the same steps in NumPy.

Drivers fuse neighbors, fold constants and reuse buffers; each case is one where that can go wrong.
All values are whole numbers that every type holds exactly.
"""

import numpy as np

DATA = ("TENSOR_FLOAT32", [3, 7])
NONE, RELU = 0, 1
x = (np.arange(21) * 8 % 21 - 10).reshape(3, 7)
y = (np.arange(21) * 5 % 13 - 6).reshape(3, 7)
row = np.array([4, -9, 0, 7, -2, 11, 5])


def start(name):
    return Model(name), Input("a", DATA), Internal("t", DATA), Output("output", DATA)


def constant(array):
    return Parameter("constant", ("TENSOR_FLOAT32", list(array.shape)), array.ravel().tolist())


def finish(arrays):
    values = {operand: array.ravel().tolist() for operand, array in arrays.items()}
    unsigned = DataTypeConverter("quant8", scale=0.5, zeroPoint=110)
    signed = DataTypeConverter("quant8_signed", scale=0.5, zeroPoint=13)
    Example(values).AddVariations("relaxed", "float16", unsigned, signed)


model, a, _, output = start("one_operand_twice")
model.Operation("ADD", a, a, NONE).To(output)
finish({a: x, output: 2 * x})

model, a, _, output = start("constant_first")
model.Operation("SUB", constant(row), a, NONE).To(output)
finish({a: x, output: row - x})

model, a, t, output = start("operation_on_constants")
model.Operation("SUB", constant(y), constant(row), NONE).To(t)
model.Operation("ADD", a, t, NONE).To(output)
finish({a: x, output: x + y - row})

model, a, t, output = start("shared_constant")
shared = constant(y)
model.Operation("SUB", a, shared, RELU).To(t).Operation("SUB", shared, t, NONE).To(output)
finish({a: x, output: y - (x - y).clip(0)})

# RELU must neither overwrite its input nor be fused into the operation that made it.
model, a, t, output = start("value_read_again_after_relu")
rectified = Internal("rectified", DATA)
model.Operation("ADD", a, constant(row), NONE).To(t).Operation("RELU", t).To(rectified)
model.Operation("ADD", rectified, t, NONE).To(output)
finish({a: x, output: (x + row).clip(0) + x + row})

model, a, _, output = start("output_feeds_an_operation")
early = Output("early", DATA)
model.Operation("ADD", a, constant(row), NONE).To(early).Operation("RELU6", early).To(output)
finish({a: x, early: x + row, output: (x + row).clip(0, 6)})

model, a, t, output = start("relu6_after_a_fused_relu1")
model.Operation("SUB", a, constant(y), 2).To(t)
rectified = Internal("rectified", DATA)
model.Operation("RELU6", t).To(rectified).Operation("MUL", rectified, a, NONE).To(output)
finish({a: x, output: (x - y).clip(0, 1) * x})

# The two steps give back the shape, but not the order.
model, a, _, output = start("transpose_then_reshape")
turned = Internal("turned", ("TENSOR_FLOAT32", [7, 3]))
model.Operation("TRANSPOSE", a, [1, 0]).To(turned).Operation("RESHAPE", turned, [3, 7]).To(output)
finish({a: x, output: x.T})

# Padding that is folded into the pooling would no longer count as zeros.
model = Model("pad_then_max_pool")
image = Input("image", ("TENSOR_FLOAT32", [1, 3, 7, 1]))
padded = Internal("padded", ("TENSOR_FLOAT32", [1, 4, 9, 1]))
output = Output("output", ("TENSOR_FLOAT32", [1, 2, 3, 1]))
widths = Parameter("paddings", ("TENSOR_INT32", [4, 2]), [0, 0, 1, 0, 0, 2, 0, 0])
model.Operation("PAD", image, widths).To(padded)
model.Operation("MAX_POOL_2D", padded, 2, 3, 2, 3, 2, NONE).To(output)
finish({image: x - 20, output: np.pad(x - 20, [(1, 0), (0, 2)]).reshape(2, 2, 3, 3).max((1, 3))})
