"""Makes the case that a packed one stands for, whether a spec or a model file gave it."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from msgspec import Struct

from nncts.backends.setup import Setup
from nncts.compare.declared import with_bounds
from nncts.graph.case import Case, unpack
from nncts.graph.info import BackendInfo, PackedCase
from nncts.run.half_precision import in_half_precision
from nncts.run.messages import Bounding

if TYPE_CHECKING:
    from nncts.backends.references.chain import References


class MadeCase(Struct, frozen=True):
    case: Case
    reference: str = ""
    """What gave its expected values, if no spec did."""
    references: tuple[BackendInfo, ...] = ()
    """Those of them that can be under test too."""
    bounded: Callable[[Case], Case] | None = None
    """Adds the bounds that nncts works out, which only a case that has run needs."""

    def with_bounds(self, case: Case) -> Case:
        return self.bounded(case) if self.bounded else case


class CaseMaker:
    def __init__(self, reference: Setup | None = None, half_precision: bool = False) -> None:
        self._reference, self._half_precision = reference, half_precision
        self._references: References | None = None

    def make(self, packed: PackedCase, bounding: Bounding | None = None) -> MadeCase:
        """Raises ValueError if a spec's case is broken, and Unsupported if there is none."""
        if not packed.store:
            return self._declared(unpack(packed), bounding)
        from nncts.backends.references.chain import References
        from nncts.models.parts import build

        self._references = self._references or References(self._reference)
        built = build(packed, self._references)
        return MadeCase(
            self._as_sent(built.case, bool(built.bounded)),
            built.reference,
            built.references,
            built.bounded,
        )

    def _declared(self, case: Case, bounding: Bounding | None) -> MadeCase:
        if case.bounds and list(map(len, case.bounds)) != [4 * e.size for e in case.expected]:
            raise ValueError("its bounds do not fit its outputs")
        sent = self._as_sent(case, bool(case.bounds or bounding))
        if case.bounds and not sent.bounds:
            bounding = Bounding({})
        if bounding is None:
            return MadeCase(sent)
        plain = unpack(bounding.plain) if bounding.plain else None
        return MadeCase(sent, bounded=partial(with_bounds, stages=bounding.stages, plain=plain))

    def _as_sent(self, case: Case, gets_bounds: bool) -> Case:
        return in_half_precision(case, gets_bounds) if self._half_precision else case
