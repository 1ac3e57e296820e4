"""The public Python API: load, run, compare, build models, write a backend, declare an operation.

`docs/python-api.md` describes it. What is not named here may change in any release.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

from nncts.backends import catalog
from nncts.backends.base import Backend, Inputs, Prepared
from nncts.cache import NO_CACHE, Cache
from nncts.compare.mismatch import Comparison, Mismatch
from nncts.compare.outputs import compare
from nncts.compare.tolerances import PRESETS, Preset, Rule
from nncts.convert.converted import Converted, convert
from nncts.errors import (
    BackendUnavailable,
    DriverCrash,
    DriverError,
    InvalidModel,
    LoopTimeout,
    Rejected,
    RigFault,
    UnknownOperation,
    Unsupported,
    UsageError,
    WrongFormat,
)
from nncts.graph.case import Case
from nncts.graph.info import BackendInfo
from nncts.graph.model import Array, Graph, Model, Operand, Operation
from nncts.graph.types import OperandType, Role
from nncts.models.request import ModelChoices
from nncts.ops import interpreter
from nncts.ops.builder import ModelBuilder, OperandIndex, arguments, decompose
from nncts.ops.declaration import (
    FLOAT,
    FLOATS,
    QUANT8,
    Arg,
    Form,
    Op,
    Rounding,
    gives,
    scalar,
    takes,
)
from nncts.ops.hints import Call
from nncts.ops.registry import register
from nncts.ops.rules import Axis, Between, OneOf, SameAs
from nncts.ops.tensor import Tensor, require
from nncts.processes import cores
from nncts.results.records import Mode, Observation, Outcome
from nncts.run.cases import CaseMaker
from nncts.run.loading import ModelLoader, load_all
from nncts.run.trial import Trial
from nncts.spec.discovery import find_specs
from nncts.spec.messages import Limits
from nncts.spec.sandbox import Sandbox

__all__ = [
    "FLOAT", "FLOATS", "PRESETS", "QUANT8", "Arg", "Array", "Axis", "Backend", "BackendInfo",
    "BackendUnavailable", "Between", "Call", "Case", "Comparison", "Converted", "DriverCrash",
    "DriverError", "Form", "Graph", "Inputs", "InvalidModel", "Limits", "LoopTimeout", "Mismatch",
    "Mode", "Model", "ModelBuilder", "Observation", "OneOf", "Op", "Operand", "OperandIndex",
    "OperandType", "Operation", "Outcome", "Prepared", "Preset", "Rejected", "RigFault", "Role",
    "Rounding",
    "Rule", "SameAs", "Tensor", "UnknownOperation", "Unsupported", "UsageError", "WrongFormat",
    "arguments", "compare", "convert", "decompose", "gives", "load", "register", "require", "run",
    "scalar", "start", "takes", "trace",
]  # fmt: skip


def load(
    *paths: str | PathLike[str],
    limits: Limits | None = None,
    trust_specs: bool = False,
    cache: bool = True,
) -> list[Case]:
    """The cases of the specs, model files and test folders at the paths, or of the bundled suite.

    Raises UsageError, with file, line and cause, for the first that does not load.
    """
    files, limits = find_specs([Path(path) for path in paths]), limits or Limits()
    cases: list[Case] = []
    maker = CaseMaker()
    with (
        Cache() if cache else NO_CACHE as kept,
        Sandbox(limits, trust_specs, cache=kept) as sandbox,
        ModelLoader(ModelChoices(), limits.seconds, kept) as models,
    ):
        for spec in load_all(files, sandbox, models, cores()):
            if error := spec.error:
                raise UsageError(f"{spec.file.path}:{error.line or 1}: {error.message}")
            for packed in spec.cases:
                with suppress(Unsupported):  # A part of a model file that makes no case.
                    made = maker.make(packed)
                    cases.append(made.with_bounds(made.case))
    return cases


def start(name: str, options: Mapping[str, str] | None = None) -> Backend[Any]:
    """Start a backend in this process, or raise BackendUnavailable. Close it when done."""
    return catalog.start_backend(name, options or {})


def run(
    case: Case,
    backend: Backend[Any],
    rules: Sequence[Rule] = PRESETS[Preset.DEFAULT],
    mode: Mode | str = Mode.PLAIN,
) -> Observation:
    """Run a case in this process, with no timeout, and judge it as `nncts run` does."""
    observed = Trial(backend, case, rules, Mode(mode)).observe()
    return observed or Observation(Outcome.UNSUPPORTED, f"the {mode} mode does not apply to it")


def trace(model: Model, inputs: Inputs) -> list[Array | None]:
    """What `ref` gives each operand of the main graph, by index. Raises InvalidModel.

    An omitted operand and a subgraph have None.
    """
    values = interpreter.trace(model, inputs)
    return [value.data if isinstance(value, Tensor) else None for value in values]
