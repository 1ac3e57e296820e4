"""What LiteRT means by an error message."""

import re
from collections.abc import Sequence

from nncts.backends import refusals
from nncts.backends.refusals import COMMON_FAILURES, LACK_OF_SUPPORT, Meaning, Refusal
from nncts.convert.outline import OMITTED, GraphOutline, NodeOutline
from nncts.errors import Unsupported
from nncts.graph.types import BF16, F16, F32, I32, OperandType

_ARGUMENT = r"(axis|axes|begin|size|shape|dim|ind(ex|ices)|pad|stride|rank|value|corners|scale)"
_INVALID = (
    rf"\.(cc|h)\b.*(was not true| != )|invalid {_ARGUMENT}|{_ARGUMENT}[\w ]* (must|has to)\b"
    r"|not broadcastable|(index|array is|axis) out of bounds|k is higher than|not an even split"
    r"|division by 0|more than one -1|repeated|over an empty axis"
)
"""A kernel's own check, or words about an argument. A bare "invalid" or "must" is not enough."""
_LACKED_TYPE = (
    r"type(\(\))? [!=]= |[!=]= kTfLite(B?Float|U?Int|Bool)|unknown (\w+ ){1,2}type"
    r"|\.(cc|h)\b.*type.* was not true"
    rf"|type is \d+, requires|^(?=.*(type|float|int\d))(?=.*({LACK_OF_SUPPORT}))"
)
"""A check of a type, or words for lack of support beside one. A type's name is not enough."""
_SCALES = r"num_scales must be 1 for per-layer quantization"
_LACKS = "LiteRT's {operator} does not support "
TABLE = (
    COMMON_FAILURES,
    Refusal(Meaning.FAILURE, r"too many|too large|nullptr|kTfLiteOk"),
    Refusal(
        Meaning.UNSUPPORTED,
        r"(unresolved custom op: |find op for builtin opcode ')(?P<missing>\S+?)(\.\s|')",
        "LiteRT has no kernel for {missing}",
    ),
    Refusal(
        Meaning.UNSUPPORTED,
        r"builtin_code out of range|not equal to supported version|Unsupported data type \d+ in",
        "the model is newer than this LiteRT",
    ),
    Refusal(
        Meaning.UNSUPPORTED,
        r"Some ops are not accelerated|operations are not supported by GPU delegate",
        "the accelerator left a node on the CPU",
    ),
    # LiteRT says why only once. Every failure of a delegate itself comes with words.
    Refusal(
        Meaning.UNSUPPORTED,
        r"only supports static-sized tensors"
        r"|^( ?ERROR: \S+ (└|Failed to create compiled model:)"
        r" Failed to modify graph with delegate)*$",
        "the delegate takes no graph whose shapes are found during the run",
        when="delegating",
    ),
    Refusal(Meaning.UNSUPPORTED, r"Variable tensors not yet supported|Tensor rank \S+ exceeds max"),
    Refusal(
        Meaning.UNSUPPORTED,
        r"^Unsupported dtype|tensor descriptor: \w+: Unsupported element",
        "CompiledModel has no buffers of this type",
    ),
    # It checks these as it reads the file, and a delegate has no part in that.
    Refusal(Meaning.UNSUPPORTED, _SCALES, "LiteRT refuses the file itself", when="delegating"),
    Refusal(Meaning.INVALID, _SCALES),
    # A delegate that has taken a node must run it.
    Refusal(Meaning.FAILURE, "", when="outside_kernels"),
    Refusal(Meaning.UNSUPPORTED, "", _LACKS + "{limit}", when="limit"),
    Refusal(Meaning.INVALID, r"\w+->type != \w+->type", when="ill_typed"),
    Refusal(Meaning.UNSUPPORTED, _LACKED_TYPE, _LACKS + "{types}"),
    # Reductions give no cause at all for a type that they lack.
    Refusal(Meaning.UNSUPPORTED, r"^Node number", _LACKS + "{types}", when="16_bit_float"),
    Refusal(
        Meaning.UNSUPPORTED,
        rf"(NumDimensions\(.*\)|dims(->size)?|rank) <=? (\d|k[A-Z]|\w+::)|{LACK_OF_SUPPORT}",
        _LACKS + "this rank or these arguments",
    ),
    Refusal(Meaning.UNSUPPORTED, _INVALID, "{doubt}", when="doubt"),
    Refusal(Meaning.INVALID, _INVALID),
)

