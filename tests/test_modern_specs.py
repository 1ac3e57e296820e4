"""The spec language beyond the standard: its line, types, variations and keywords."""

import codecs
import re
import tempfile
import textwrap
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st

from nncts.graph.case import unpack
from nncts.graph.rounding import round_to
from nncts.graph.types import BF16, F8_E4M3, F8_E5M2, F32, I32, I64, OperandType
from nncts.ops.interpreter import interpret
from nncts.spec.discovery import find_specs
from nncts.spec.sandbox import Limits, Sandbox
from nncts.spec.writer import write_spec

LINE = "# nncts: beyond-standard"
MANUAL = ROOT / "docs" / "modern.md"


def spec(call='"GELU", x', type="FLOAT32", values="[1, 2]", more=""):
    """The operation is on line 3, and the example on line 4."""
    return (
        f'x = Input("x", ("TENSOR_{type}", [2]))\n'
        f'y = Output("y", ("TENSOR_{type}", [2]))\n'
        f"Model().Operation({call}).To(y)\n"
        f"Example({{x: {values}, y: {values}}}).DisableLifeTimeVariation(){more}\n"
    )


@pytest.fixture(scope="module")
def load():
    with Sandbox(Limits()) as sandbox, tempfile.TemporaryDirectory() as folder:

        def load_source(source):
            content = source if isinstance(source, bytes) else textwrap.dedent(source).encode()
            Path(folder, "a.mod.py").write_bytes(content)
            return sandbox.load(find_specs([Path(folder)])[0])

        yield load_source


@pytest.fixture(scope="module")
def cases(load):
    def beyond_standard(source):
        loaded = load(f"{textwrap.dedent(source)}\n{LINE}")
        assert loaded.problems == []
        return [unpack(packed) for packed in loaded.cases]

    return beyond_standard


def arguments(case):
    graph = case.model.main
    values = [graph.operands[index].value for index in graph.operations[0].inputs]
    return [None if value is None else value.tolist() for value in values]


def outputs(case):
    results = interpret(case.model, [given.value for given in case.inputs])
    return [result.tolist() for result in results]


@pytest.mark.parametrize(
    ("start", "counts"),
    [
        (codecs.BOM_UTF8 + LINE.encode() + b"\r\n", True),
        (b'"""Text."""\r' + LINE.encode() + b"\r", True),
        (b"\n\t#NNCTS :  Beyond_Standard  (for int64)\n", True),
        (b"", False),
        (f'hint = "{LINE}"\n'.encode(), False),
        (f"# Not {LINE}\n".encode(), False),
        (f"{LINE}s\n".encode(), False),
    ],
)
def test_the_line_is_found_as_people_save_it(load, start, counts):
    (packed,) = load(start + spec('"NEG", x').encode()).cases
    assert unpack(packed).model.beyond_standard is counts


@pytest.mark.parametrize(
    ("source", "line"),
    [
        (spec('"NEG", x', "INT64"), 1),
        (spec('"GELU", x, approximate="tanh"'), 3),
        (spec('"NEG", x', more='.AddVariations("bfloat16")'), 4),
        (spec('"NEG", x', more='.AddVariations("int64")'), 4),
        ("SymmPerBlockQuantParams(1, [1.0], 32)", 1),
    ],
)
def test_without_the_line_an_error_names_it(load, source, line):
    error = load(source).error
    assert (error.line, LINE in error.message) == (line, True)


