"""The payloads other than a model: greetings, tensors and failures."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from nncts.backends.base import Inputs
from nncts.backends.protocol.fields import Malformed, Reader, blob, numbers, several, text, word
from nncts.errors import (
    AdapterFault,
    BackendUnavailable,
    ConfirmedFailure,
    DriverCrash,
    DriverError,
    LoopTimeout,
    Rejected,
    RigFault,
    Unsupported,
    WrongFormat,
)
from nncts.graph.info import BackendInfo
from nncts.graph.model import MAX_RANK, Array, Graph
from nncts.graph.types import OperandType

FIRST_VERSION, NEWEST_VERSION = 1, 2
_ONE_DEVICE = 1
_SUPERVISED = 2
_NEGOTIATES = 4


REASONS: dict[int, type[Exception]] = {
    1: Unsupported,
    2: Rejected,
    3: LoopTimeout,
    4: DriverError,
    5: DriverCrash,
    6: RigFault,
    7: BackendUnavailable,
    8: AdapterFault,
    9: WrongFormat,
    10: ConfirmedFailure,
}
_REASON_OF = {kind: reason for reason, kind in REASONS.items()}


class Hello(Struct, frozen=True):
    info: BackendInfo
    one_device: bool
    """Several copies of the driver would share one device."""
    supervised: bool
    """If the driver dies, a DIED frame says so."""
    version: int = FIRST_VERSION
    """What both ends speak from now on."""
    newest: int = FIRST_VERSION
    """The newest version that the driver's end could speak."""

    def encode(self) -> bytes:
        flags = _ONE_DEVICE * self.one_device | _SUPERVISED * self.supervised | _NEGOTIATES
        names = text(self.info.runtime) + text(self.info.device) + encode_texts(self.info.devices)
        return word(self.version) + word(flags) + names + word(self.newest)

    @classmethod
    def decode(cls, reader: Reader) -> "Hello":
        version, flags = decode_version(reader), reader.word()
        info = BackendInfo(reader.text(), reader.text(), reader.texts())
        newest = reader.word() if flags & _NEGOTIATES else version
        return cls(info, bool(flags & _ONE_DEVICE), bool(flags & _SUPERVISED), version, newest)


def decode_version(reader: Reader) -> int:
    if not FIRST_VERSION <= (version := reader.word()) <= NEWEST_VERSION:
        raise BackendUnavailable(
            f"one end speaks version {version} of the driver protocol, "
            f"and the other {FIRST_VERSION} to {NEWEST_VERSION}",
            "use the same release of nncts at both ends",
        )
    return version


def encode_texts(texts: Sequence[str]) -> bytes:
    return several([text(item) for item in texts])


def encode_failure(error: Exception, version: int = NEWEST_VERSION) -> bytes:
    if isinstance(error, WrongFormat) and version == 1:
        error = Unsupported(str(error))
    if isinstance(error, ConfirmedFailure) and version == 1:
        error = DriverError(str(error))
    kind = next((kind for kind in type(error).__mro__ if kind in _REASON_OF), None)
    if kind is None:
        return encode_failure(AdapterFault(f"{type(error).__name__}: {error}"))
    hint = getattr(error, "hint", "")
    return word(_REASON_OF[kind]) + text(f"{error}; {hint}" if hint else str(error))


def decode_failure(reader: Reader) -> Exception:
    reason = reader.word()
    if reason not in REASONS:
        raise Malformed(f"it fails for the unknown reason {reason}")
    return REASONS[reason](reader.text())


def encode_tensors(tensors: Inputs) -> bytes:
    return several(
        [
            word(0) if values is None else word(1) + numbers(values.shape) + blob(values.tobytes())
            for values in tensors
        ]
    )


def decode_tensors(reader: Reader, graph: Graph, indices: Sequence[int]) -> list[Array | None]:
    """A writable array, or None, for each of these operands."""
    if (count := reader.word()) != len(indices):
        raise Malformed(f"it has {count} tensors, where the model has {len(indices)}")
    types = [graph.operands[index].type for index in indices]
    return [_decode_tensor(reader, type) if reader.word() else None for type in types]


def _decode_tensor(reader: Reader, type: OperandType) -> Array:
    shape, data = reader.numbers(), reader.blob()
    if len(shape) > MAX_RANK:
        raise Malformed(f"a tensor has rank {len(shape)}, past the limit of {MAX_RANK}")
    if len(data) != math.prod(shape) * type.itemsize:
        raise Malformed(f"a {type} of shape {list(shape)} has {len(data)} bytes")
    try:
        return np.ndarray(shape, type.dtype, bytearray(data))
    except ValueError:  # It is empty, yet its other dimensions overflow.
        raise Malformed(f"a tensor has the impossible shape {list(shape)}") from None
