"""`nncts reduce`."""

import shlex

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_models import DRIVERS, gated  # noqa: F401

from nncts.reduce.search import fewest_nodes


def rerun(cli, done):
    assert done.exit_code == 0, done.output
    return cli(*shlex.split(done.stdout.splitlines()[-1])[1:])


@pytest.mark.parametrize(
    ("fault", "nodes"), [("node", 1), ("tf32", 1), ("fusion", 2), ("crash", 2)]
)
def test_a_models_fault_ends_at_its_nodes(cli, gated, tmp_path, fault, nodes):  # noqa: F811
    model, driver = gated
    # From the whole model, so that the search has all the work to do.
    done = cli("reduce", model, "--variation", "whole", *driver(fault), "--out", "bug")
    assert f"reduced to {nodes} node" in done.stdout, done.output
    assert rerun(cli, done).outcomes == ["crash" if fault == "crash" else "mismatch"]
    assert cli("run", "bug", *driver("none")).outcomes == ["pass"]
    if fault != "tf32":
        assert (tmp_path / "bug/expected_0.npy").stat().st_size < 200  # The tensors are cropped.


def test_a_stored_run_and_a_test_folder_reduce_too(cli, gated):  # noqa: F811
    model, driver = gated
    stored = cli("run", model, *driver("fusion")).stored_at
    assert "to 2 nodes" in cli("reduce", "--from", stored, *driver("fusion")).stdout
    cli("export", model, "--format", model.partition(".")[2], "--variation", "whole")
    assert "to 2 nodes" in cli("reduce", "exported", *driver("fusion"), "--out", "b").stdout


def test_a_folder_that_fails_only_against_its_own_outputs_is_written_as_it_is(
    cli, onnxruntime, three_cases, tmp_path
):
    cli("export", three_cases, "--format", "onnx", "-k", "first")
    (expected,) = tmp_path.glob("exported/*/expected_0.npy")
    np.save(expected, np.load(expected) + 1)
    assert rerun(cli, cli("reduce", "exported", "-b", "onnxruntime")).outcomes == ["mismatch"]


@pytest.fixture
def chain(write):
    write("broken.py", """
        from nncts import api

        class SinAfterNeg(api.Backend):
            def prepare(self, model):
                main = model.main
                negated = {o.outputs[0] for o in main.operations if o.type == "NEG"}
                operations = tuple(
                    api.Operation("ABS", o.inputs, o.outputs)
                    if o.type == "SIN" and o.inputs[0] in negated else o
                    for o in main.operations
                )
                graph = api.Graph(main.operands, operations, main.inputs, main.outputs)
                return api.start("ref").prepare(api.Model(graph))
    """)  # fmt: skip
    return write("chain.mod.py", """
        T = ("TENSOR_FLOAT32", [3, 8])
        x, y, z = Input("x", T), Output("y", T), Output("z", T)
        a, b, c = (Internal(name, T) for name in "abc")
        model = Model().Operation("ABS", x).To(a).Operation("NEG", a).To(b)
        model.Operation("SIN", b).To(c).Operation("ADD", c, x, 0).To(y).Operation("EXP", x).To(z)
        xs = [n / 8 for n in range(24)]
        Example({x: xs, y: [v - math.sin(v) for v in xs], z: [math.exp(v) for v in xs]})
    """)  # fmt: skip


def test_a_spec_reduces_to_a_spec(cli, chain, tmp_path):
    done = cli("reduce", chain, "-b", "broken:SinAfterNeg", "--out", "bug")
    again = rerun(cli, done)
    assert again.results[0]["case"]["operations"] == ["NEG", "SIN"]
    assert again.observed[0]["mismatches"][0]["shape"] == [1, 1]
    assert cli("run", "bug", "-b", "ref").outcomes == ["pass"]
    (spec,) = (tmp_path / "bug").iterdir()
    kept = spec.read_text()
    refused = cli("reduce", chain, "-b", "broken:SinAfterNeg", "--out", "bug")
    assert refused.exit_code == 2 and "is not empty" in refused.stderr and spec.read_text() == kept


def test_a_result_that_the_case_never_looks_at_is_not_blamed(cli, write):
    write("wrong.py", """
        from nncts import api

        class Roots(api.Backend):
            def prepare(self, model):
                main = model.main
                operations = tuple(
                    api.Operation("NEG", o.inputs, o.outputs) if o.type in ("SQRT", "RSQRT") else o
                    for o in main.operations
                )
                graph = api.Graph(main.operands, operations, main.inputs, main.outputs)
                return api.start("ref").prepare(api.Model(graph))
    """)  # fmt: skip
    spec = write("unread.mod.py", """
        T = ("TENSOR_FLOAT32", [2])
        x, y = Input("x", T), Output("y", T)
        Model().Operation("SQRT", x).To(y).Operation("RSQRT", x).To(Internal("scratch", T))
        Example({x: [4, 9], y: [2, 3]})
    """)  # fmt: skip
    again = rerun(cli, cli("reduce", spec, "-b", "wrong:Roots", "--out", "bug"))
    assert again.results[0]["case"]["operations"] == ["SQRT"]


def test_without_a_failure_nothing_is_written(cli, chain, tmp_path):
    done = cli("reduce", chain, "-b", "ref")
    assert done.exit_code == 5 and not (tmp_path / "reduced").exists()
    assert "needs --backend" in cli("reduce", chain).stderr


@given(st.integers(1, 200), st.data())
def test_the_search_ends_at_the_nodes_that_matter(count, data):
    needed = data.draw(st.sets(st.integers(0, count - 1), min_size=1, max_size=4))
    tries = []

    def fails(nodes):
        tries.append(nodes)
        return needed <= set(nodes)

    assert fewest_nodes(range(count), lambda nodes: [nodes], fails) == sorted(needed)
    assert len(tries) <= 4 * len(needed) * count.bit_length()
