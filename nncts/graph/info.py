"""What is known of a case without its tensors: enough to select it and to report on it."""

from enum import StrEnum
from typing import Annotated

import msgspec
from msgspec import Meta, Raw, Struct

Index = Annotated[int, Meta(ge=0, lt=2**31)]
_ANDROID_WORDS = {
    "quant8_asymm": "quant8",
    "quant8_asymm_signed": "quant8_signed",
    "quant8_symm_per_channel": "channelquant8",
}


BEYOND_STANDARD = "# nncts: beyond-standard"
"""The line by which a spec leaves NNAPI's limits."""


class Dialect(StrEnum):
    """Who defines an operation, or a use of one. A case has the last of those that it uses."""

    NNAPI = "nnapi"
    ONE = "one"
    """What Samsung's ONE adds: the `_EX` operations, and a few more types for NNAPI's."""
    MODERN = "modern"
    """Today's operations, types and forms. Only a model that is beyond the standard has them."""
    VENDOR = "vendor"


class CaseInfo(Struct, frozen=True, gc=False, omit_defaults=True):
    name: str
    """Android's name for the case."""
    line: int
    """Where its spec creates the example."""
    fingerprint: str
    """A digest of graph and values, which tells cases of one name apart."""
    operations: tuple[str, ...]
    """The operations under test, in every graph, without those that variations insert."""
    type: str
    """The label of the data type that the case is chiefly about."""
    types: tuple[str, ...]
    """The labels of all its data tensors' types."""
    variations: tuple[str, ...]
    expect_failure: bool = False
    nodes: tuple[int, ...] = ()
    """For a part of a model file: the places of its nodes among the model's."""

    @property
    def traits(self) -> set[str]:
        """The words that find it as a variation, in lower case. A case written in float16 is as
        much a float16 case as one converted to it."""
        return {
            *map(str.lower, self.variations),
            self.type,
            _ANDROID_WORDS.get(self.type, self.type),
        }


class Lifetimes(Struct, frozen=True, array_like=True, gc=False):
    """Operands of a single operation that a variation moves, by their indices in its graph."""

    as_inputs: tuple[Index, ...] = ()
    """Constants that become inputs."""
    behind_add: tuple[Index, ...] = ()
    """Inputs, or outputs, that become internal: an ADD of zero joins each to a new one."""


NO_BODY = Raw(msgspec.msgpack.encode(None))


class PackedCase(Struct, frozen=True, array_like=True, gc=False):
    """A case as it travels between processes; only its receiver decodes `body`."""

    info: CaseInfo
    body: Raw
    """The case before `lifetimes`. A bare summary has `NO_BODY`, and no fingerprint."""
    lifetimes: Lifetimes = Lifetimes()


class BackendInfo(Struct, frozen=True, omit_defaults=True):
    """What a backend says of itself, for results to record."""

    runtime: str = ""
    """The runtime's name and version."""
    device: str = ""
    """The device, delegate or provider under test, with its version if it has one."""
    devices: tuple[str, ...] = ()
    """All that it could have used."""
