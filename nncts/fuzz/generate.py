"""The cases of a seed. Each depends only on the seed, its number and the operations chosen."""

from collections import defaultdict
from collections.abc import Sequence
from random import Random
from typing import Any

from nncts.backends.plugins import load_plugins
from nncts.errors import UnknownOperation, UsageError
from nncts.fuzz.build import CaseBuilder, Fuzzed, Link, RecordedCall, link_key
from nncts.fuzz.choices import Choices, Discard, IllConditioned
from nncts.fuzz.numbers import CALM_RANGES
from nncts.fuzz.random_call import BEYOND, own_types
from nncts.graph.info import Dialect
from nncts.graph.types import OperandType, Role
from nncts.ops.declaration import Arg, Op
from nncts.ops.registry import lookup, operations

_GRAPH_CHANCE = 0.25
_BEYOND_CHANCE = 0.25
_MOST_STEPS = 4
_TRIES = 1000
_TRIES_FOR_A_TYPE = 20
_TRIES_TO_EXTEND = 4


def chosen_operations(
    names: Sequence[str] = (), excluded: Sequence[str] = (), plugins: Sequence[str] = ()
) -> list[Op]:
    """Those named; by default, all that can be fuzzed, except ONE's."""
    load_plugins(plugins)
    usual = {op for op in operations().values() if op.dialect is not Dialect.ONE}
    wanted = _named("--op", names) or {op for op in usual if not op.not_fuzzed}
    chosen = sorted(wanted - _named("--exclude-op", excluded), key=lambda op: op.name)
    if not chosen:
        raise UsageError("--exclude-op leaves no operation to fuzz")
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
    def __init__(self, ops: Sequence[Op], seed: int) -> None:
        self.seed, self._ops = seed, ops
        self._takers: dict[tuple[OperandType, bool], list[Op]] = defaultdict(list)
        """Those that can read a result of some type, within the standard or beyond it."""
        for op in filter(_open_arguments, ops):
            for beyond in (True,) if op.dialect is Dialect.MODERN else (False, True):
                for type in own_types(op, beyond):
                    self._takers[type, beyond].append(op)

    def case(self, index: int) -> Fuzzed:
        """Operations take turns to start a case."""
        random = Random(f"{self.seed} {index}")
        op = self._ops[index % len(self._ops)]
        builder = CaseBuilder()
        _start(builder, op, random)
        if random.random() < _GRAPH_CHANCE:
            for _ in range(random.randrange(1, _MOST_STEPS)):
                if not any(self._extend(builder, random) for _ in range(_TRIES_TO_EXTEND)):
                    break
        return builder.finish(f"fuzz_{self.seed}_{index}_{op.name.lower()}")

    def _extend(self, builder: CaseBuilder, random: Random) -> bool:
        """Try to add a call that reads the last one's result, and perhaps an earlier operand."""
        source = random.choice(builder.last_results)
        tensor = builder.values[source].tensor
        takers = self._takers[tensor.type, builder.beyond_standard]
        if not takers:
            return False
        op = random.choice(takers)
        first, *others = random.sample(names := _open_arguments(op), len(names))
        given: dict[str, Any] = {"type": tensor.type, link_key(first): Link(source, tensor)}
        given[BEYOND] = builder.beyond_standard
        alike = [
            Link(place, value.tensor)
            for place, value in builder.values.items()
            if (value.tensor.type, value.tensor.shape) == (tensor.type, tensor.shape)
            and value.tensor.operand.role is not Role.OMITTED
        ]
        if others and random.random() < 0.4:
            given[link_key(others[0])] = random.choice(alike)
        try:
            _add(builder, RecordedCall(len(builder.steps), op.name, given), random)
        except Discard:
            return False
        return True


def _open_arguments(op: Op) -> list[str]:
    """The operands that another operation's result may fill: the first, and its peers."""
    own = [arg for arg in op.forms[0].args if arg.types is None and not arg.scalar]
    return [name for arg in own if _is_peer(arg, own[0]) for name in _operand_names(arg)]


def _is_peer(arg: Arg, first: Arg) -> bool:
    return arg is first or arg.broadcasts or bool(arg.shaped_as)


def _operand_names(arg: Arg) -> list[str]:
    return [f"{arg.name}_0", f"{arg.name}_1"] if arg.repeated else [arg.name]


def _start(builder: CaseBuilder, op: Op, random: Random) -> None:
    reason = ""
    for _ in range(_TRIES // _TRIES_FOR_A_TYPE):
        # The type stays, or those in which more calls are discarded would be tested less.
        beyond = op.dialect is Dialect.MODERN or bool(op.wider and random.random() < _BEYOND_CHANCE)
        type = random.choice(own_types(op, beyond))
        step = RecordedCall(0, op.name, {BEYOND: beyond, "type": type})
        for _ in range(_TRIES_FOR_A_TYPE):
            try:
                return _add(builder, step, random)
            except Discard as discard:
                reason = str(discard)
    raise UsageError(
        f"{op.name} cannot be fuzzed: {_TRIES:,} random calls were unusable; the last: {reason}",
        "give its declaration a hint, as docs/fuzzing.md describes",
    )


def _add(builder: CaseBuilder, step: RecordedCall, random: Random) -> None:
    """With smaller numbers, the shapes and arguments of an ill-conditioned call may be fair."""
    choices = Choices(step.choices, random)
    for calm in CALM_RANGES:
        try:
            return builder.add(step, choices)
        except IllConditioned:
            calmer = {key: calm for key in choices.made if key.endswith(".range")}
            choices = Choices(choices.made | calmer, random)
    return builder.add(step, choices)
