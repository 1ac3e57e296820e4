"""Arm's TOSA reference model, behind Arm's converter from TFLite. It gives bare bytes."""

from subprocess import PIPE, check_output

import tosa_tools
from tosa_converter_for_tflite import tflite_flatbuffer_to_tosa_mlir
from tosa_tools.tosa_reference_model import run


def load(path):
    tflite_flatbuffer_to_tosa_mlir(path, f"{path}.mlir")
    tool, signless = f"{tosa_tools.__path__[0]}/bin/tosa", "--tosa-convert-integer-type-to-signless"
    mlir = check_output([f"{tool}-opt", signless, f"{path}.mlir"], stderr=PIPE)
    graph = check_output([f"{tool}-translate", "--serialize"], input=mlir, stderr=PIPE)
    # It has outputs even after a failed check, and they must not pass.
    return lambda inputs: ran[0] if (ran := run(graph, inputs))[1].name == "TOSA_VALID" else []
