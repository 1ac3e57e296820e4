"""Matrix products, normalizations and softmax."""

import numpy as np
from msgspec.structs import replace

from nncts.convert.tflite.graph import integers, options
from nncts.convert.tflite.step import Rule, Step, builtin
from nncts.graph.types import F32, Q8, Q8_PER_CHANNEL, Q8_SIGNED


def fit_weights(step: Step, name: str) -> None:
    """TFLite's int8 weights have no zero point, and only they have scales per channel."""
    input, weights, bias = step["input"], step[name], step.arguments.get("bias")
    if weights.type is Q8_SIGNED and weights.operand.zero_point:
        step.shift_signedness("input", name)
    if weights.type is not Q8_PER_CHANNEL:
        return
    if input.type is Q8:
        step.shift_signedness("input")
    # NNAPI leaves the bias's scales unsaid.
    scales = np.array(weights.operand.channel_scales, np.float32) * np.float32(input.operand.scale)
    if bias and bias.shape == scales.shape and not bias.operand.scale:
        if bias.operand.data is not None:
            # Another layer may share the constant, with other scales.
            bias = step.arguments["bias"] = bias.holding(bias.values)
        bias.operand = replace(bias.operand, channel_scales=tuple(scales.tolist()))


def _fully_connected(step: Step) -> None:
    fit_weights(step, "weights")
    activation = options("FullyConnected", fusedActivationFunction=step["activation"])
    step.compute("FULLY_CONNECTED", [step["input"], step["weights"], step["bias"]], activation)


def _along_last_axis(rule: Rule) -> Rule:
    def moved(step: Step) -> None:
        axis = step["axis"]
        if axis != -1 and axis != (rank := step["input"].known_rank()) - 1:
            step.require(-rank <= axis < rank)
            step.note("move the axis to the end")
            order = list(range(rank))
            order.append(order.pop(axis))
            step.transpose_input("input", order)
            step.transpose_output(order)
        rule(step)

    return moved


def _log_softmax(step: Step) -> None:
    logits = step["input"]
    if step["beta"] != 1:
        step.require(logits.type is F32, "with a beta, except in float32")
        step.require(step["beta"] > 0)
        step.note("decompose LOG_SOFTMAX")
        factors = [logits, logits.number(step["beta"])]
        logits = step.compute_part("MUL", factors, logits.like(), options("Mul"))
    step.compute("LOG_SOFTMAX", [logits])


def _normalize_instances(step: Step) -> None:
    image = step["input"]
    # In float16, rounding between the parts would add errors of our own.
    step.require(image.type is F32, "except in float32")
    step.require_valid()
    step.note("decompose INSTANCE_NORMALIZATION")
    single = (image.shape[0], 1, 1, image.shape[3])
    axes, keep = integers((1, 2)), options("Reducer", keepDims=True)
    add, multiply = options("Add"), options("Mul")
    gamma, beta, epsilon = (image.number(step[name]) for name in ("gamma", "beta", "epsilon"))
    part = step.compute_part
    mean = part("MEAN", [image, axes], image.like(shape=single), keep)
    deviations = part("SUB", [image, mean], image.like(), options("Sub"))
    squares = part("MUL", [deviations, deviations], image.like(), multiply)
    variance = part("MEAN", [squares, axes], mean.like(), keep)
    padded = part("ADD", [variance, epsilon], mean.like(), add)
    inverse = part("RSQRT", [padded], mean.like())
    standard = part("MUL", [deviations, inverse], image.like(), multiply)
    scaled = part("MUL", [standard, gamma], image.like(), multiply)
    step.compute("ADD", [scaled, beta], add)


def _multinomial(step: Step) -> None:
    step.require(not step.signature.type_faults and step["seeds"].shape == (2,))
    first, second = step["seeds"].known_values().tolist()
    seeds = options("Random", seed=first, seed2=second)
    step.compute("MULTINOMIAL", [step["logits"], integers(step["samples"])], seeds)


def _normalize_locally(step: Step) -> None:
    input = step["input"]
    if added := tuple(range(4 - input.known_rank())):
        step.note("add axes up to rank 4")
        for _ in added:
            wider = input.like(shape=(1, *input.shape))
            input = step.before("EXPAND_DIMS", [input, integers(0)], wider)
        step.after(
            "SQUEEZE",
            step.output.like(shape=input.shape),
            options=options("Squeeze", squeezeDims=added),
        )
    fields = {name: step[name] for name in ("radius", "bias", "alpha", "beta")}
    step.compute(step.name, [input], options("LocalResponseNormalization", **fields))


RULES: dict[str, Rule] = {
    "BATCH_MATMUL": builtin(
        "BATCH_MATMUL", "a", "b", table="BatchMatMul", adjX="transpose_a", adjY="transpose_b"
    ),
    "FULLY_CONNECTED": _fully_connected,
    "INSTANCE_NORMALIZATION": _normalize_instances,
    "L2_NORMALIZATION": _along_last_axis(builtin("L2_NORMALIZATION", "input", table="L2Norm")),
    "LOCAL_RESPONSE_NORMALIZATION": _along_last_axis(_normalize_locally),
    "LOG_SOFTMAX": _along_last_axis(_log_softmax),
    "RANDOM_MULTINOMIAL": _multinomial,
    "SOFTMAX": _along_last_axis(builtin("SOFTMAX", "input", table="Softmax", beta="beta")),
}
