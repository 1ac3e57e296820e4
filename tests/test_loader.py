import codecs
import os
import re

import pytest

from nncts import api

ONE = """\
x = Input("x", "TENSOR_FLOAT32", "{2}")
y = Output("y", "TENSOR_FLOAT32", "{2}")
model = Model().Operation("NEG", x).To(y)
example = Example({x: [1, 2], y: [-1, -2]}).DisableLifeTimeVariation()
"""


@pytest.mark.parametrize(
    ("source", "line", "cause"),
    [
        (ONE + "def (", 5, "SyntaxError"),
        (ONE[:60], 2, "SyntaxError"),
        (ONE + "Exampel()", 5, 'did you mean "Example"?'),
        (ONE + "def f():\n  1 / 0\nf()", 6, "ZeroDivisionError"),
        (ONE + "import sys; sys.exit()", 5, "SystemExit"),
        (ONE.replace("[1, 2]", "[1, 2, 3]"), 4, 'operand "x" has 3 values, but shape [2] needs 2'),
        (ONE.replace("[1, 2]", "[1, None]"), 4, "not a number"),
        (ONE.replace("FLOAT32", "FLAOT32"), 1, 'did you mean "TENSOR_FLOAT32"?'),
        (ONE.replace("{2}", "[2]"), 1, "cannot read the shape"),
        (ONE.replace('"NEG", x', '"NEG", y'), 3, "depends on its own result"),
        (ONE + "example.AddVariations('flaot16')", 5, "not one of"),
        (ONE + "example.AddVariations('quant8')", 5, "needs scale="),
        (ONE + "example.AddNchw(Input('z', 'TENSOR_FLOAT32', '{1}'))", 5, "not in the model"),
        (ONE + "class Mine(DataTypeConverter):\n  TransformModel = 1", 5, "variation of its own"),
        ("", 1, "no example"),
        (ONE.encode("utf-16"), 1, "save it as UTF-8"),
        (ONE.encode() + b"name = 'caf\xe9'", 5, "save it as UTF-8"),
        (bytes(range(255, -1, -1)), 2, "binary"),
        (ONE.replace("{2}", "{99999, 99999}"), 1, "limit of 134,217,728 elements"),
        (ONE + "for _ in range(99): example.AddRelaxed()", 4, "limit of 20,000 cases"),
        (ONE + "def f(): f()\nf()", 5, "nests past"),
        (ONE + "z = " + "[" * 999 + "]" * 999, 5, "too many nested"),
        (ONE + "model.Operation('IF', model)", 5, "subgraphs nest past the limit of 32"),
    ],
    ids=range(23),
)
def test_a_broken_spec_is_one_error_and_the_others_run(
    cli, tmp_path, three_cases, source, line, cause
):
    (tmp_path / "bad.mod.py").write_bytes(source if isinstance(source, bytes) else source.encode())
    run = cli("run", ".")
    assert (run.outcomes, run.exit_code) == (["pass"] * 3, 1)
    (said,) = (text for text in run.stdout.splitlines() if text.startswith("error:"))
    assert said.startswith(f"error: bad.mod.py:{line}: ")
    assert cause in run.stored["load_errors"][0]["message"]
    assert "Traceback" not in run.output


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("bom.mod.py", codecs.BOM_UTF8 + ONE.encode()),
        ("crlf.mod.py", ONE.replace("\n", "\r\n").encode()),
        ("tabs.mod.py", ("if True:\n\t" + ONE.replace("\n", "\n\t")).encode()),
        ("latin.mod.py", b"# coding: latin-1\n# caf\xe9\n" + ONE.encode()),
        ("comment.mod.py", b"# caf\xe9\n" + ONE.encode()),
        ("a folder/größe 一.mod.py", ONE.encode()),
        ("LOUD.MOD.PY", ONE.encode()),
        (os.fsdecode(b"not\xffutf8.mod.py"), ONE.encode()),
    ],
    ids=range(8),
)
def test_specs_as_people_save_them(cli, tmp_path, name, content):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_bytes(content)
    assert cli("run", tmp_path, "--junit", "junit.xml").outcomes == ["pass"]


def test_each_file_runs_once_in_a_stable_order(cli, write, tmp_path):
    for name in "b/z.mod.py", "b/add.mod.py", "a/deep/add.mod.py", "a/.hidden/x.mod.py":
        write(f"suite/{name}", ONE)
    (tmp_path / "suite/b/loop").symlink_to(tmp_path / "suite")
    (tmp_path / "suite/c.mod.py").symlink_to(tmp_path / "suite/b/z.mod.py")
    run = cli("run", "suite", "suite/b", tmp_path / "suite/b/z.mod.py")
    assert [r["spec"] for r in run.results] == ["deep/add.mod.py", "b/add.mod.py", "z.mod.py"]


def test_identity_is_apart_from_where_the_checkout_lies(cli, write):
    here, there = write("here/neg.mod.py", ONE), write("far/there/neg.mod.py", ONE)
    (by_folder,), (by_file,) = cli("run", here.parent).results, cli("run", there).results
    assert (by_folder["spec"], by_folder["case"]) == (by_file["spec"], by_file["case"])


def test_what_is_no_readable_file_is_one_error(cli, tmp_path, three_cases):
    (tmp_path / "dangling.mod.py").symlink_to("nowhere")
    os.mkfifo(tmp_path / "pipe.mod.py")
    run = cli("run", ".")
    assert (len(run.stored["load_errors"]), run.outcomes) == (2, ["pass"] * 3)


