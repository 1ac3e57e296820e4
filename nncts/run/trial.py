"""Runs one case on a backend, and says what came of it."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from msgspec.structs import replace

from nncts import errors
from nncts.backends.base import Backend, Inputs, Prepared
from nncts.backends.listed_messages import adapter_class
from nncts.backends.ref import Reference
from nncts.compare.bias import steady_bias
from nncts.compare.bounds import least_bound
from nncts.compare.mismatch import Mismatch
from nncts.compare.outputs import compare, is_too_weak, rule_for
from nncts.compare.tolerances import Rule
from nncts.graph.case import Case
from nncts.graph.info import Dialect
from nncts.graph.model import Array, Model
from nncts.ops.decode import NEEDS_LINE
from nncts.ops.interpreter import DEFAULT_LOOP_TIMEOUT
from nncts.ops.registry import lookup
from nncts.results.records import REFERENCE_PHASE, Mode, Observation, Outcome
from nncts.run.cases import MadeCase
from nncts.run.exceptions import observation_of
from nncts.run.messages import OVERWRITE
from nncts.run.modes import in_mode
from nncts.run.other_inputs import other_inputs, with_other_constants
from nncts.run.overwrite import holds_several_models, output_buffers, overwrite

# As in Android's tests, so that an endless loop that is meant to fail does so quickly.
FAILING_LOOP_TIMEOUT = 0.001


def loop_timeout(case: Case) -> float:
    return FAILING_LOOP_TIMEOUT if case.expect_failure else DEFAULT_LOOP_TIMEOUT


class Trial:
    def __init__(
        self,
        backend: Backend[Any],
        case: Case | MadeCase,
        rules: Sequence[Rule],
        mode: Mode = Mode.PLAIN,
        on_phase: Callable[[str], None] = lambda phase: None,
        on_verdict: Callable[[Observation], None] = lambda observed: None,
        defers_bounds: bool = False,
        confirms: bool = False,
        is_unique: bool = False,
    ) -> None:
        """`on_verdict` gets the verdict so far, before each step that may die without blame."""
        self._made = case if isinstance(case, MadeCase) else MadeCase(case)
        self._defers_bounds, self._confirms, self._is_unique = defers_bounds, confirms, is_unique
        self.case = self._made.case
        self.outputs: list[Array] = []
        """What the backend gave, once `observe` has run."""
        self.driver_lost = False
        """The backend must start again: its driver went after the verdict, or ran an invalid model,
        which may have corrupted its memory."""
        self.death: Observation | None = None
        """How the driver died on other data, if it did."""
        self._backend, self._rules, self._mode = backend, rules, mode
        self._buffers = output_buffers(backend)
        self._on_phase, self._on_verdict = on_phase, on_verdict
        self._phase = self._precision = ""
        self._rewrites: tuple[str, ...] = ()
        self._started = 0.0
        self._has_full_bounds = False
        self._spoiled = False
        """The driver failed on other data, so nothing that the model does from now on counts."""

    def observe(self) -> Observation | None:
        """None if the mode does not apply to the case. Raises WrongFormat."""
        self._started = time.perf_counter()
        try:
            _require_known_operations(self.case.model)
            case = in_mode(self.case, self._mode)
            if case is None:
                return None
            self.case = case
            observed = self._drive()
        except errors.WrongFormat:
            raise
        except Exception as error:
            observed = self._recorded(self._interpret(error))
        self._enter("")
        return observed

    def _enter(self, phase: str) -> None:
        self._phase = phase
        self._on_phase(phase)

    def _recorded(self, observed: Observation) -> Observation:
        seconds = round(time.perf_counter() - self._started, 6)
        return replace(
            observed,
            seconds=seconds,
            rewrites=self._rewrites,
            precision=self._precision,
            reference=self._made.reference,
        )

    def _drive(self) -> Observation:
        # Copies, because native code writes even to a read-only array.
        inputs = tuple(
            None if (v := operand.value) is None else v.copy() for operand in self.case.inputs
        )
        self._enter("convert")
        program = self._backend.convert(self.case.model, list(inputs))
        self._enter("prepare")
        with self._holding(self._backend.prepare(program)) as prepared:
            self._rewrites = tuple(map(str, prepared.rewrites))
            self._precision = str(prepared.precision)
            observed = self._test(prepared, inputs)
            if self._goes_on(observed) and holds_several_models(self._backend):
                observed = self._beside_another(prepared, inputs, observed)
        if self._spoiled and not self.driver_lost:
            self._overwrite_afresh(observed)
        return self._after_other_data(inputs, observed) if self._goes_on(observed) else observed

    @contextmanager
    def _holding(self, prepared: Prepared) -> Iterator[Prepared]:
        try:
            yield prepared
        except BaseException as error:
            self._close(prepared, error)
            raise
        self._close(prepared)

    def _goes_on(self, verdict: Observation) -> bool:
        """Whether there is more to learn of the state that the driver keeps."""
        fit = verdict.outcome is Outcome.PASS and not (self._spoiled or self._confirms)
        return fit and self._mode is Mode.TWICE and self._buffers > 0

    def _test(self, prepared: Prepared, inputs: Inputs) -> Observation:
        self._enter("execute")
        self.outputs = self._execute(prepared, inputs)
        found = self._changed_inputs(inputs)
        if self._confirms:
            self.driver_lost = True  # Or the device would keep the answer.
            self._repeat(prepared, inputs)
            return self._verdict(found)
        repeats = self._mode is Mode.TWICE
        if repeats and not found:
            found = self._execute_again(prepared, inputs)
        observed = self._verdict(found)
        # A repeat proves little while the device holds the first answer, so make one more after.
        if self._overwrite(prepared, observed) and repeats and not found:
            observed = self._verdict(self._execute_again(prepared, inputs))
            self._overwrite(prepared, observed)
        return observed

    def _beside_another(
        self, prepared: Prepared, inputs: Inputs, verdict: Observation
    ) -> Observation:
        """Execute again, while a model of the same shapes but with other weights is alive."""
        other = next(other_inputs(self.case), inputs)
        with self._aside(
            with_other_constants(self.case.model), inputs, other, verdict
        ) as neighbour:
            if neighbour is None:
                return verdict
            when = "an execution after another model's"
            verdict = self._verdict(self._execute_again(prepared, inputs, when))
            self._overwrite(prepared, verdict)
        return verdict

    def _after_other_data(self, inputs: Inputs, verdict: Observation) -> Observation:
        """Compile anew and start with other data, since the first execution fills the caches."""
        other = next(other_inputs(self.case), None)
        if other is None:
            return verdict
        with self._aside(self.case.model, inputs, other, verdict) as prepared:
            if prepared is None:
                return verdict
            outputs = self._repeat(prepared, inputs)
            if not self._are_right(outputs):
                problem = "the outputs are wrong if the model's first execution is on other inputs"
                verdict = self._verdict([Mismatch("state", problem)])
            self._overwrite(prepared, verdict)
        return verdict

    @contextmanager
    def _aside(
        self, model: Model, own: Inputs, data: Inputs, verdict: Observation
    ) -> Iterator[Prepared | None]:
        """The model once it has run on the data; or None, since no spec vouches that it can."""
        self._on_verdict(verdict)
        self._enter(OVERWRITE)
        with ExitStack() as held:
            prepared: Prepared | None = None
            try:
                # A converter may fold the inputs that it gets into constants.
                program = self._backend.convert(model, list(own))
                prepared = held.enter_context(self._holding(self._backend.prepare(program)))
                prepared.execute(list(data), loop_timeout(self.case))
                self._enter("execute")
            except (errors.DriverCrash, errors.RigFault) as error:
                prepared = None
                self._note_death(error)
            except Exception:
                # A device may have room for one model only, and be none the worse for refusing.
                prepared, self._spoiled = None, prepared is not None
            yield prepared

    def _verdict(self, found: list[Mismatch]) -> Observation:
        self._enter("")
        observed = self._recorded(self._judge(found))
        self._enter("execute")
        return observed

    def _overwrite(self, prepared: Prepared, verdict: Observation) -> bool:
        """Whether the driver has executed the model on other data, and is fit to go on."""
        if self.case.expect_failure or self._is_unique or not self._buffers:
            return False
        self._on_verdict(verdict)
        self._enter(OVERWRITE)
        timeout = loop_timeout(self.case)
        try:
            self._spoiled = not overwrite(
                self.case, self._buffers, lambda data: prepared.execute(data, timeout)
            )
        except (errors.DriverCrash, errors.RigFault) as error:
            self._note_death(error)
        if not self._spoiled:
            self._enter("execute")
        return not self._spoiled

    def _overwrite_afresh(self, verdict: Observation) -> None:
        """For a driver that fails on a model's second execution: make other data a first one."""

        def execute(data: Inputs) -> list[Array]:
            program = self._backend.convert(self.case.model, list(data))
            with self._holding(self._backend.prepare(program)) as prepared:
                return self._execute(prepared, data)

        self._on_verdict(verdict)
        self._enter(OVERWRITE)
        try:
            overwrite(self.case, self._buffers, execute)
        except (errors.DriverCrash, errors.RigFault) as error:
            self._note_death(error)

    def _note_death(self, error: Exception) -> None:
        self._spoiled = self.driver_lost = True
        self.death = self._interpret(error)

    def _close(self, prepared: Prepared, earlier: BaseException | None = None) -> None:
        """A failure to free a model is no verdict on it, and must not hide what caused it."""
        try:
            prepared.close()
        except Exception as error:
            if self._spoiled:
                self.driver_lost |= isinstance(error, errors.RigFault | errors.DriverCrash)
            elif isinstance(earlier, errors.RigFault | errors.DriverCrash | errors.WrongFormat):
                return
            elif isinstance(error, errors.Rejected | errors.Unsupported):
                raise errors.DriverError(f"freeing the model failed: {error}") from None
            else:
                raise

    def _execute(self, prepared: Prepared, inputs: Inputs) -> list[Array]:
        # Copies, because they may be the driver's own buffers.
        return [
            np.array(output, subok=True) if isinstance(output, (np.ndarray, np.generic)) else output
            for output in prepared.execute(list(inputs), loop_timeout(self.case))
        ]

    def _repeat(self, prepared: Prepared, inputs: Inputs) -> list[Array]:
        try:
            return self._execute(prepared, inputs)
        except errors.Unsupported as error:
            raise errors.DriverError(f"it declined a second execution: {error}") from None

    def _execute_again(
        self, prepared: Prepared, inputs: Inputs, when: str = "a second execution"
    ) -> list[Mismatch]:
        again = self._repeat(prepared, inputs)
        same = self._compared_content(again) == self._compared_content(self.outputs)
        # A second sample may differ, and so may a random case's sums, but must be as good.
        is_random = bool(self._made.bounded or self.case.bounds) and not self.case.model.native
        if self.case.distribution_tolerance or (is_random and not same):
            same = self._are_right(again) or not self._are_right(self.outputs)
        differs = Mismatch("repeat", f"{when} gave other outputs than the first")
        return self._changed_inputs(inputs) + ([] if same else [differs])

    def _are_right(self, outputs: Sequence[Array]) -> bool:
        self._bound(outputs)
        return not compare(self.case, outputs, self._rules).mismatches

    def _compared_content(self, outputs: Sequence[Array]) -> list[object]:
        ignored = {i for i, expected in enumerate(self.case.expected) if expected.data is None}
        arrays = [np.asarray(output) for i, output in enumerate(outputs) if i not in ignored]
        return [len(outputs), *((a.dtype, a.shape, a.tobytes()) for a in arrays)]

    def _changed_inputs(self, inputs: Inputs) -> list[Mismatch]:
        return [
            Mismatch("input", f'executing changed input {index} "{operand.name}"')
            for index, (operand, now) in enumerate(zip(self.case.inputs, inputs, strict=True))
            if now is not None and now.tobytes() != operand.data
        ]

    def _judge(self, beside_outputs: list[Mismatch]) -> Observation:
        if self.case.expect_failure:
            self.driver_lost = True
            return Observation(Outcome.MISMATCH, "the driver ran a model that it must reject")
        self._bound(self.outputs)
        comparison = compare(self.case, self.outputs, self._rules)
        mismatches = (*map(self._explained, comparison.mismatches), *beside_outputs)
        mismatches = mismatches or steady_bias(self.case, self.outputs, self._rules)
        error = comparison.error and float(f"{comparison.error:.6g}")
        if not mismatches:
            doubt = self._why_no_pass() if self._made.references or self._has_full_bounds else ""
            outcome = Outcome.UNSUPPORTED if doubt else Outcome.PASS
            return Observation(outcome, doubt, error=error, inconclusive=bool(doubt))
        return Observation(
            Outcome.MISMATCH, mismatches[0].message, error=error, mismatches=mismatches
        )

    def _bound(self, outputs: Sequence[Array]) -> None:
        """Outputs within the least of all bounds are right whatever their own bounds are."""
        if not self._made.bounded or self._has_full_bounds:
            return
        least = tuple(least_bound(e).tobytes() for e in self.case.expected)
        self.case = replace(self.case, bounds=least)
        found = compare(self.case, outputs, self._rules)
        if found.mismatches or (found.error and not self._defers_bounds):
            phase = self._phase
            self._enter(REFERENCE_PHASE)
            self.case, self._has_full_bounds = self._made.with_bounds(self.case), True
            self._enter(phase)

    def _why_no_pass(self) -> str:
        """Why right outputs earn nothing, in a case whose expected values nncts worked out."""
        if is_too_weak(self.case, self._rules):
            return "too weak to tell: zeros would pass"
        driver = self._backend.describe()
        is_own = any(
            (r.runtime, r.device) == (driver.runtime, driver.device) for r in self._made.references
        )
        return (
            "the backend is its own reference here"
            if is_own and adapter_class(self._backend) is not Reference
            else ""
        )

    def _explained(self, mismatch: Mismatch) -> Mismatch:
        if mismatch.kind != "values":
            return mismatch
        from nncts.results.explain import explain

        index = mismatch.output
        rule = rule_for(self.case, self.case.expected[index], self._rules)
        found = explain(self.case, index, self.outputs[index], rule)
        return replace(mismatch, explanation=str(found), fault=found.fault) if found else mismatch

    def _interpret(self, error: Exception) -> Observation:
        return observation_of(error, self._phase, self.case, self._backend)


def _require_known_operations(model: Model) -> None:
    """A native node has no declaration; any other must have one, in its model's dialect."""
    for graph in () if model.native else model.graphs:
        for operation in graph.operations:
            if lookup(operation.type).dialect is Dialect.MODERN and not model.beyond_standard:
                problem = f"NNAPI has no such operation, so it {NEEDS_LINE}"
                raise errors.UnknownOperation(f"{operation.type}: {problem}")
