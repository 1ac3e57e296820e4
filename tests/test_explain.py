"""Faults planted in a backend get the right explanation, and noise gets none."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nncts.compare.outputs import rule_for
from nncts.compare.tolerances import PRESETS, Preset
from nncts.graph.case import Case
from nncts.graph.model import Graph, Model, Operand, Operation
from nncts.graph.types import B8, F16, F32, I32, Q8, Role
from nncts.ops.builder import ModelBuilder
from nncts.results.explain import explain

SPEC = """
shape = "{1, 5, 6, 3}"
steps = [(i * 37) % 90 for i in range(90)]

def add(name, type, parameters, activation, first, second, clamp):
    a, b = (Input(n, type, shape + parameters) for n in "ab")
    out = Output("out", type, shape + parameters)
    Model().Operation("ADD", a, b, activation).To(out)
    values = {a: first, b: second, out: [clamp(x + y) for x, y in zip(first, second)]}
    Example(values, name=name).DisableLifeTimeVariation()

real = [step * 0.371 - 15 for step in steps]
add("float", "TENSOR_FLOAT32", "", 0, real, [0.123] * 90, lambda v: v)
add("relu6", "TENSOR_FLOAT32", "", 3, real, [0.123] * 90, lambda v: min(max(v, 0), 6))
quant8 = "TENSOR_QUANT8_ASYMM", ", 0.5f, 40"
add("quant", *quant8, 0, [step + 50 for step in steps], [45] * 90, lambda v: v - 40)
add("clamped", *quant8, 1, steps, [41] * 90, lambda v: max(v - 40, 40))
add("saturated", *quant8, 0, [2 * step for step in steps], [160] * 90, lambda v: min(v - 40, 255))
"""
EVERY = ("float", "relu6", "quant", "clamped", "saturated")


@pytest.mark.parametrize(
    ("fault", "cases", "name", "particulars"),
    [
        ("nchw", EVERY, "layout or axes swapped", "NCHW instead of NHWC"),
        ("misread", EVERY, "layout or axes swapped", "from shape [1, 3, 5, 6]"),
        ("transposed", EVERY, "layout or axes swapped", "[0, 2, 1, 3]"),
        ("offset", EVERY, "constant offset", "+7"),
        ("zero_point", ("quant", "saturated"), "constant offset", "-40, the size of the zero"),
        ("sign_bit", ("quant", "saturated"), "constant offset", "signed and unsigned"),
        ("factor", EVERY, "constant factor", " 0.5"),
        ("no_activation", ("relu6", "clamped"), "activation not applied", "RELU"),
        ("wrap", ("saturated",), "wrap-around instead of saturation", ""),
        ("border", ("float", "quant"), "errors on the border", "within 1"),
        ("channel", ("float", "quant"), "errors in one channel", "channel 1 of 3"),
        ("half_output", ("float", "relu6"), "float16 precision", ""),
        ("half_inputs", ("float",), "float16 precision", ""),
        ("unwritten", EVERY, "output never written", ""),
        ("zeros", EVERY, "output never written", "every value is 0"),
        ("half_written", EVERY, "output partly written", ""),
        ("noise", EVERY, "", ""),
        ("slight_noise", EVERY, "", ""),
    ],
)
def test_planted_fault_is_explained(cli, write, fault, cases, name, particulars):
    spec = write("add.mod.py", SPEC)
    backend = "--backend", "faulty_backends:Faulty", "--backend-option", f"fault={fault}"
    run = cli("run", spec, *backend, "--jobs", 1)
    observed = dict(zip(run.names, run.observed, strict=True))
    for case in cases:
        explanation = observed[f"add_{case}"]["mismatches"][0].get("explanation", "")
        assert explanation.partition(":")[0] == name, case
        assert particulars in explanation


def explained(expected, actual, type=F32, operation="NEG"):
    expected, actual = np.asarray(expected, type.dtype), np.asarray(actual, type.dtype)
    scale = float(type.is_quantized)
    source = Operand("x", type, expected.shape, Role.INPUT, scale)
    out = Operand("y", type, expected.shape, Role.OUTPUT, scale, data=expected.tobytes())
    graph = Graph((source, out), (Operation(operation, (0,), (1,)),), (0,), (1,))
    case = Case("case", Model(graph), (source,), (out,))
    return str(explain(case, 0, actual, rule_for(case, out, PRESETS[Preset.DEFAULT])) or "")


@pytest.mark.parametrize(
    ("expected", "actual", "type"),
    [
        (3.0, 6.0, F32),
        ([3.0], [0.0], F32),
        ([0.1], [np.float16(0.1)], F32),
        ([7], [0xA5], Q8),
        ([255], [3], Q8),
        ([2.0] * 50, [4.0] * 50, F32),
        ([[True, True], [False, True]], [[True, False], [True, True]], B8),
        ([1000, 1500, 1200], [1001, 1499, 1202], F32),
    ],
)
def test_too_little_evidence_names_nothing(expected, actual, type):
    assert explained(expected, actual, type) == ""


@pytest.mark.parametrize("fault", [lambda v: v + 3, lambda v: v * 3, lambda v: v.T.copy()])
def test_a_fault_must_fit_every_element_of_a_large_tensor(fault):
    expected = np.random.default_rng(0).uniform(1, 9, (300, 300)).astype(np.float32)
    actual = fault(expected)
    assert explained(expected, actual)
    actual[123, 45] += 1
    assert explained(expected, actual) == ""


def test_an_activation_is_blamed_only_where_the_model_has_one():
    values = np.linspace(-4, 4, 16)
    assert explained(np.maximum(values, 0), values, operation="RELU").startswith("activation not")
    assert explained(np.maximum(values, 0), values, operation="ABS") == ""


def test_unknown_operations_and_infinities_are_no_obstacle():
    expected = np.array([np.inf, 1, 2, 4, 8, np.nan])
    assert explained(expected, -expected, operation="VENDOR_OP").startswith("constant factor")


@given(
    shape=st.lists(st.integers(1, 6), max_size=5),
    type=st.sampled_from([F32, F16, Q8, I32]),
    size=st.sampled_from([1e-4, 1e-2, 1, 3, 50]),
    seed=st.integers(0, 2**32),
)
def test_noise_has_no_explanation(shape, type, size, seed):
    random = np.random.default_rng(seed)
    expected = random.uniform(0, 255, shape).astype(type.dtype)
    actual = np.clip(expected + random.normal(0, size, shape), 0, 255)
    assert explained(expected, np.rint(actual) if type.limits else actual, type) == ""


def kept(values, bits):
    fractions, exponents = np.frexp(values)
    return np.ldexp(np.rint(fractions * 2 ** (bits + 1)), exponents - bits - 1).astype(np.float32)


@pytest.mark.parametrize(
    ("product", "words"),
    [
        (lambda x, w: kept(x, 10) @ kept(w, 10), "TF32 precision: the values are those of inputs"),
        (lambda x, w: x @ kept(w, 10), "of constants rounded to 10 bits"),
        (lambda x, w: kept(x, 7) @ kept(w, 7), "bfloat16 precision: the values are those of"),
        (lambda x, w: kept(x @ w, 7), "bfloat16 numbers next to"),
        (lambda x, w: kept(x @ w, 10), "float16 numbers next to"),
        (lambda x, w: x @ w * (1 + np.sin(np.arange(6, dtype=np.float32)) / 900), "None"),
    ],
)
def test_lost_precision_is_named(product, words):
    x, w = np.random.default_rng(0).uniform(-2, 2, (2, 6, 6)).astype(np.float32)
    builder = ModelBuilder()
    result = builder.add("BATCH_MATMUL", builder.input(F32, x.shape), builder.constant(w), 0, 0)
    builder.output(result, shape=x.shape)
    given, wanted = (
        Operand("tensor", F32, x.shape, role, data=values.tobytes())
        for role, values in ((Role.INPUT, x), (Role.OUTPUT, x @ w))
    )
    case = Case("product", builder.build(), (given,), (wanted,))
    rule = rule_for(case, wanted, PRESETS[Preset.DEFAULT])
    assert words in str(explain(case, 0, product(x, w), rule))