def test_long_lists_mean_what_python_says(cli, write):
    numbers = ", ".join(["1", "-2.5e-1"] * 40)
    checks = f"""
def fresh():
    return [{numbers},
    ]
fresh().clear()
assert fresh() == [1, -0.25] * 40 and type(fresh()[0]) is int
assert [{numbers}, 1., 1 + 2][-2:] == [1.0, 3]
"""
    assert (
        cli("run", write("a.mod.py", ONE + checks + "1 / 0")).stored["load_errors"][0]["line"] == 12
    )
    in_text = f'assert len("[{numbers}]") == {len(numbers) + 2}\n'
    assert cli("run", write("a.mod.py", ONE + checks + in_text)).outcomes == ["pass"]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_long_list_keeps_the_lines_after_it_in_place(cli, tmp_path, ending):
    source = "z = [\n" + "1.5, 2.5, 3.5, 4.5,\n" * 20 + "]\nassert len(z) == 80\n1 / 0"
    (tmp_path / "a.mod.py").write_bytes(source.replace("\n", ending).encode())
    assert cli("run", ".").stored["load_errors"][0]["line"] == 24


@pytest.mark.parametrize("count", [1, 500])
@pytest.mark.parametrize(
    ("type", "value", "said"),
    [
        ("FLOAT16", "70000", "warning: .* 70000 .* overflows"),
        ("FLOAT32", "1e39", "warning: .* overflows"),
        ("FLOAT16", "math.inf", None),
        ("INT32", "1.5", "warning: .* loses its fraction"),
        ("INT32", "2.0", None),
        ("INT32", "2**31", "error: .* out of the range"),
        ("QUANT8_ASYMM_SIGNED", "np.uint8(200)", "error: .* out of the range"),
        ("QUANT8_ASYMM", "np.int8(-1)", "error: .* out of the range"),
    ],
)
def test_values_that_their_type_cannot_hold(cli, write, count, type, value, said):
    spec = f"""
        type = "TENSOR_{type}", [{count}], {int("QUANT" in type)}
        x, y = Input("x", type), Output("y", type)
        Model().Operation("REVERSE", x, [0]).To(y)
        Example({{x: [{value}] * {count}, y: [1] * {count}}})
    """
    lines = cli("check", write("a.mod.py", spec)).stdout.splitlines()
    about_x = [line for line in lines if 'operand "x" has' in line]
    assert [bool(re.search(said, line)) for line in about_x] == [True] * bool(said)


def test_a_variation_after_a_lifetime_one_converts_the_added_operands(cli, write):
    later = """
example.AddVariations(AllOutputsAsInternalCoverter()).AddVariations("float16")
"""
    run = cli("run", spec := write("a.mod.py", ONE + later))
    assert run.outcomes == ["pass"] * 4
    assert len({result["case"]["fingerprint"] for result in run.results}) == 4
    case = api.load(spec)[-1]
    assert case.name == "a_all_outputs_as_internal_float16"
    assert [operation.type for operation in case.model.main.operations] == ["NEG", "ADD"]
    assert {operand.type.label for operand in case.model.main.operands} == {"float16", "int32"}


def test_helpers_that_the_public_suites_do_not_use(cli, write):
    spec = write(
        "s.mod.py",
        """
        x = Input("x", "TENSOR_FLOAT32", "{1, 2}")
        y = Output("y", "TENSOR_FLOAT32", "{1, 2}")
        axis = Int32Scalar("axis", -1)
        Model("m").Operation("L2_NORMALIZATION", x, axis).To(y)
        def example(name):
            return Example({x: [3, -4], y: [0.6, -0.8]}, name=name).DisableLifeTimeVariation()
        example("a").AddAxis([0, -2], x, y, axis)
        example("b").AddAllPositiveAxis(x, y, axis)
        example("c").AddAllAxis(x, y, axis)
        example("d").AddAllDimsAndPositiveAxis(x, y, axis)

        x = Input("x", "TENSOR_FLOAT32", "{1, 1, 2, 1}")
        middle = Internal("middle", "TENSOR_FLOAT32", "{1, 1, 1, 1}")
        y = Output("y", "TENSOR_FLOAT32", "{1, 1, 1, 1}")
        Model().Logistic(middle).To(y).AveragePool(x, 2, 1, 1, 2, 1, 0).To(middle)
        Example({x: [-3, 3], y: [0.5]}, name="old")

        x = Input("x", "TENSOR_FLOAT32", backward="{2}")
        y = x.ConvertTo(Output, "y")
        activation = Int32Scalar("activation", 0)
        Model().Operation("ADD", x, x, activation).To(y)
        Example({x: [-1, 1], y: [-2, 2]}).AddRelu(y, activation).DisableLifeTimeVariation()
        """,
    )
    run = cli("run", spec)
    assert set(run.outcomes) == {"pass"}
    assert [name.removeprefix("s_m_") for name in run.names] == [
        *("a", "a_dim2_axis0", "a_dim2_axis0_neg", "b_dim2_axis0", "b_dim2_axis1"),
        *("c_dim2_axis0_neg", "c_dim2_axis1_neg", "c_dim2_axis0", "c_dim2_axis1"),
        *("d_dim2_axis0", "d_dim2_axis1", "d_dim1_axis0", "s_old", "s", "s_relu"),
    ]
