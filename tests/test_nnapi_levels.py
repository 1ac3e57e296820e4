"""Which NNAPI feature level a model needs, if any has it."""

import csv
import gzip

import pytest
from conftest import ROOT
from msgspec.structs import replace

from nncts import api
from nncts.backends.nnapi_levels import NO_LEVEL, has_unsized_control_flow, level_needed
from nncts.backends.probes import probes
from nncts.errors import WrongFormat
from nncts.graph.model import Native

# The values of ANEURALNETWORKS_FEATURE_LEVEL_*.
CODES = {1: 27, 2: 28, 3: 29, 4: 30, 5: 31, 6: 1_000_006, 7: 1_000_007, 8: 1_000_008}


def test_levels_are_those_of_androids_validation(shared):
    with gzip.open(shared / "corpus/aosp-levels.tsv.gz", "rt") as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    found = {}
    for case in api.load(shared / "corpus/aosp"):
        if not case.expect_failure and not has_unsized_control_flow(case.model):
            found[case.name] = level_needed(case.model)
    densify = {found.pop(name) for name in list(found) if name.startswith("densify")}
    assert found == {row["case"]: CODES[int(row["level"])] for row in rows}
    assert densify == {2**31 - 1}


def test_ones_types_are_beyond_the_standard_but_its_operations_are_not():
    types = api.load(ROOT / "specs/one/added_types.mod.py")
    operations = api.load(ROOT / "specs/one/extended_elementwise.mod.py")
    assert {level_needed(case.model) for case in types} == {NO_LEVEL}
    assert NO_LEVEL not in {level_needed(case.model) for case in operations}


def test_probes_are_valid_and_give_zero():
    ref = api.start("ref")
    for probe in probes():
        inputs = [probe.main.operands[index] for index in probe.main.inputs]
        zeros = [replace(each, data=bytes(each.type.itemsize)).value for each in inputs]
        (output,) = ref.prepare(ref.convert(probe, zeros)).execute(zeros, 1)
        assert output.ravel().tolist() == [0]


def test_a_model_file_is_the_wrong_format(built):
    backend = api.start("nnapi", {"library": str(built.library()), "device": "npu"})
    with pytest.raises(WrongFormat, match="onnx"):
        backend.convert(replace(probes()[0], native=Native("onnx", b"")), [])
