"""The names that a spec has without an import; also the module `test_generator`."""

import math

import numpy as np

from nncts.spec.language.example import Example
from nncts.spec.language.lifetimes import (
    AllInputsAsInternalCoverter,
    AllOutputsAsInternalCoverter,
    AllTensorsAsInputsConverter,
)
from nncts.spec.language.model import Model, SubgraphReference
from nncts.spec.language.operands import (
    BoolScalar,
    Float16Scalar,
    Float32Scalar,
    Float32Vector,
    IgnoredOutput,
    Input,
    Int32Scalar,
    Int32Vector,
    Internal,
    Operand,
    Output,
    Parameter,
    SymmPerBlockQuantParams,
    SymmPerChannelQuantParams,
)
from nncts.spec.language.retyping import ActivationConverter, DataTypeConverter
from nncts.spec.language.variations import (
    AxisConverter,
    DataLayoutConverter,
    ParameterAsInputConverter,
    RelaxedModeConverter,
)


class Configuration:
    use_shm_for_weights = False
    """Accepted and unused: how constants reach a driver is up to its backend."""


__all__ = [
    "ActivationConverter", "AllInputsAsInternalCoverter", "AllOutputsAsInternalCoverter",
    "AllTensorsAsInputsConverter", "AxisConverter", "BoolScalar", "Configuration",
    "DataLayoutConverter", "DataTypeConverter", "Example", "Float16Scalar", "Float32Scalar",
    "Float32Vector", "IgnoredOutput", "Input", "Int32Scalar", "Int32Vector", "Internal", "Model",
    "Operand", "Output", "Parameter", "ParameterAsInputConverter", "RelaxedModeConverter",
    "SubgraphReference", "SymmPerBlockQuantParams", "SymmPerChannelQuantParams", "math", "np",
]  # fmt: skip
