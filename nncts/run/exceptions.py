"""What an exception says of the driver."""

import traceback
from typing import Any

from nncts import errors
from nncts.backends.base import Backend
from nncts.backends.listed_messages import is_built_in
from nncts.graph.case import Case
from nncts.results.records import REFERENCE_PHASE, Observation, Outcome
from nncts.run.messages import LOG_TAIL, SHUTDOWN

_NOT_LISTED = 'it refuses the invalid model, in words that no setup lists as "rejected"'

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


def observation_of(error: Exception, phase: str, case: Case, backend: Backend[Any]) -> Observation:
    outcome, message = _outcome(error), _text(str(error))
    if isinstance(error, errors.Rejected):
        if phase == "convert":  # That was not the driver speaking.
            outcome = Outcome.UNSUPPORTED
        elif not case.expect_failure:
            message = message if outcome is Outcome.TIMEOUT else f"rejected: {message}"
        elif outcome is Outcome.ERROR or case.model.has_loop:
            outcome = Outcome.PASS
    elif isinstance(error, errors.Refused) and case.expect_failure:
        outcome, message = Outcome.UNSUPPORTED, f"{_NOT_LISTED}: {message}"
    if outcome is not None:
        return Observation(outcome, message or type(error).__name__, phase)
    return _bug(backend, error, phase)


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
    ours = phase in ("", REFERENCE_PHASE) or is_built_in(backend)
    ours = ours and not isinstance(error, errors.AdapterFault)
    culprit = "nncts" if ours else "the backend's adapter"
    message = f"a bug in {culprit}, not in the driver: {type(error).__name__}: {_text(str(error))}"
    trace = "".join(traceback.format_exception(error, limit=-4))
    return Observation(Outcome.INTERNAL, message, phase, log=_text(trace))


def _text(text: str) -> str:
    return text.strip()[:LOG_TAIL].encode(errors="backslashreplace").decode()
