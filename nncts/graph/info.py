"""What is known of a case without its tensors: enough to select it and to report on it."""

import zlib
from collections.abc import Iterable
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


CONVERSIONS = "type conversions"
"""The family of operations whose output's type matters as much as their input's."""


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
    dialect: Dialect | None = None
    """None in the results of releases that did not record it."""
    about: tuple[str, ...] = ()
    """The operations that it is about, where the others only serve them. Read `subjects`."""
    families: tuple[str, ...] = ()
    """That of each of `operations`; empty for one that is in none, and where none is."""
    forms: tuple[int, ...] = ()
    """Digests of what it exercises, such as a stride of 2, for `--sample`. Results lack them."""

    @property
    def subjects(self) -> tuple[str, ...]:
        """The operations that its outcome counts for or against."""
        return self.about or self.operations

    @property
    def traits(self) -> set[str]:
        """The words that find it as a variation, in lower case. A case written in float16 is as
        much a float16 case as one converted to it."""
        return {
            *self._dialects(),
            *["invalid"] * self.expect_failure,
            *map(str.lower, self.variations),
            self.type,
            _ANDROID_WORDS.get(self.type, self.type),
        }

    def _dialects(self) -> list[str]:
        if self.dialect:
            return [self.dialect.value]
        if any("." in name for name in self.operations):  # Native nodes are in no dialect.
            return []
        # The releases that recorded no dialect knew ONE's operations by their suffix.
        is_ones = any(name.endswith("_EX") for name in self.operations)
        return [Dialect.ONE.value if is_ones else Dialect.NNAPI.value]


def form_digests(forms: Iterable[object]) -> tuple[int, ...]:
    return tuple(sorted({zlib.crc32(msgspec.msgpack.encode(form)) for form in forms}))


class Lifetimes(Struct, frozen=True, array_like=True, gc=False):
    """Operands of a single operation that a variation moves, by their indices in its graph."""

    as_inputs: tuple[Index, ...] = ()
    """Constants that become inputs."""
    behind_add: tuple[Index, ...] = ()
    """Inputs, or outputs, that become internal: an ADD of zero joins each to a new one."""


class PackedCase(Struct, frozen=True, array_like=True, gc=False):
    """A case as it travels between processes; only its receiver decodes `body`."""

    info: CaseInfo
    body: Raw
    """The case before `lifetimes`."""
    lifetimes: Lifetimes = Lifetimes()
    store: str = ""
    """For a case from a model file: the folder with its tensors. `body` only names its part."""


class BackendInfo(Struct, frozen=True, omit_defaults=True):
    """What a backend says of itself, for results to record."""

    runtime: str = ""
    """The runtime's name and version."""
    device: str = ""
    """The device, delegate or provider under test, with its version if it has one."""
    devices: tuple[str, ...] = ()
    """All that it could have used."""