@pytest.mark.parametrize("command", ["run", "check"])
def test_without_the_line_a_new_operation_names_it(cli, write, command):
    finished = cli(command, write("a.mod.py", spec()))
    assert finished.exit_code == 1
    assert LINE in " ".join(finished.output.split())


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ('"GELU", x, aproximate="tanh"', 'did you mean "approximate"?'),
        ('"ERF", x, zzz=1', "it takes input"),
        ('"GLEU", x, approximate="tanh"', 'did you mean "GELU"?'),
        ('"GELU", x, approximate="fast"', 'must be one of "none", "tanh"'),
        ('"LEAKY_RELU", x, 0.5, alpha=0.5', '"alpha" is given both by position and by keyword'),
        ('"LAYER_NORM", x, x, B=x, bias=x', '"bias" is given twice'),
        ('"LEAKY_RELU", x, alpha="0.5"', "must be an operand, a number or a list"),
        ('"LEAKY_RELU", x, alpha=[1, 2]', "must be one number"),
        ('"MOD", x, x, fmod=2', "must be True or False"),
        ('"RMS_NORM", x, x, axis=0.5', "must be an integer"),
        ('"RMS_NORM", x, x, stash_type=10', "can only be 1"),
        ('"RMS_NORM", x, axis=0', '"scale" is required'),
        ('"MAX_POOL_1D", x, strides=[2]', '"kernel_shape" is required'),
        ('"MAX_POOL_1D", x, kernel_shape=[1.5]', "must be integers"),
        ('"ERF", x, x, None', "does not take as many as 3"),
        ('"CONCATENATION", x, x, axis=0', "all go by position"),
    ],
)
def test_a_wrong_keyword_is_an_error_at_its_line(load, call, cause):
    error = load(spec(call) + LINE).error
    assert error.line == 3 and cause in error.message, error


@pytest.mark.parametrize(
    ("call", "operands"),
    [
        ('"GELU", x', []),
        ('"GELU", X=x, approximate="TANH"', [1]),
        ('"GELU", x, "tanh"', [1]),
        ('"HARD_SIGMOID", x, beta=1', [None, 1.0]),
        ('"CLAMP", x, None, 6', [None, 6]),
        ('"CLAMP", x, max=2**53 + 1', [None, 2**53 + 1]),
        (
            '"LAYER_NORM", x, epsilon=0.5, B=[3, 4], Scale=[1, 2], stash_type=1',
            [[1, 2], [3, 4], None, 0.5],
        ),
        ('"CUMSUM", x, axis=np.int64(0), reverse=1', [0, None, True]),
        ('"MAX_POOL_3D", x, pads=1, kernel_shape=(1, 2, 3)', [[1, 2, 3], None, [1] * 6]),
        ('"ADD", x, [1.0], activation="relu6"', [[1.0], 3]),
    ],
)
def test_keywords_become_operands_in_declared_order(cases, call, operands):
    (case,) = cases(spec(call))
    assert arguments(case) == [None, *operands]


def test_rank_0_stays_rank_0_in_every_lifetime_variation(cases):
    varied = cases("""
        x, y = Input("x", ("TENSOR_FLOAT32", [])), Output("y", ("TENSOR_FLOAT32", []))
        Model().Operation("MUL", x, Parameter("factor", ("TENSOR_FLOAT32", []), 3), 0).To(y)
        Example({x: 2, y: 6})
    """)
    assert [outputs(case) for case in varied] == [[6], [6]]


def test_no_variation_changes_an_option(cases):
    source = spec('"RMS_NORM", x, x, epsilon=1e-12', more='.AddVariations("float16", "bfloat16")')
    varied = cases(source)
    assert [case.name for case in varied] == ["a", "a_float16", "a_bfloat16"]
    assert [case.inputs[0].type.label for case in varied] == ["float32", "float16", "bfloat16"]
    assert {arguments(case)[-1] for case in varied} == {float(np.float32(1e-12))}


def test_a_written_spec_has_keywords(cases):
    (case,) = cases(spec('"AVERAGE_POOL_1D", x, auto_pad="VALID", kernel_shape=[2]'))
    written = write_spec(case, comment="nncts: beyond-standard")
    assert '"AVERAGE_POOL_1D", x, kernel_shape=[2], auto_pad="VALID")' in written
    assert written.count(LINE) == 1


@pytest.mark.parametrize("values", [[2**53 + 1, 2.0], [2**63 - 1, -(2**63)]])
def test_int64_loads_exactly(cases, values):
    (case,) = cases(spec('"SIGN", x', "INT64", values))
    assert case.inputs[0].value.tolist() == values


@pytest.mark.parametrize("value", ["2**63", "-2**63 - 1", "2**70", "0.5", "float('nan')"])
def test_what_int64_cannot_hold_is_an_error(load, value):
    error = load(spec('"SIGN", x', "INT64", f"[1, {value}]") + LINE).error
    assert error.line == 4 and "at position 1" in error.message


