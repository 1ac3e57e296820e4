"""A case, written as a spec and loaded again, is the same case."""

import random
import tempfile
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from nncts import api
from nncts.graph.case import unpack
from nncts.graph.types import NNAPI_TYPES
from nncts.spec.discovery import find_specs
from nncts.spec.language.operands import WIDER_TYPES
from nncts.spec.sandbox import Sandbox
from nncts.spec.writer import write_spec


@pytest.fixture(scope="module")
def reload():
    with Sandbox(api.Limits()) as sandbox, tempfile.TemporaryDirectory() as folder:

        def write_and_load(case, comment=""):
            Path(folder, "a.mod.py").write_text(write_spec(case, comment))
            loaded = sandbox.load(find_specs([Path(folder)])[0])
            assert loaded.error is None
            (packed,) = loaded.cases
            return unpack(packed)

        yield write_and_load


def meaning(case):
    """All of a case but its names, its lines and the numbering of its operands."""

    def operand(o):
        inner = o.role == "subgraph" and graph(case.model.referenced[o.subgraph])
        return inner or replace(o, name="", line=0)

    def graph(g):
        order = list(
            dict.fromkeys(
                [*g.inputs, *g.outputs, *(i for op in g.operations for i in op.inputs + op.outputs)]
            )
        )

        def described(indices):
            return [
                operand(g.operands[i])
                if g.operands[i].role == "subgraph"
                else (order.index(i), operand(g.operands[i]))
                for i in indices
            ]

        return [(op.type, described(op.inputs), described(op.outputs)) for op in g.operations]

    flags = case.model.relaxed, case.model.beyond_standard
    flags += case.expect_failure, case.distribution_tolerance
    return graph(case.model.main), [operand(o) for o in case.inputs + case.expected], flags


def test_cases_of_every_kind(reload):
    for case in random.Random(1).sample(api.load(ROOT / "specs"), 250):
        assert meaning(reload(case)) == meaning(case), case.name


@given(
    st.sampled_from([t for t in (*NNAPI_TYPES, *WIDER_TYPES) if t.is_tensor]),
    st.binary(min_size=48, max_size=48),
    st.text(),
    st.text(),
)
def test_any_values_and_any_text(reload, type, content, name, comment):
    values = (
        np.frombuffer(content, np.uint8) > 127
        if type.dtype == "bool"
        else np.frombuffer(content, type.dtype)
    )
    values = np.where(
        values == values, values, np.array(np.nan if type.is_float else 0, values.dtype)
    )
    values = values.astype(np.int8).astype(type.dtype) if type.bits == 4 else values
    x = api.Operand(name, type, values.shape, api.Role.INPUT, data=values.tobytes())
    y = replace(x, role=api.Role.OUTPUT)
    operands = replace(x, data=None), replace(y, data=None)
    graph = api.Graph(operands, (api.Operation(comment, (0,), (1,)),), (0,), (1,))
    case = api.Case("a", api.Model(graph, beyond_standard=type.code is None), (x,), (y,))
    again = reload(case, comment)
    assert meaning(again) == meaning(case) and again.inputs[0].name == name
