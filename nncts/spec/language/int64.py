"""The operands that the variation "int64" converts."""

from nncts.errors import InvalidModel, UnknownOperation
from nncts.graph import model
from nncts.graph.types import F32, I32, I64, OperandType
from nncts.ops.decode import Signature, decode
from nncts.spec.draft import Draft
from nncts.spec.language.model import DraftOperation
from nncts.spec.language.operands import Operand, Option
from nncts.spec.language.place import SpecError


def widened_to_int64(draft: Draft) -> list[Operand]:
    """The float32 and int32 operands that every operation on them would take as int64."""
    slots = draft.slots
    chosen = {
        key: slot.source
        for key, slot in slots.items()
        if slot.type.type in (F32, I32, OperandType.FLOAT32, OperandType.INT32)
        and not (slot.type.scale or isinstance(slot.source, Option))
    }
    for operation in draft.operations:
        keys = operation.inputs + operation.outputs
        operands = tuple(model.Operand("", slots[k].type.type, (), slots[k].role) for k in keys)
        count, places = len(operation.inputs), tuple(range(len(keys)))
        call = model.Operation(operation.type, places[:count], places[count:])
        try:
            signature = decode(model.Graph(operands, (call,), (), ()), call)
        except (UnknownOperation, InvalidModel):
            # Nothing says more of such a call, so its tensors change and its scalars stay.
            staying = [key for key in keys if not slots[key].type.type.is_tensor]
        else:
            staying = _staying(signature, operation, draft)
        for key in staying:
            chosen.pop(key, None)
    if not chosen and not any(slot.subgraph for slot in slots.values()):
        raise SpecError('the variation "int64" finds no operand that could be int64')
    return list(chosen.values())


def _staying(signature: Signature, operation: DraftOperation, draft: Draft) -> list[int]:
    own = I64 if signature.type in (F32, I32) and I64 in signature.op.all_types else signature.type
    staying = []
    for arg, key in signature.paired(operation.inputs, operation.outputs):
        type = draft.slots[key].type.type
        still_fits = not type.is_tensor and arg.dialect_of(type, own)
        if still_fits or not arg.dialect_of(I64, own):
            staying.append(key)
    return staying