@pytest.mark.parametrize("type", ["FLOAT32", "INT32"])
def test_the_int64_variation_keeps_every_digit(cases, type):
    more = '.AddVariations("int64", includeDefault=False)'
    (case,) = cases(spec('"CLAMP", x, min=0', type, [2**53 + 1, 3], more))
    assert (case.name, case.inputs[0].type) == ("a_int64", I64)
    assert outputs(case) == [[2**53 + 1, 3]] == [case.expected[0].value.tolist()]


def test_the_int64_variation_leaves_what_cannot_be_int64(cases):
    narrow, wide = cases("""
        pair = ("TENSOR_FLOAT32", [1, 1, 1, 2])
        x, y = Input("x", pair), Output("y", pair)
        Model().Operation("ROPE", x, cos_cache=[[0.0]], sin_cache=[[1.0]], position_ids=[[0]]).To(y)
        Example({x: [0.5, 2], y: [-2, 0.5]}).DisableLifeTimeVariation().AddVariations("int64")
    """)
    assert [o.type for o in narrow.model.main.operands] == [F32, F32, F32, I32, F32]
    assert [o.type for o in wide.model.main.operands] == [F32, F32, F32, I64, F32]
    assert outputs(wide) == [[[[[-2, 0.5]]]]]


def test_bfloat16_is_rounded_once(cases):
    (case,) = cases(spec(type="BFLOAT16", values="[1 + 2**-8 + 2**-40, 1 + 2**-8]"))
    assert case.inputs[0].value.tolist() == [1 + 2**-7, 1]


def test_a_float8_that_overflows_is_a_warning(load):
    problems = load(spec(type="FLOAT8E4M3FN", values="[448, 500]") + LINE).problems
    assert problems and all(p.warning and "500 at position 1" in p.message for p in problems)


@given(
    st.sampled_from([BF16, F8_E4M3, F8_E5M2]),
    st.integers(0, 2**15),
    st.sampled_from([-1, 0, 1]),
    st.sampled_from([-1, 1]),
)
def test_a_value_beside_a_half_goes_to_its_own_side(type, code, side, sign):
    code %= {BF16: 0x7F7F, F8_E4M3: 0x7E, F8_E5M2: 0x7B}[type]
    below, above = np.array([code, code + 1], f"u{type.itemsize}").view(type.dtype).astype(float)
    wanted = sign * (above if side > 0 or (side == 0 and code % 2) else below)
    half = (below + above) / 2
    assert float(round_to(np.array(sign * half * (1 + side * 2**-50)), type)) == wanted
    if 2**24 < half < 2**62:
        assert float(round_to(np.array(sign * int(Fraction(half) + side)), type)) == wanted


def test_the_manual_has_a_working_example(cli, write):
    example, blocks = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.S)
    run = cli("run", write("a.mod.py", example + blocks), "--variation", "modern")
    assert set(run.outcomes) == {"pass"} and "a_bfloat16" in run.names


def test_a_variation_quantizes_by_blocks(cases):
    (case,) = cases("""
        x, y = Input("x", ("TENSOR_FLOAT32", [2, 3])), Output("y", ("TENSOR_FLOAT32", [2, 3]))
        Model().Operation("DEQUANTIZE", x).To(y)
        blocks = SymmPerBlockQuantParams(channelDim=1, scales=[[0.5, 2], [1, 0.25]], blockSize=2)
        nibbles = ("TENSOR_QUANT4_SYMM_PER_BLOCK", 0, 0, blocks)
        converter = DataTypeConverter().Identify({x: nibbles})
        example = Example({x: [1, -4, 6, 9, -3, 1], y: [1, -4, 6, 7, -3, 1]})
        example.AddVariations(converter, includeDefault=False).DisableLifeTimeVariation()
    """)
    x = case.inputs[0]
    assert (case.name, x.type) == (
        "a_quant4_symm_per_block",
        OperandType.TENSOR_QUANT4_SYMM_PER_BLOCK,
    )
    assert (x.channel_axis, x.block_size, x.channel_scales) == (1, 2, (0.5, 2, 1, 0.25))
    assert x.value.tolist() == [[2, -8, 3], [7, -3, 4]]
