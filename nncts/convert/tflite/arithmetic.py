"""Operations that work element by element."""

from nncts.convert.outline import Limit
from nncts.convert.tflite.graph import options
from nncts.convert.tflite.step import Rule, Step, builtin
from nncts.graph.types import B8, F16, I32, Q8


def _fused(name: str) -> Rule:
    # NNAPI's codes for activations are TFLite's too.
    return builtin(name, "a", "b", table=name.title(), fusedActivationFunction="activation")


def _divide(step: Step) -> None:
    if step.signature.type is not I32:
        _fused("DIV")(step)
        return
    # TFLite's DIV drops the fraction, where NNAPI rounds down.
    step.require(not step["activation"])
    step.compute("FLOOR_DIV", [step["a"], step["b"]])


def _equal(step: Step) -> None:
    if step.output.type is Q8 and not step.signature.type_faults:
        step.note("store truth values as bytes")
        step.after("CAST", step.output.like(type=B8, scale=0.0, zero_point=0))
    step.compute("EQUAL", [step["a"], step["b"]])


def _select(step: Step) -> None:
    name = "SELECT" if step.signature.op.standard else "SELECT_V2"
    step.compute(name, [step["condition"], step["a"], step["b"]])


def _reciprocal_root(step: Step) -> None:
    if step["input"].type is Q8:
        step.shift_signedness("input")
    step.compute("RSQRT", [step["input"]])


def _elu(step: Step) -> None:
    """TFLite's has no alpha, which is the slope that LEAKY_RELU gives its negative results."""
    if step["alpha"] == 1:
        step.compute("ELU", [step["input"]])
        return
    step.note("decompose ELU")
    unscaled = step.compute_part("ELU", [step["input"]], step.output.like())
    step.compute("LEAKY_RELU", [unscaled], options("LeakyRelu", alpha=step["alpha"]))


def _prelu(step: Step) -> None:
    input, alpha = step["input"], step["alpha"]
    node = step.compute("PRELU", [input, alpha])
    pairs = zip(reversed(input.shape), reversed(alpha.shape), strict=False)
    if len(alpha.shape) > len(input.shape) or any(size == 1 < other for size, other in pairs):
        node.limit = Limit.BROADCAST_INPUT


def _dequantize(step: Step) -> None:
    step.require(step.output.type is not F16, "to float16")
    step.compute("DEQUANTIZE", [step["input"]])


_UNARY = (
    "ABS CAST EXP FLOOR HARD_SWISH LOG LOGICAL_NOT LOGISTIC NEG QUANTIZE RELU RELU6 SIN SQRT TANH"
)
_BINARY = (
    "GREATER GREATER_EQUAL LESS LESS_EQUAL LOGICAL_AND LOGICAL_OR MAXIMUM MINIMUM NOT_EQUAL POW"
)

RULES: dict[str, Rule] = {
    **{name: builtin(name, "input") for name in _UNARY.split()},
    **{name: builtin(name, "a", "b") for name in _BINARY.split()},
    **{name: _fused(name) for name in ("ADD", "SUB", "MUL")},
    "COS_EX": builtin("COS", "input"),
    "DEQUANTIZE": _dequantize,
    "DIV": _divide,
    "ELU": _elu,
    "EQUAL": _equal,
    "PRELU": _prelu,
    "RELU1": builtin("RELU_N1_TO_1", "input"),
    "ROUND_EX": builtin("ROUND", "input"),
    "RSQRT": _reciprocal_root,
    "SELECT": _select,
    "SQUARED_DIFFERENCE_EX": builtin("SQUARED_DIFFERENCE", "a", "b"),
}
