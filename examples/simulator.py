"""A stand-in for a simulator, on ONNX Runtime: `simulator.py MODEL INPUT... OUTPUT...`.

It takes `.npy` files, and exits with 3 for a model that it has no kernel for.
"""

import os
import sys

import numpy as np

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read on import.

import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernel

model, *files = sys.argv[1:]
try:
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
except NoKernel as error:
    print(error)
    sys.exit(3)

names = [port.name for port in session.get_inputs()]
inputs = {name: np.load(file) for name, file in zip(names, files, strict=False)}
for file, values in zip(files[len(names) :], session.run(None, inputs), strict=True):
    np.save(file, values)
