"""A vendor's operation as a TFLite custom operator."""

from nncts.convert.tflite.graph import Tensor
from nncts.convert.tflite.step import Step


def custom(step: Step) -> None:
    """Its tensors are the inputs, in order. Its scalars are a FlexBuffers map, by name."""
    from flatbuffers import flexbuffers

    inputs: list[Tensor | None] = []
    scalars = {}
    *_, declared = step.signature.form.variants()
    given = {arg.name for arg, _ in step.signature.inputs}
    for arg in declared:
        name = arg.name
        if arg.scalar and step[name] is not None:
            scalars[name] = step[name]
        elif not arg.scalar and name in given:
            inputs += step[name] if arg.repeated else [step[name]]
    node = step.compute(step.signature.op.tflite_custom, inputs)
    node.custom_options = bytes(flexbuffers.Dumps(scalars))
