"""Runs one case on a backend, and says what came of it."""

import time
import traceback
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from nncts import errors
from nncts.backends.base import Backend, Inputs, Prepared
from nncts.backends.ref import Reference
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
from nncts.run.messages import LOG_TAIL, OVERWRITE, SHUTDOWN
from nncts.run.modes import in_mode
from nncts.run.overwrite import may_hold_buffers, overwrite

# As in Android's tests, so that an endless loop that is meant to fail does so quickly.
FAILING_LOOP_TIMEOUT = 0.001

_OUTCOMES: dict[type[Exception], Outcome] = {
    errors.Unsupported: Outcome.UNSUPPORTED,
    errors.LoopTimeout: Outcome.TIMEOUT,
    errors.Rejected: Outcome.ERROR,
    errors.DriverError: Outcome.ERROR,
    errors.UnknownOperation: Outcome.ERROR,
    errors.TooLarge: Outcome.ERROR,
    errors.DriverCrash: Outcome.CRASH,
    errors.RigFault: Outcome.RIG,
}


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
    ) -> None:
        """`on_verdict` gets the verdict so far, before each step that may die without blame."""
        self._made = case if isinstance(case, MadeCase) else MadeCase(case)
        self._defers_bounds = defers_bounds
        self.case = self._made.case
        self.outputs: list[Array] = []
        """What the backend gave, once `observe` has run."""
        self.driver_lost = False
        """The driver went after the verdict, so the backend must start again."""
        self._backend, self._rules, self._mode = backend, rules, mode
        self._on_phase, self._on_verdict = on_phase, on_verdict
        self._phase = self._precision = ""
        self._rewrites: tuple[str, ...] = ()
        self._started = 0.0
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
        prepared = self._backend.prepare(program)
        try:
            self._rewrites = tuple(map(str, prepared.rewrites))
            self._precision = str(prepared.precision)
            observed = self._test(prepared, inputs)
        except BaseException as error:
            self._close(prepared, error)
            raise
        self._close(prepared)
        return observed

    def _test(self, prepared: Prepared, inputs: Inputs) -> Observation:
        self._enter("execute")
        self.outputs = self._execute(prepared, inputs)
        found = self._changed_inputs(inputs)
        repeats = self._mode is Mode.TWICE
        if repeats and not found:
            found = self._execute_again(prepared, inputs)
        observed = self._verdict(found)
        # A repeat proves little while the device holds the first answer, so make one more after.
        if self._overwrite(prepared, observed) and repeats and not found:
            observed = self._verdict(self._execute_again(prepared, inputs))
            self._overwrite(prepared, observed)
        return observed

    def _verdict(self, found: list[Mismatch]) -> Observation:
        self._enter("")
        observed = self._recorded(self._judge(found))
        self._enter("execute")
        return observed

    def _overwrite(self, prepared: Prepared, verdict: Observation) -> bool:
        """Whether the driver has executed the model on other data, and is fit to go on."""
        if self.case.expect_failure or not may_hold_buffers(self._backend):
            return False
        self._on_verdict(verdict)
        self._enter(OVERWRITE)
        timeout = loop_timeout(self.case)
        try:
            self._spoiled = not overwrite(self.case, lambda data: prepared.execute(data, timeout))
        except (errors.DriverCrash, errors.RigFault):
            self._spoiled = self.driver_lost = True
        if not self._spoiled:
            self._enter("execute")
        return not self._spoiled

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

    def _execute_again(self, prepared: Prepared, inputs: Inputs) -> list[Mismatch]:
        try:
            again = self._execute(prepared, inputs)
        except errors.Unsupported as error:
            raise errors.DriverError(f"it declined a second execution: {error}") from None
        if self.case.distribution_tolerance:  # A second sample may differ, but must be as good.
            same = not compare(self.case, again, self._rules).mismatches
        else:
            same = self._compared_content(again) == self._compared_content(self.outputs)
        differs = Mismatch("repeat", "a second execution gave other outputs than the first")
        return self._changed_inputs(inputs) + ([] if same else [differs])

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
            return Observation(Outcome.MISMATCH, "the driver ran a model that it must reject")
        if self._made.bounded and not self.case.bounds:
            self.case = self._bounded()
        comparison = compare(self.case, self.outputs, self._rules)
        mismatches = (*map(self._explained, comparison.mismatches), *beside_outputs)
        error = comparison.error and float(f"{comparison.error:.6g}")
        if not mismatches:
            doubt = self._why_no_pass() if self._made.bounded else ""
            outcome = Outcome.UNSUPPORTED if doubt else Outcome.PASS
            return Observation(outcome, doubt, error=error, inconclusive=bool(doubt))
        return Observation(
            Outcome.MISMATCH, mismatches[0].message, error=error, mismatches=mismatches
        )

    def _bounded(self) -> Case:
        """Outputs within the least of all bounds are right whatever their own bounds are."""
        least = replace(
            self.case, bounds=tuple(least_bound(e).tobytes() for e in self.case.expected)
        )
        found = compare(least, self.outputs, self._rules)
        if not found.mismatches and (self._defers_bounds or not found.error):
            return least
        self._enter(REFERENCE_PHASE)
        case = self._made.with_bounds(self.case)
        self._enter("")
        return case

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
            if is_own and self._backend.__class__ is not Reference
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
        phase, message = self._phase, _text(str(error))
        outcome = _outcome(error)
        if isinstance(error, errors.Rejected):
            if phase == "convert":  # That was not the driver speaking.
                outcome = Outcome.UNSUPPORTED
            elif not self.case.expect_failure:
                message = message if outcome is Outcome.TIMEOUT else f"rejected: {message}"
            elif outcome is Outcome.ERROR or self.case.model.has_loop:
                outcome = Outcome.PASS
        if outcome is not None:
            return Observation(outcome, message or type(error).__name__, phase)
        return _bug(self._backend, error, phase)


def _require_known_operations(model: Model) -> None:
    """A native node has no declaration; any other must have one, in its model's dialect."""
    for graph in () if model.native else model.graphs:
        for operation in graph.operations:
            if lookup(operation.type).dialect is Dialect.MODERN and not model.beyond_standard:
                problem = f"NNAPI has no such operation, so it {NEEDS_LINE}"
                raise errors.UnknownOperation(f"{operation.type}: {problem}")


def shut_down(backend: Backend[Any]) -> Observation | None:
    """Close the backend, and say how that failed, if it did."""
    try:
        backend.close()
    except Exception as error:
        if (outcome := _outcome(error)) is None:
            return _bug(backend, error, SHUTDOWN)
        message = _text(str(error)) or type(error).__name__
        return Observation(outcome if outcome.failed else Outcome.ERROR, message, SHUTDOWN)
    return None


def _outcome(error: Exception) -> Outcome | None:
    return next((outcome for kind, outcome in _OUTCOMES.items() if isinstance(error, kind)), None)


def _bug(backend: Backend[Any], error: Exception, phase: str) -> Observation:
    ours = phase in ("", REFERENCE_PHASE) or type(backend).__module__.startswith("nncts.")
    ours = ours and not isinstance(error, errors.AdapterFault)
    culprit = "nncts" if ours else "the backend's adapter"
    message = f"a bug in {culprit}, not in the driver: {type(error).__name__}: {_text(str(error))}"
    trace = "".join(traceback.format_exception(error, limit=-4))
    return Observation(Outcome.INTERNAL, message, phase, log=_text(trace))


def _text(text: str) -> str:
    return text.strip()[:LOG_TAIL].encode(errors="backslashreplace").decode()