# The innermost node comes first, and then each IF or WHILE around it.
_NODE = re.compile(r"Node number (\d+) \(([^)]*)\) failed to (?:prepare|invoke)\.")
# These check shapes before they find that they lack the type.
_LACKED_TYPES = {"BATCH_MATMUL": I32}


def left_on_cpu(node: NodeOutline, said: str = "") -> Unsupported:
    reason = f"the delegate left {node.operator} on the CPU"
    return Unsupported(f"{reason}: {' '.join(said.split())}" if said else reason)


def classify(
    message: str, graphs: Sequence[GraphOutline], delegated: bool, loading: bool
) -> Exception:
    """The exception for what the runtime said of a model. `delegated`: a delegate is under test."""
    message = _NODE.sub(r" \g<0>", message)  # LiteRT joins its messages with nothing between them.
    found = _NODE.search(message)
    place = _find_node(graphs, int(found[1]), found[2]) if found else None
    if place is None:
        return refusals.classify(
            TABLE, message, {"outside_kernels": True, "delegating": delegated and loading}
        )
    graph, node = place
    if delegated and node.tested:  # Then the words are a CPU kernel's, which is not under test.
        return left_on_cpu(node, message)
    doubt = _doubt(node, graphs)
    facts = {
        "operator": node.operator,
        "types": _type_names(graph, node),
        "16_bit_float": _is_16_bit_float(graph, node),
        "limit": node.limit,
        "ill_typed": node.ill_typed and not doubt,
        "doubt": doubt,
    }
    return refusals.classify(TABLE, message, facts)


def _find_node(
    graphs: Sequence[GraphOutline], number: int, operator: str
) -> tuple[GraphOutline, NodeOutline] | None:
    """None for a delegate's node. LiteRT names no subgraph, so of several the untested one wins."""
    places = [(graph, graph.nodes[number]) for graph in graphs if number < len(graph.nodes)]
    named = [place for place in places if place[1].operator == operator]
    return min(named, key=lambda place: place[1].tested, default=None)


def _doubt(refused: NodeOutline, graphs: Sequence[GraphOutline]) -> str:
    """Why a refusal that sounds like one of an invalid model may not be for the model's fault."""
    if not refused.tested:
        return f"LiteRT refuses a {refused.operator} that is not under test"
    for graph in graphs:
        for node in graph.nodes:
            lacks_type = _LACKED_TYPES.get(node.operator) in _input_types(graph, node)
            is_narrow = _is_16_bit_float(graph, node) and node.operator != "CAST"
            if node.limit or lacks_type or is_narrow:
                return "LiteRT refuses the model, but might even if it were valid"
    return ""


def _input_types(graph: GraphOutline, node: NodeOutline) -> list[OperandType]:
    return [graph.types[index] for index in node.inputs if index != OMITTED]


def _type_names(graph: GraphOutline, node: NodeOutline) -> str:
    if node.ill_typed or node.operator in ("IF", "WHILE"):
        return "these types"
    names = dict.fromkeys(type.dtype for type in _input_types(graph, node))
    # Beside other types, int32 is only that of shapes, indices and biases.
    return " with ".join([name for name in names if name != "int32"] or names)


def _is_16_bit_float(graph: GraphOutline, node: NodeOutline) -> bool:
    types = _input_types(graph, node)
    return (F16 in types or BF16 in types) and F32 not in types
