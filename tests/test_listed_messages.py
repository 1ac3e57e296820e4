"""The driver's messages that a setup lists as "unsupported" or "rejected"."""

import json
import shlex

import pytest
from conftest import NNCTS, import_runtime
from drivers import messages
from hypothesis import given
from hypothesis import strategies as st

from nncts.backends.refusals import classify, names_failure, setup_table
from nncts.config import load_config
from nncts.errors import Rejected, Unsupported, UsageError

PLUGIN = """
    import numpy as np
    from nncts import api

    def printing(text, error):
        print(text)
        return error

    ERRORS = [
        lambda: api.DriverError("E12: layer  (too) wide"),
        lambda: api.Rejected("E12: layer (too) wide"),
        lambda: RuntimeError("E12: Layer (too) wide"),
        lambda: NotImplementedError(),
        lambda: printing("start\\nE12: layer (too) wide\\nend", api.DriverError("status 1")),
        lambda: api.DriverError("E13"),
        lambda: api.DriverError("E12: layer (too) wide: out of memory"),
        lambda: printing("Segmentation fault", api.DriverError("E12: layer (too) wide")),
        lambda: api.DriverCrash("E12: layer (too) wide"),
        lambda: api.LoopTimeout("E12: layer (too) wide"),
        lambda: KeyError("E13"),
    ]

    class Driver(api.Backend, api.Prepared):
        def prepare(self, program):
            return self

        def execute(self, inputs, loop_timeout):
            if (place := int(inputs[0][0])) < len(ERRORS):
                raise ERRORS[place]()
            print("E12: layer (too) wide")
            return [inputs[0].astype(np.float64)]
"""
SPEC = """
    for place in range(12):
        x, y = Input("x", "TENSOR_FLOAT32", "{2}"), Output("y", "TENSOR_FLOAT32", "{2}")
        Model().Operation("NEG", x).To(y)
        Example({x: [place, 5], y: [-place, -5]}, name=f"at_{place}").DisableLifeTimeVariation()
"""
LISTED = ["E*: layer (too) wide", "float64"]


def configure(write, **setups):
    return write("config.yaml", json.dumps({"nncts": {"setups": setups}}, indent=1))


@pytest.mark.parametrize("backend", ["plugin", "served"])
def test_only_a_refusal_becomes_unsupported(cli, write, backend):
    write("driver.py", PLUGIN)
    command = shlex.join([*NNCTS, "serve", "-b", "plain"])
    configure(
        write,
        plain={"backend": "driver:Driver"},
        plugin={"backend": "driver:Driver", "unsupported": LISTED},
        served={"backend": "exec", "options": {"command": command}, "unsupported": LISTED},
    )
    run = cli("run", write("neg.mod.py", SPEC), "-b", backend, "--jobs", 1)
    wanted = [*["unsupported"] * 5, *["error"] * 3, "crash", "timeout", "internal", "mismatch"]
    if backend == "served":  # The protocol cannot carry an output of the wrong type.
        wanted[-1] = "error"
    assert run.outcomes == wanted
    assert messages(run)[0] == "E12: layer (too) wide"
    assert messages(run)[4] == "status 1: E12: layer (too) wide"


@pytest.mark.parametrize(
    ("ending", "outcome"),
    [("exit 1", "unsupported"), ("exit 0", "error"), ("exit 139", "error"), ("kill $$", "crash")],
)
def test_what_a_simulator_prints(cli, write, three_cases, ending, outcome):
    import_runtime("onnx")
    command = f"sh -c 'echo layer too wide; {ending}' {{model}} {{outputs}}"
    simulator = {"backend": "command", "options": {"command": command, "format": "onnx"}}
    configure(write, mine={**simulator, "unsupported": ["too wide"]})
    assert cli("run", three_cases, "-k", "first", "-b", "mine").outcomes == [outcome]


def test_runs_with_other_lists_are_not_merged(cli, write, three_cases):
    for shard in 1, 2:
        configure(write, mine={"backend": "ref", "rejected": [f"code {shard}"]})
        cli("run", three_cases, "-b", "mine", "--shard", f"{shard}/2", "--json", f"{shard}.json")
    assert '"rejected" messages differ' in cli("report", "1.json", "2.json").stderr


@pytest.mark.parametrize(
    ("entry", "problem"),
    [
        ("unsupported: too wide", ':6: "unsupported" needs a list'),
        ("unsupported:\n      - too wide\n      - E12: no", ":8: .* is no text"),
        ("rejected:\n      - ' * '", ":7: .* has no words"),
        ("unsupported: [out of memory]", ":6: .* names a failure"),
        ("rejected: [is not implemented]", ":6: .* reads as a lack of support"),
        ("rejected: [bad code 7]\n      unsupported: [code]", ":6: .* reads as a lack of support"),
        ("rejected: [bad]\n      unsupported: [[code]]", ":7: .* is no text"),
    ],
)
def test_a_bad_list_is_named_with_its_line(write, entry, problem):
    text = f"# A setup.\nnncts:\n  setups:\n    mine:\n      backend: ref\n      {entry}\n"
    with pytest.raises(UsageError, match=f"config.yaml{problem}"):
        load_config(write("config.yaml", text))


@given(st.lists(st.text("ab.()[]+?\\|^$ \n", min_size=1), min_size=5, max_size=5))
def test_an_entry_is_plain_text(parts):
    before, first, between, second, after = parts
    message, entry = f"{before}x{first}y{between}z{second}w{after}", f"X{first}Y*z{second}w"
    assert not names_failure(message)
    assert type(classify(setup_table([entry], [entry]), message)) is Unsupported
    assert type(classify(setup_table([], [entry]), message)) is Rejected
    assert type(classify(setup_table([entry], []), message.replace("w", ""))) is not Unsupported
