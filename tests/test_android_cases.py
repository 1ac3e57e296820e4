"""Every case of the public suites, against what Android's own generator makes of them."""

import gzip
import json
import zlib

import pytest

from nncts.graph.case import unpack
from nncts.spec.discovery import find_specs
from nncts.spec.messages import Limits
from nncts.spec.sandbox import Sandbox


def operand_rows(case):
    main = case.model.main
    operands = list(main.operands)
    for index, operand in zip(main.inputs + main.outputs, case.inputs + case.expected, strict=True):
        operands[index] = operand
    for operand in operands:
        role, data = operand.role.value, operand.data
        if data is None and role == "output":
            role = "ignored_output"
        elif data is None and role == "input":
            data = b""
        crc = None if data is None else zlib.crc32(data)
        yield [
            role,
            operand.type.value,
            list(operand.shape),
            operand.scale,
            operand.zero_point,
            crc,
        ]


def row(spec, case):
    return {
        "spec": spec,
        "name": case.name,
        "relaxed": case.model.relaxed,
        "expect_failure": case.expect_failure,
        "operations": sorted(operation.type for operation in case.model.main.operations),
        "operands": sorted(operand_rows(case), key=repr),
    }


@pytest.mark.parametrize(("suite", "count"), [("aosp", 9602), ("one", 2389)])
def test_cases_match_androids_generator(shared, suite, count):
    root = shared / "corpus" / suite
    expected = {}
    with gzip.open(shared / "corpus" / f"{suite}-cases.jsonl.gz") as lines:
        for line in map(json.loads, lines):
            line["operands"].sort(key=repr)
            expected.setdefault(line["spec"], []).append(line)
    seen = 0
    with Sandbox(Limits()) as sandbox:
        for spec in sandbox.load_all(find_specs([root]), jobs=2):
            name = spec.file.path.relative_to(root).as_posix()
            assert spec.error is None, name
            assert [row(name, unpack(case)) for case in spec.cases] == expected.get(name, [])
            seen += len(spec.cases)
    assert seen == count
