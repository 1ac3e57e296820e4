"""ONNX Runtime with a planted fault: HardSigmoid is wrong where a Mul reads it.

Run as a script, it is the check that Polygraphy's reducer needs.
"""

import sys
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

Array = np.ndarray


def planted(content: bytes) -> bytes:
    model = onnx.load_from_string(content)
    multiplied = {name for node in model.graph.node if node.op_type == "Mul" for name in node.input}
    for node in model.graph.node:
        if node.op_type == "HardSigmoid" and node.output[0] in multiplied:
            del node.attribute[:]
            node.attribute.append(onnx.helper.make_attribute("alpha", 0.25))
    return bytes(model.SerializeToString())


def is_right(content: bytes) -> bool:
    random = np.random.default_rng(0)
    sound, faulty = map(onnxruntime.InferenceSession, (content, planted(content)))
    feed: Mapping[str, Array] = {
        input.name: random.uniform(-1, 1, input.shape).astype(np.float32)
        for input in sound.get_inputs()
    }
    pairs = zip(sound.run(None, feed), faulty.run(None, feed), strict=True)
    return all(np.allclose(actual, expected, 1e-5, 1e-6) for expected, actual in pairs)


if __name__ == "__main__":
    sys.exit(not is_right(Path("polygraphy_debug.onnx").read_bytes()))
