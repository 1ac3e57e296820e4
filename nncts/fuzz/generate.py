"""The cases of a seed. Each depends only on the seed, its number and the operations chosen."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from random import Random
from typing import Any

from nncts.backends.plugins import load_plugins
from nncts.errors import UnknownOperation, UsageError
from nncts.fuzz.build import CONTROL_FLOW, HALF_DEVICE, TWICE, Fuzzed
from nncts.fuzz.choices import Discard
from nncts.fuzz.control_flow import FORMS
from nncts.fuzz.motifs import MOTIFS, Motif, chain
from nncts.fuzz.random_call import BEYOND, own_types
from nncts.fuzz.sketch import MOST_CALLS, Sketch, Wire
from nncts.graph.info import Dialect
from nncts.ops.declaration import Op
from nncts.ops.registry import lookup, operations

_EVERY = 4
"""One case in so many is a graph, and one of an operation's turns goes beyond the standard."""
_TWICE_CHANCE, _CONTROL_FLOW_CHANCE, _LONG_CHANCE = 0.2, 0.12, 0.1
_TRIES = 1000
_TRIES_FOR_A_FORM = 20
_TRIES_FOR_A_MOTIF = 3


def chosen_operations(
    names: Sequence[str] = (), excluded: Sequence[str] = (), plugins: Sequence[str] = ()
) -> list[Op]:
    """Those named; by default, all that can be fuzzed."""
    load_plugins(plugins)
    wanted = _named("--op", names) or {op for op in operations().values() if not op.not_fuzzed}
    chosen = sorted(wanted - _named("--exclude-op", excluded), key=lambda op: op.name)
    if not chosen:
        raise UsageError("--exclude-op leaves no operation to fuzz")
    if all(op.name in FORMS for op in chosen):
        raise UsageError(f"--op: {chosen[0].name} needs another operation to put inside it")
    for op in chosen:
        if op.not_fuzzed:
            raise UsageError(f"--op: {op.name} cannot be fuzzed: {op.not_fuzzed}")
    return chosen


def _named(flag: str, names: Sequence[str]) -> set[Op]:
    known = {name.upper(): name for name in operations()}
    try:
        return {lookup(known.get(name.upper(), name)) for name in names}
    except UnknownOperation as error:
        raise UsageError(f"{flag}: {error}") from None


class Generator:
    """Combinations take turns, so none comes again before the others that it competes with."""

    def __init__(self, ops: Sequence[Op], seed: int, half_device: bool = False) -> None:
        self.names, self.seed, self.half_device = tuple(op.name for op in ops), seed, half_device
        self._ops = [op for op in ops if op.name not in FORMS]
        self._forms = [form for op in ops for form in FORMS.get(op.name, ())]
        self._motifs = [motif for motif in MOTIFS if set(motif.needs.split()) <= set(self.names)]
        self._motifs += [Motif(chain, "", ())] * max(len(self._motifs) // 5, 1)
        self._guests = Random(seed).sample(self._ops, len(self._ops))

    def case(self, index: int) -> Fuzzed:
        random = Random(f"{self.seed} {index}")
        is_graph, turn = _in_turn(index)
        common = {HALF_DEVICE: self.half_device, TWICE: random.random() < _TWICE_CHANCE}
        sketch, word = (self._graph if is_graph else self._single)(turn, common, random)
        return sketch.builder.finish(f"fuzz_{self.seed}_{index}_{word.lower()}")

    def _single(self, turn: int, common: dict[str, Any], random: Random) -> tuple[Sketch, str]:
        """Operations take turns, and each goes through its types and forms."""
        round, place = divmod(turn, len(self._ops))
        op = self._ops[place]
        beyond, round = _in_turn(round) if op.wider else (False, round)
        sketch = self._sketch(op, beyond, common, random)
        self._start(sketch, op, round)
        return sketch, op.name

    def _graph(self, turn: int, common: dict[str, Any], random: Random) -> tuple[Sketch, str]:
        """Motifs take turns, and each goes through its types and the operations to follow it."""
        round, place = divmod(turn, len(self._motifs))
        motif = self._motifs[place]
        guest = self._guests[(round + place * 7) % len(self._guests)]
        if self._forms and not motif.alone and random.random() < _CONTROL_FLOW_CHANCE:
            common[CONTROL_FLOW] = random.choice(self._forms)
        sketch = self._sketch(guest, random.randrange(_EVERY) == 0, common, random)
        for _ in range(_TRIES_FOR_A_MOTIF if motif.types else 0):
            if not sketch.builder.steps:
                with suppress(Discard):
                    motif.add(sketch, Wire(motif.types[round % len(motif.types)]))
        if not sketch.builder.steps:
            self._start(sketch, guest, round)
            for _ in range(random.randint(1, 4)):
                _extend(sketch, chain)
        elif motif.alone:
            return sketch, motif.add.__name__
        elif random.random() < 0.5:
            _extend(sketch, lambda sketch, wire: chain(sketch, wire, guest.name))
        length = random.randint(5, MOST_CALLS) if random.random() < _LONG_CHANCE else 0
        joinable = [each.add for each in self._motifs if not each.alone]
        for _ in range(length):
            if len(sketch.builder.steps) < length:
                _extend(sketch, random.choice(joinable))
        return sketch, motif.add.__name__

    def _sketch(self, op: Op, beyond: bool, common: dict[str, Any], random: Random) -> Sketch:
        """A graph keeps to few dialects, or most drivers would decline it."""
        beyond |= op.dialect is Dialect.MODERN
        dialects = {Dialect.NNAPI, op.dialect, Dialect.MODERN if beyond else Dialect.NNAPI}
        ops = {each.name: each for each in self._ops if each.dialect in dialects}
        return Sketch(ops, {**common, BEYOND: beyond}, random)

    def _start(self, sketch: Sketch, op: Op, round: int) -> None:
        types = own_types(op, sketch.common[BEYOND])
        uses = [(type, form) for type in types for form in range(len(op.forms))]
        Random(f"{self.seed} {op.name}").shuffle(uses)
        reason = ""
        for later in range(_TRIES // _TRIES_FOR_A_FORM):
            type, form = uses[(round + later) % len(uses)]
            try:
                sketch.add(op, {"type": type, "call.form": form}, _TRIES_FOR_A_FORM)
            except Discard as discard:
                reason = str(discard)
            else:
                return
        raise UsageError(
            f"{op.name} cannot be fuzzed: {_TRIES:,} random calls were unfit; the last: {reason}",
            "give its declaration a hint, as docs/fuzzing.md describes",
        )


def _in_turn(number: int) -> tuple[bool, int]:
    """Whether it is one of the rarer kind, and how many of its kind came before it."""
    rare = number // _EVERY
    return (True, rare) if number % _EVERY == _EVERY - 1 else (False, number - rare)


def _extend(sketch: Sketch, add: Callable[[Sketch, Wire], Wire]) -> None:
    """Add what fits of a motif that reads the last call's result."""
    wire = sketch.random.choice(sketch.results())
    if sketch.has_room_after(wire):
        with suppress(Discard):
            add(sketch, wire)
