"""Faults in memory planners. Each writes a result over a buffer that is still needed."""

import numpy as np

from benchmarks.faulty_drivers.fault import KernelCall, Result, fault, github
from nncts.api import Array, Role

ORT = "microsoft/onnxruntime"
ARITHMETIC = "ADD", "SUB", "MUL"
VIEWS = "RESHAPE", "SQUEEZE", "EXPAND_DIMS"


def _overwrite(earlier: KernelCall | None, result: Result) -> Result:
    values = np.asarray(result)
    for call, buffer in earlier.history.calls if earlier else ():
        stored: Array = np.asarray(buffer)
        if call is earlier and stored.size == values.size:
            stored[...] = values.reshape(stored.shape)
    return result


def _reads(call: KernelCall, view: KernelCall) -> bool:
    return any(call[x].operand is view.out for x in "ab")


@fault("RELU", after=ARITHMETIC, source=github(ORT, 7645))
def relu_runs_in_place_beside_another_reader(call: KernelCall) -> Result:
    made = call.producer(call.input, *ARITHMETIC)
    return _overwrite(made if call.input.operand.role is Role.INTERNAL else None, call.sound())


@fault("RELU", "RELU6", after=["CONV_2D"], source=github(ORT, 4110))
def fusion_takes_in_a_models_output(call: KernelCall) -> Result:
    made = call.producer(call.input, "CONV_2D")
    return _overwrite(made if call.input.operand.role is Role.OUTPUT else None, call.sound())


@fault("RELU", after=[*VIEWS, *ARITHMETIC], source=github("PaddlePaddle/Paddle", 49431))
def plan_overlooks_that_a_view_shares_its_buffer(call: KernelCall) -> Result:
    view = call.producer(call.input, *VIEWS)
    return _overwrite(view and call.producer(view.input, *ARITHMETIC), call.sound())


@fault(*ARITHMETIC, after=VIEWS, source=github(ORT, 32466))
def view_of_a_view_does_not_keep_its_buffer(call: KernelCall) -> Result:
    result = call.sound()
    for view, _ in call.history.calls:
        if call.producer(view.input, *VIEWS) and not _reads(call, view):
            _overwrite(view, result)
    return result


@fault(*ARITHMETIC, after=VIEWS, source=github("pytorch/pytorch", 187678))
def output_that_is_a_view_does_not_keep_its_buffer(call: KernelCall) -> Result:
    result = call.sound()
    for view, _ in call.history.calls:
        roles = view.input.operand.role, view.out.role, call.out.role
        if roles == (Role.INTERNAL, Role.OUTPUT, Role.INTERNAL) and not _reads(call, view):
            _overwrite(view, result)
    return result


@fault("ADD", after=["CONV_2D", "RELU", *ARITHMETIC], source=github("intel/ideep", 8))
def convolution_sums_into_a_residual_that_is_still_needed(call: KernelCall) -> Result:
    result = call.sound()
    for one, other in ("ab", "ba"):
        if call.producer(call[one], "CONV_2D") and call[other].operand.role is Role.INTERNAL:
            return _overwrite(call.producer(call[other], "CONV_2D", "RELU", *ARITHMETIC), result)
    return result
