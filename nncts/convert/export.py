"""Writes a case as a test folder: a model with its inputs, expected outputs and their bounds."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np
from msgspec import Struct

from nncts.compare.outputs import allowed_errors, as_numbers, rule_for, tolerance_for
from nncts.compare.tolerances import Rule
from nncts.convert.converted import convert
from nncts.files import replacing, require_folder
from nncts.graph import npy
from nncts.graph.case import Case
from nncts.graph.info import BackendInfo
from nncts.spec.discovery import CASE_FILE


class About(Struct, frozen=True):
    """A test folder's `case.json`."""

    case: str = ""
    must_be_rejected: bool = False
    relaxed: bool = False
    rewrites: tuple[str, ...] = ()
    tolerances: dict[str, str] = {}
    """For each file of expected values, in words."""
    has_bounds: bool = False
    """Beside each stands `bound_N.npy`, with how far off each element may be."""
    references: tuple[BackendInfo, ...] = ()
    """What worked the expected values out, if no spec gave them."""
    found: str = ""
    """How it failed, and on what."""


def export_case(
    case: Case,
    format: str,
    folder: Path,
    rules: Sequence[Rule],
    references: tuple[BackendInfo, ...] = (),
    found: str = "",
) -> None:
    """Raises Unsupported before it writes anything."""
    inputs = [operand.value for operand in case.inputs]
    converted = convert(format, case.model, inputs)
    arrays = {f"input_{n}": values for n, values in enumerate(converted.feed(inputs))}
    in_words = {}
    for number, operand in enumerate(case.expected):
        if (expected := operand.value) is not None and not case.expect_failure:
            allowed = allowed_errors(as_numbers(expected), tolerance_for(case, operand, rules))
            arrays[f"expected_{number}"] = expected
            arrays[f"bound_{number}"] = np.asarray(allowed, np.float32)
            in_words[f"expected_{number}"] = str(rule_for(case, operand, rules))
    require_folder(folder)
    with replacing(folder / f"model.{format}") as stream:
        stream.write(converted.content)
    for name, values in arrays.items():
        with replacing(folder / f"{name}.npy") as stream:
            np.save(stream, npy.storable(values))
    about = About(
        case.name, case.expect_failure, case.model.relaxed, converted.rewrites, in_words,
        has_bounds=True, references=references, found=found,
    )  # fmt: skip
    with replacing(folder / CASE_FILE) as stream:
        stream.write(msgspec.json.format(msgspec.json.encode(about)) + b"\n")
