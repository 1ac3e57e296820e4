"""ONNX as a target: the operators for each node, and the file around them."""

from typing import Any

import onnx

from nncts import __version__
from nncts.convert.converted import Converted, Written
from nncts.convert.lowering import Lowered, Node, Symbol, Target, adaptations
from nncts.convert.onnx import control_flow, indexing, layers, sparse
from nncts.convert.onnx.rules import breaks_rules
from nncts.convert.onnx.writer import ELEMENT_TYPES, Entry, OnnxFile, OnnxWriter, describe
from nncts.graph.types import I32, NNAPI_TYPES

OPSET = 21
IR_VERSION = 10


def direct(kind: str, *names: str, **attributes: str) -> Entry:
    """One operator. `names` are its inputs; `attributes` gives the argument for each of those."""

    def write(g: OnnxWriter, outputs: list[Symbol], **named: Any) -> Symbol:
        settings = {attribute: named[name] for attribute, name in attributes.items()}
        return g.op(kind, *[named[name] for name in names], type=outputs[0].type, **settings)

    return write


def _cast(g: OnnxWriter, input: Symbol, outputs: list[Symbol]) -> Symbol:
    return g.op("Cast", input, type=outputs[0].type, to=ELEMENT_TYPES[outputs[0].type])


_UNARY = {
    "ABS": "Abs", "COS_EX": "Cos", "EXP": "Exp", "FLOOR": "Floor", "HARD_SWISH": "HardSwish",
    "LOG": "Log", "LOGICAL_NOT": "Not", "LOGISTIC": "Sigmoid", "NEG": "Neg", "RELU": "Relu",
    "RECIPROCAL": "Reciprocal", "ROUND_EX": "Round", "SIN": "Sin", "SQRT": "Sqrt", "TANH": "Tanh",
}  # fmt: skip
_ORDERINGS = {
    "GREATER": "Greater", "GREATER_EQUAL": "GreaterOrEqual",
    "LESS": "Less", "LESS_EQUAL": "LessOrEqual",
}  # fmt: skip
_BINARY = {
    "ADD": "Add", "SUB": "Sub", "MUL": "Mul", "DIV": "Div", "POW": "Pow", "MAXIMUM": "Max",
    "MINIMUM": "Min", "LOGICAL_AND": "And", "LOGICAL_OR": "Or", "EQUAL": "Equal",
    "BATCH_MATMUL": "MatMul", **_ORDERINGS,
}  # fmt: skip

ENTRIES: dict[str, Entry] = {
    **{op: direct(kind, "input") for op, kind in _UNARY.items()},
    **{op: direct(kind, "a", "b") for op, kind in _BINARY.items()},
    **control_flow.ENTRIES,
    **indexing.ENTRIES,
    **layers.ENTRIES,
    "CAST": _cast,
    "CLAMP": direct("Clip", "input", "low", "high"),
    "CONCATENATION": lambda g, inputs, axis, **_: g.op("Concat", *inputs, axis=axis),
    "DENSIFY": sparse.densify,
    "DEPTH_TO_SPACE": direct("DepthToSpace", "input", blocksize="block_size"),
    "EINSUM_EX": lambda g, inputs, equation, **_: g.op("Einsum", *inputs, equation=equation),
    "ELU": direct("Elu", "input", alpha="alpha"),
    "EMBEDDING_LOOKUP": direct("Gather", "values", "lookups"),
    "EXPAND_DIMS": lambda g, input, axis, **_: g.op("Unsqueeze", input, [axis]),
    "GATHER": direct("Gather", "input", "indices", axis="axis"),
    "IDENTITY": lambda g, input, **_: input,
    "LAYER_NORM": direct(
        "LayerNormalization", "input", "scale", "bias", axis="axis", epsilon="epsilon"
    ),
    "LOG_SOFTMAX": direct("LogSoftmax", "input", axis="axis"),
    "PRELU": direct("PRelu", "input", "alpha"),
    "RANK": lambda g, input, **_: g.cast(g.op("Size", g.shape_of(input)), I32),
    "RELU1": lambda g, input, **_: g.op("Clip", input, -1, 1),
    "RELU6": lambda g, input, **_: g.op("Clip", input, 0, 6),
    "SELECT": direct("Where", "condition", "a", "b"),
    "SHAPE_EX": lambda g, input, **_: g.cast(g.shape_of(input), I32),
    "SOFTMAX": direct("Softmax", "input", axis="axis"),
    "SPACE_TO_DEPTH": direct("SpaceToDepth", "input", blocksize="block_size"),
}


def _slope_is_wider(node: Node) -> bool:
    input, alpha = node["input"].shape, node["alpha"].shape
    if input is None or alpha is None or len(alpha) > len(input):
        return True
    pairs = zip(reversed(alpha), reversed(input), strict=False)
    return any(size is None or size not in (1, wanted) for size, wanted in pairs)


TARGET = Target(
    "ONNX",
    frozenset(NNAPI_TYPES),
    ENTRIES,
    declines={
        **dict.fromkeys(("SOFTMAX", "LOG_SOFTMAX"), lambda node: node["beta"] != 1),
        "MIRROR_PAD": lambda node: node["mode"] != indexing.REFLECT,
        "PRELU": _slope_is_wider,
    },
    adaptations={
        **{op: [adaptations.order_booleans] for op in _ORDERINGS},
        "BATCH_MATMUL": [adaptations.transpose_factors],
        "CAST": [adaptations.saturate_cast],
        "FULLY_CONNECTED": [adaptations.input_as_rows],
        "LOCAL_RESPONSE_NORMALIZATION": [adaptations.axis_as_channels],
        "TOPK_V2": [adaptations.prefer_last_of_equals],
    },
    channels_first=True,
    qdq=True,
)


def write(lowered: Lowered) -> Written:
    document = onnx.ModelProto(
        ir_version=IR_VERSION, producer_name="nncts", producer_version=__version__
    )
    document.opset_import.add(domain="", version=OPSET)
    document.graph.name = "main"
    file, main = OnnxFile(lowered, ENTRIES, document.graph), lowered.main
    g = OnnxWriter(file, document.graph)
    for output in g.write(main, main.inputs):
        g.add_output(output, output.shape)
    fed = [symbol for symbol in main.inputs if file.names[symbol] in file.read]
    for symbol in fed:
        describe(document.graph.input.add(name=file.names[symbol]), symbol.type, symbol.shape)
    converted = Converted.of(lowered, document.SerializeToString(), fed, file.on_constants)
    values = {file.names[symbol]: symbol.data for symbol in fed}
    # A runtime says the same of a wrong type as of one that it lacks, so that is no test.
    return converted, lambda: not file.ill_typed and breaks_rules(converted.content, values)
