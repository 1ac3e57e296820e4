"""IF. Expected values are the chosen branch's arithmetic, in NumPy."""

import numpy as np

FLAG, DATA = ("TENSOR_BOOL8", [1]), ("TENSOR_FLOAT32", [3, 5])
x, y = (np.arange(15) * 7 % 15 - 7) * 3, np.arange(15) * 4 % 11 - 3


def branch(first, second):
    """A model with two outputs: `first` of (a, b), and `second` of (b, a)."""
    a, b, p, q = Input("a", DATA), Input("b", DATA), Output("p", DATA), Output("q", DATA)
    model = Model().IdentifyInputs(a, b).IdentifyOutputs(p, q)
    return model.Operation(first, a, b, 0).To(p).Operation(second, b, a, 0).To(q)


def add_types(example):
    unsigned = DataTypeConverter("quant8", scale=1.0, zeroPoint=120)
    signed = DataTypeConverter("quant8_signed", scale=1.0, zeroPoint=-9)
    example.AddVariations("relaxed", "float16", "int32", unsigned, signed)


for taken in True, False:
    results = [x + y, y - x] if taken else [x - y, y + x]
    for source in "input", "constant", "computed":
        branches = branch("ADD", "SUB"), branch("SUB", "ADD")
        a, b, p, q = Input("a", DATA), Input("b", DATA), Output("p", DATA), Output("q", DATA)
        values = {o: v.tolist() for o, v in zip([a, b, p, q], [x, y, *results], strict=True)}
        model = Model()
        if source == "input":
            condition = Input("condition", FLAG)
            values[condition] = [taken]
        elif source == "constant":
            condition = Parameter("condition", FLAG, [taken])
        else:
            opposite, condition = Input("opposite", FLAG), Internal("condition", FLAG)
            model.Operation("LOGICAL_NOT", opposite).To(condition)
            values[opposite] = [not taken]
        model.Operation("IF", condition, *branches, a, b).To(p, q)
        add_types(Example(values, model=model, name=f"{source}_{str(taken).lower()}"))
