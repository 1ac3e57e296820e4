"""What LiteRT means by an error message: lack of support, an invalid model, or a failure.

Its kernels report all three alike, so only their words tell. In doubt a refusal is not Rejected,
because that would pass an `ExpectFailure` case.
"""

import re
from collections.abc import Sequence

from nncts.convert.tflite.graph import Node, Subgraph
from nncts.errors import DriverError, Rejected, Unsupported
from nncts.graph.types import B8, F16, F32, I32

# The innermost node comes first, and then each IF or WHILE around it.
_NODE = re.compile(r"Node number (\d+) \(([^)]*)\) failed to (?:prepare|invoke)\.")
_MISSING = re.compile(r"unresolved custom op: (\S+?)\.\s|Didn't find op for builtin opcode '(\w+)'")
_FAILURE = re.compile(r"overflow|alloc|too many|too large|nullptr|kTfLiteOk", re.IGNORECASE)
_TWO_TYPES = re.compile(r"\w+->type != \w+->type")
_TYPE = re.compile(r"(\b|_)types?\b|float32|int8", re.IGNORECASE)
_RANK_LIMIT = re.compile(r"(NumDimensions\(.*\)|dims(->size)?|rank) <=? (\d|k[A-Z]|\w+::)")
_LACKING = re.compile(r"support|implemented", re.IGNORECASE)
_INVALID = re.compile(
    r"was not true| != |invalid|must|has to|not broadcastable|out of bounds|higher than"
    r"|not an even split|division by 0|more than one -1|repeated",
    re.IGNORECASE,
)
# These check shapes before they find that they lack the type.
_LACKED_TYPES = {
    **dict.fromkeys(("GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL"), B8),
    "BATCH_MATMUL": I32,
}


def left_on_cpu(node: Node) -> Unsupported:
    return Unsupported(f"the delegate left {node.name} on the CPU")


def classify(message: str, subgraphs: Sequence[Subgraph], delegated: bool) -> Exception:
    """The exception for what the runtime said of a model. `delegated`: a delegate is under test."""
    if missing := _MISSING.search(message):
        return Unsupported(f"LiteRT has no kernel for {missing[1] or missing[2]}")
    found = _NODE.search(message)
    node = _find_node(subgraphs, int(found[1]), found[2]) if found else None
    if found is None or node is None:
        return DriverError(_readable(message))
    if delegated and node.tested:
        return left_on_cpu(node)
    cause = message[: found.start()]
    if reason := _lack_of_support(cause, node):
        return Unsupported(reason)
    if _FAILURE.search(cause) or not _INVALID.search(cause):
        return DriverError(_readable(message))
    if not node.tested:
        return Unsupported(f"LiteRT refuses a {node.name} that is not under test")
    for subgraph in subgraphs:
        if any(map(_may_be_refused_anyway, subgraph.nodes)):
            return Unsupported("LiteRT refuses the model, but might even if it were valid")
    return Rejected(_readable(message))


def _find_node(subgraphs: Sequence[Subgraph], number: int, name: str) -> Node | None:
    """None for a delegate's node. LiteRT names no subgraph, so of several the untested one wins."""
    nodes = [graph.nodes[number] for graph in subgraphs if number < len(graph.nodes)]
    return min((n for n in nodes if n.name == name), key=lambda n: n.tested, default=None)


def _lack_of_support(cause: str, node: Node) -> str:
    if node.limit:
        return f"LiteRT's {node.name} does not support {node.limit}"
    if node.ill_typed and _TWO_TYPES.search(cause):
        return ""
    # Reductions give no cause at all for a type that they lack.
    if _TYPE.search(cause) or (not cause and _is_float16(node)):
        return f"LiteRT's {node.name} does not support {_types(node)}"
    if _RANK_LIMIT.search(cause) or _LACKING.search(cause):
        return f"LiteRT's {node.name} does not support this rank or these arguments"
    return ""


def _types(node: Node) -> str:
    if node.ill_typed or node.name in ("IF", "WHILE"):
        return "these types"
    types = dict.fromkeys(tensor.type.dtype for tensor in node.inputs if tensor)
    # Beside other types, int32 is only that of shapes, indices and biases.
    return " with ".join([type for type in types if type != "int32"] or types)


def _is_float16(node: Node) -> bool:
    types = {tensor.type for tensor in node.inputs if tensor}
    return F16 in types and F32 not in types


def _may_be_refused_anyway(node: Node) -> bool:
    lacks_type = any(t and t.type is _LACKED_TYPES.get(node.name) for t in node.inputs)
    return bool(node.limit) or lacks_type or (_is_float16(node) and node.name != "CAST")


def _readable(message: str) -> str:
    """LiteRT joins its messages with nothing between them."""
    return " ".join(_NODE.sub(r" \g<0>", message).split())
