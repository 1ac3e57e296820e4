"""The runtimes' adapters, on runtimes that are made to misbehave.

Each is made when asked for, since its runtime may be the only one installed.
"""

import os

from msgspec.structs import replace


def _fail(*_):
    raise RuntimeError(os.environ["SAYS"])


def _failing_litert():
    from ai_edge_litert.interpreter import Interpreter

    from nncts.backends.litert import LiteRT

    Interpreter.invoke = _fail
    return LiteRT


def _failing_onnxruntime():
    from nncts.backends.onnxruntime import OnnxRuntime, ort

    ort.InferenceSession.run_with_ort_values = _fail
    return OnnxRuntime


def _failing_openvino():
    from nncts.backends.openvino import OpenVino, ov

    ov.InferRequest.infer = _fail
    return OpenVino


def _late_onnxruntime():
    """It fails only on a model's second run."""
    from nncts.backends.onnxruntime import OnnxRuntime, ort

    ort.InferenceSession.run_with_iobinding = _fail
    return OnnxRuntime


def _idle_onnxruntime():
    """It writes nothing into a buffer that it is given, as if that held the result already."""
    from nncts.backends.onnxruntime import OnnxRuntime, ort

    ort.InferenceSession.run_with_iobinding = lambda *_: None
    return OnnxRuntime


def _idle_openvino():
    from nncts.backends.openvino import OpenVino, ov

    ov.InferRequest.infer = lambda *_: None
    return OpenVino


def _third_node_tested():
    """As if a rewrite had put the other nodes around it."""
    from nncts.backends.litert import LiteRT

    class ThirdNodeTested(LiteRT):
        def convert(self, model, inputs):
            program = super().convert(model, inputs)
            (main,) = program.converted.outline
            nodes = tuple(replace(node, tested=n == 2) for n, node in enumerate(main.nodes))
            converted = replace(program.converted, outline=(replace(main, nodes=nodes),))
            return replace(program, converted=converted)

    return ThirdNodeTested


def _openvino_npu():
    """The CPU, with the capabilities of Intel's NPU, whose plugin refuses the hint f32."""
    from nncts.backends.openvino import OpenVino, ov

    class Core(ov.Core):
        def get_property(self, device, name):
            if name == "OPTIMIZATION_CAPABILITIES":
                return ["FP16", "INT8"]
            return super().get_property(device, name)

        def compile_model(self, model, device, config):
            if config["INFERENCE_PRECISION_HINT"] != "f16":
                raise RuntimeError("Wrong value for property key INFERENCE_PRECISION_HINT")
            return super().compile_model(model, device, config)

    ov.Core = Core
    return OpenVino


_MAKERS = {
    "failing_litert": _failing_litert,
    "failing_onnxruntime": _failing_onnxruntime,
    "failing_openvino": _failing_openvino,
    "late_onnxruntime": _late_onnxruntime,
    "idle_onnxruntime": _idle_onnxruntime,
    "idle_openvino": _idle_openvino,
    "third_node_tested": _third_node_tested,
    "openvino_npu": _openvino_npu,
}


def __getattr__(name):
    if name not in _MAKERS:
        raise AttributeError(name)
    return _MAKERS[name]()
