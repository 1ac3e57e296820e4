"""Element-wise operations and reductions, each breaking one rule. A driver must refuse them."""

import math

F32, F16, I32, B8 = "TENSOR_FLOAT32", "TENSOR_FLOAT16", "TENSOR_INT32", "TENSOR_BOOL8"
Q8, SIGNED = "TENSOR_QUANT8_ASYMM", "TENSOR_QUANT8_ASYMM_SIGNED"


def reject(name, operation, arguments, *results):
    """A tuple stands for a tensor of that type, filled with ones."""
    operands = [Input("input", a) if isinstance(a, tuple) else a for a in arguments]
    outputs = [Output("output", result) for result in results]
    Model(operation.lower()).Operation(operation, *operands).To(outputs)
    tensors = zip([*operands, *outputs], [*arguments, *results], strict=True)
    values = {o: [1] * math.prod(kind[1]) for o, kind in tensors if isinstance(kind, tuple)}
    Example(values, name=name).ExpectFailure().DisableLifeTimeVariation()


X, OTHER, FLAGS, WHOLE = (F32, [2, 3]), (F32, [2, 4]), (B8, [2, 3]), (I32, [2, 3])
BYTES, RANK_5 = (Q8, [2, 3], 0.5, 100), (F32, [1, 2, 1, 2, 3])

for operation in "ADD", "SUB", "MUL", "DIV":
    reject("no_broadcast", operation, [X, OTHER, 0], OTHER)
    reject("mixed_types", operation, [X, (F16, [2, 3]), 0], X)
    reject("unknown_activation", operation, [X, X, 7], X)
    reject("activation_on_int32", operation, [WHOLE, WHOLE, 1], WHOLE)
    reject("rank_5", operation, [RANK_5, RANK_5, 0], RANK_5)
reject("quantized", "DIV", [BYTES, BYTES, 0], BYTES)
reject("signed_with_unsigned", "ADD", [BYTES, (SIGNED, [2, 3], 0.5, 100), 0], BYTES)
reject("no_activation_argument", "ADD", [X, X], X)

for operation in "MAXIMUM", "MINIMUM", "POW", "PRELU":
    reject("no_broadcast", operation, [X, OTHER], OTHER)
for operation in "EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL":
    reject("no_broadcast", operation, [X, OTHER], (B8, [2, 4]))
    reject("mixed_types", operation, [X, WHOLE], FLAGS)
for operation in "LOGICAL_AND", "LOGICAL_OR":
    reject("no_broadcast", operation, [FLAGS, (B8, [2, 4])], (B8, [2, 4]))
reject("float_input", "LOGICAL_NOT", [X], X)
reject("shapes_differ", "SELECT", [FLAGS, X, OTHER], X)
reject("float_condition", "SELECT", [X, X, X], X)

for operation in "ABS", "NEG", "EXP", "LOG", "SIN", "SQRT", "RSQRT", "FLOOR", "HARD_SWISH":
    reject("output_of_another_type", operation, [X], (F16, [2, 3]))
for operation in "RELU", "RELU1", "RELU6", "LOGISTIC", "TANH":
    reject("int32", operation, [WHOLE], WHOLE)
for operation in "LOGISTIC", "TANH":
    reject("free_output_scale", operation, [BYTES], BYTES)
reject("integer_alpha", "ELU", [X, 1], X)

reject("float_output", "QUANTIZE", [X], X)
reject("float_input", "DEQUANTIZE", [X], X)
reject("signed_to_float", "CAST", [(SIGNED, [2, 3], 0.5, 0)], X)

reject("axis_past_the_rank", "MEAN", [X, [2], 0], (F32, [2]))
for operation in "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD", "REDUCE_SUM":
    reject("axis_past_the_rank", operation, [X, [2], False], (F32, [2]))
for operation in "REDUCE_ALL", "REDUCE_ANY":
    reject("axis_before_the_first", operation, [FLAGS, [-3], False], (B8, [2]))
for operation in "ARGMAX", "ARGMIN":
    reject("axis_past_the_rank", operation, [X, 2], (I32, [2]))
reject("k_past_the_row", "TOPK_V2", [X, 4], OTHER, (I32, [2, 4]))
