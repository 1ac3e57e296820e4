"""Leaves a device without the right answer to the case that it has just run.

Many cases expect the same values as the one before, such as a relaxed twin or a retry. A driver
that computes nothing for them could pass by handing back what its buffers still hold.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nncts.backends.base import Backend, Inputs
from nncts.backends.catalog import BUILT_IN
from nncts.backends.listed_messages import adapter_class
from nncts.errors import DriverCrash, RigFault, WrongFormat
from nncts.graph.case import Case
from nncts.graph.model import Array, Operand
from nncts.run.other_inputs import other_inputs

# Well past what the built-in tolerances allow, for relaxed float32 and for quantized values.
_FLOAT_MARGIN, _QUANTIZED_MARGIN = 0.05, 3


def output_buffers(backend: Backend[Any]) -> int:
    """`ref` has none, but a subclass of it may do anything."""
    is_ref = _target(adapter_class(backend)) == BUILT_IN["ref"].target
    return 0 if is_ref else backend.output_buffers


def holds_several_models(backend: Backend[Any]) -> bool:
    """The driver protocol promises a driver that it gets one at a time."""
    return BUILT_IN["exec"].target not in map(_target, adapter_class(backend).__mro__)


def _target(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


def overwrite(case: Case, buffers: int, execute: Callable[[Inputs], Sequence[Array]]) -> bool:
    """Execute on other data until the outputs are others. Says whether the driver took it all.

    No spec vouches for that data, so a failure on it is no verdict. Raises DriverCrash and
    RigFault, after which the backend must start again.
    """
    faultless = True
    for inputs in other_inputs(case):
        try:
            if any(map(_differs, case.expected, execute(inputs))):
                for _ in range(buffers - 1):
                    execute(inputs)
                break
        except (DriverCrash, RigFault, WrongFormat):
            raise
        except Exception:
            faultless = False
    return faultless


@np.errstate(all="ignore")
def _differs(expected: Operand, actual: Array) -> bool:
    if (wanted := expected.value) is None:
        return False
    if np.shape(actual) != wanted.shape:
        return True
    first, second = wanted.astype(np.float64), np.asarray(actual, np.float64)
    if expected.type.is_float:
        return not np.allclose(second, first, _FLOAT_MARGIN, _FLOAT_MARGIN, equal_nan=True)
    margin = _QUANTIZED_MARGIN if expected.type.is_quantized else 0
    return bool((np.abs(first - second) > margin).any())
