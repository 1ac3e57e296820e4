"""Drivers for model files: a real runtime, which gets a model with a fault planted in it."""

import os
import signal

import numpy as np

from nncts import api


def to_tf32(values):
    bits = np.ascontiguousarray(values).view(np.uint32)
    return ((bits + 0x1000) & 0xFFFFE000).view(np.float32).reshape(values.shape)


class _Planted(api.Backend):
    known_options = {"fault": "node, fusion, tf32, float16, crash, zeros or declines"}  # noqa: RUF012

    def __init__(self, options):
        super().__init__(options)
        self.fault = options.get("fault", "")

    def convert(self, model, inputs):
        return api.convert(self.format, model, inputs)

    def prepare(self, program):
        run = self.compile(program.content)
        return _Compiled(lambda inputs: self.spoil(run(program.feed(inputs))))

    def spoil(self, outputs):
        if self.fault == "float16":
            return [o.astype(np.float16).astype(o.dtype) if o.dtype == "f4" else o for o in outputs]
        return [np.zeros_like(o) for o in outputs] if self.fault == "zeros" else outputs


class _Compiled(api.Prepared):
    def __init__(self, run):
        self._run = run

    def execute(self, inputs, loop_timeout):
        return self._run(inputs)


class Onnx(_Planted):
    """`node`: HardSigmoid has a wrong slope. `fusion`: it has only where a Mul reads it."""

    format = "onnx"

    def compile(self, content):
        import onnx
        import onnxruntime

        model = onnx.load_from_string(content)
        graph = model.graph
        multiplied = {name for node in graph.node if node.op_type == "Mul" for name in node.input}
        weights = {n.input[1] for n in graph.node if n.op_type in ("Conv", "MatMul", "Gemm")}
        for node in graph.node:
            if node.op_type == "HardSigmoid":
                is_fused = node.output[0] in multiplied
                if self.fault == "node" or (self.fault == "fusion" and is_fused):
                    del node.attribute[:]
                    node.attribute.append(onnx.helper.make_attribute("alpha", 0.25))
                elif self.fault == "crash" and is_fused:
                    os.kill(os.getpid(), signal.SIGSEGV)
                elif self.fault == "declines":
                    raise api.Unsupported("no kernel for HardSigmoid")
        constants = [(n.output[0], n.attribute[0].t) for n in graph.node if n.op_type == "Constant"]
        for name, tensor in constants + [(tensor.name, tensor) for tensor in graph.initializer]:
            if self.fault == "tf32" and name in weights:
                tensor.raw_data = to_tf32(onnx.numpy_helper.to_array(tensor)).tobytes()
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads, settings.log_severity_level = 1, 4
        session = onnxruntime.InferenceSession(model.SerializeToString(), settings)
        names = [input.name for input in session.get_inputs()]
        return lambda feed: session.run(None, dict(zip(names, feed, strict=True)))


class TFLite(_Planted):
    """`node`: LOGISTIC computes TANH. `fusion`: it does only where a MUL reads it."""

    format = "tflite"

    def compile(self, content):
        import flatbuffers
        from ai_edge_litert import schema_py_generated as schema
        from ai_edge_litert.interpreter import Interpreter, OpResolverType

        codes = schema.BuiltinOperator
        model = schema.ModelT.InitFromPackedBuf(content, 0)
        graph = model.subgraphs[0]
        nodes = [(model.operatorCodes[op.opcodeIndex].builtinCode, op) for op in graph.operators]
        multiplied = {index for code, op in nodes if code == codes.MUL for index in op.inputs}
        for code, op in nodes:
            is_fused = op.outputs[0] in multiplied
            if code == codes.LOGISTIC:
                if self.fault == "node" or (self.fault == "fusion" and is_fused):
                    op.opcodeIndex = len(model.operatorCodes)
                    model.operatorCodes.append(
                        schema.OperatorCodeT(codes.TANH, None, 1, codes.TANH)
                    )
                elif self.fault == "crash" and is_fused:
                    os.kill(os.getpid(), signal.SIGSEGV)
            elif code in (codes.CONV_2D, codes.FULLY_CONNECTED) and self.fault == "tf32":
                buffer = model.buffers[graph.tensors[op.inputs[1]].buffer]
                if buffer.data is not None:
                    buffer.data = to_tf32(buffer.data.copy().view(np.float32)).view(np.uint8)
        builder = flatbuffers.Builder(len(content))
        builder.Finish(model.Pack(builder), b"TFL3")
        interpreter = Interpreter(
            model_content=bytes(builder.Output()),
            experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        )
        interpreter.allocate_tensors()

        def run(feed):
            for index, values in zip(graph.inputs, feed, strict=True):
                interpreter.set_tensor(index, values)
            interpreter.invoke()
            return [interpreter.get_tensor(index) for index in graph.outputs]

        return run


class OneStepOff(api.Backend):
    """A sound driver at its worst: each quantized result of each node is one step off."""

    known_options = {"direction": "up, or random", "seed": "of the random steps"}  # noqa: RUF012

    def __init__(self, options):
        super().__init__(options)
        self._exact = api.start("ref")

    def prepare(self, program):
        return _Compiled(lambda inputs: self._run(program, inputs))

    def _run(self, model, inputs):
        from nncts.graph.cut import cut_out

        random = np.random.default_rng(int(self.options.get("seed", 1)))
        values = [operand.value for operand in model.main.operands]
        for index, given in zip(model.main.inputs, inputs, strict=True):
            values[index] = given
        for operation in model.main.operations:
            alone = cut_out(model, values, [operation], operation.outputs)
            results = self._exact.prepare(alone.model).execute([o.value for o in alone.inputs], 2)
            for index, result in zip(operation.outputs, results, strict=True):
                if result.dtype == np.int8 and operation.type != "tflite.RESHAPE":
                    steps = random.choice([-1, 1], result.shape)
                    steps = 1 if self.options.get("direction") == "up" else steps
                    result = np.clip(result.astype(int) + steps, -128, 127).astype(np.int8)
                values[index] = result
        return [values[index] for index in model.main.outputs]
