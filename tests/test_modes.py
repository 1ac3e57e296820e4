"""Each mode catches a driver that no other does."""

import pytest
from misbehaving import BACKEND, options

RELU = """
x = Input("x", "TENSOR_QUANT8_ASYMM", "{3}, 0.5, 10")
y = Output("y", "TENSOR_QUANT8_ASYMM", "{3}, 0.5, 10")
Model().Operation("RELU", x).To(y)
Example({x: [3, 20, 200], y: [10, 20, 200]}).DisableLifeTimeVariation()
"""


@pytest.mark.parametrize(
    ("fault", "mode"),
    [
        ("trusts-declared-shape", "unknown-shapes"),
        ("unsigned-only", "signed"),
        ("stale-state", "twice"),
        ("skips-repeats", "twice"),
    ],
)
def test_only_one_mode_catches_it(cli, write, fault, mode):
    run = cli("run", write("relu.mod.py", RELU), *options(fault=fault), "--mode", "all")
    assert len(run.results) == 4
    assert [r["mode"] for r in run.results if r["observed"]["outcome"] != "pass"] == [mode]
    assert f"relu [{mode}]" in run.stdout and f"--mode {mode}" in run.stdout


def test_overwritten_inputs_fail_in_every_mode(cli, write):
    run = cli("run", write("relu.mod.py", RELU), *options(fault="scribbles"), "--mode", "all")
    assert [seen["message"] for seen in run.observed] == ['executing changed input 0 "x"'] * 4


def test_a_half_precision_device_gets_relaxed_cases(cli, write, three_cases):
    spec = write("thirds.mod.py", three_cases.read_text().replace("5,", "1 / 3,"))
    setup = f"backend: '{BACKEND}', options: {{fault: half}}"
    write("config.yaml", f"nncts: {{setups: {{npu: {{{setup}, half_precision: true}}}}}}")
    for backend, outcome, precision in (
        (options(fault="half"), "mismatch", "float32"),
        (["--backend", "npu"], "pass", "float16"),
    ):
        observed = cli("run", spec, *backend).observed
        assert [(seen["outcome"], seen["precision"]) for seen in observed] == [
            (outcome, precision)
        ] * 3


def test_a_half_precision_device_is_not_blamed_for_float16_itself(cli, write):
    spec = write("sub.mod.py", """
        for name, big in ("fits", 4), ("cancels", 9000.5), ("overflows", 1e5):
            one = ("TENSOR_FLOAT32", [1])
            a, b, y = Input("a", one), Input("b", one), Output("y", one)
            Model().Operation("SUB", a, b, 0).To(y)
            Example({a: [big + 1], b: [big], y: [1]}, name=name).DisableLifeTimeVariation()
    """)  # fmt: skip
    assert cli("run", spec, "--half-precision").outcomes == ["pass", "unsupported", "unsupported"]


def test_a_mode_leaves_out_what_it_does_not_apply_to(cli, write, three_cases):
    cast = write("cast.mod.py", RELU.replace("RELU", "CAST").replace("[10,", "[3,"))
    assert cli("run", three_cases, cast, "--mode", "signed").exit_code == 5
    fixed = write("relu.mod.py", RELU.strip() + ".DisableDynamicOutputShapeVariation()")
    assert cli("run", fixed, "--mode", "plain,unknown-shapes").outcomes == ["pass"]
