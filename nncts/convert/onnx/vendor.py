"""A vendor's operation, as the ONNX operator that its declaration names."""

from typing import Any

from onnx import defs

from nncts.convert.lowering import Symbol
from nncts.convert.lowering.graph import require
from nncts.convert.onnx.opsets import least_opset
from nncts.convert.onnx.writer import OnnxWriter, describe


def custom(
    g: OnnxWriter, inputs: list[Symbol], outputs: list[Symbol], name: str, **named: Any
) -> list[Symbol]:
    domain, _, kind = name.rpartition(".")
    types = [output.type for output in outputs]
    if domain in ("", "ai.onnx"):
        return g.ops(kind, inputs, types, **_attributes(kind, inputs, **named))
    results = g.ops(kind, inputs, types, domain, **named["options"])
    # Nothing else tells a reader that lacks the definition what the results are.
    for result, output in zip(results, outputs, strict=True):
        describe(g.graph.value_info.add(name=g.file.name(result)), output.type, output.shape)
    return results


def _attributes(
    kind: str, inputs: list[Symbol], options: dict[str, Any], words: dict[str, str]
) -> dict[str, Any]:
    """For one of ONNX's own operators, each of the type that its definition gives."""
    opset = least_opset(kind, tuple([each.type if each else None for each in inputs]))
    defined, attributes = defs.get_schema(kind, opset).attributes, {}
    for name, value in options.items():
        require(name in defined, f'has the argument "{name}", which is no attribute of {kind}')
        if defined[name].type == defs.OpSchema.AttrType.STRING:
            value = words.get(name, value)
        elif defined[name].type == defs.OpSchema.AttrType.FLOAT:
            value = float(value)
        attributes[name] = value
    return attributes
