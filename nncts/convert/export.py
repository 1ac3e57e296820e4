"""Writes a case as a model with its inputs and expected outputs."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from nncts.convert.converted import convert
from nncts.files import replacing, require_folder, write_text
from nncts.graph.case import Case


def export_case(case: Case, format: str, folder: Path, tolerances: Sequence[str]) -> None:
    """`tolerances` has one for each output. Raises Unsupported before it writes anything."""
    inputs = [operand.value for operand in case.inputs]
    converted = convert(format, case.model, inputs)
    arrays = {f"input_{n}": values for n, values in enumerate(converted.feed(inputs))}
    allowed = {}
    for number, (operand, tolerance) in enumerate(zip(case.expected, tolerances, strict=True)):
        if (expected := operand.value) is not None and not case.expect_failure:
            arrays[f"expected_{number}"] = expected
            allowed[f"expected_{number}"] = tolerance
    require_folder(folder)
    with replacing(folder / f"model.{format}") as stream:
        stream.write(converted.content)
    for name, values in arrays.items():
        with replacing(folder / f"{name}.npy") as stream:
            np.save(stream, values)
    about = {
        "case": case.name,
        "must_be_rejected": case.expect_failure,
        "relaxed": case.model.relaxed,
        "rewrites": converted.rewrites,
        "tolerances": allowed,
    }
    write_text(folder / "case.json", json.dumps(about, indent=2) + "\n")
