"""Sonos's tract (`pip install tract`), which reads a model from a file."""

import tract


def load(path):
    runnable = tract.onnx().load(path).into_model().into_runnable()
    return lambda inputs: [output.to_numpy() for output in runnable.run(inputs)]
