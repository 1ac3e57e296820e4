"""Small model files of our own making."""

import numpy as np


def onnx_model(nodes, inputs, outputs, constants=None, opset=17, **domains):
    """`nodes` is in ONNX's text syntax, as are the declarations of inputs and outputs."""
    import onnx

    opsets = ", ".join([f'"": {opset}', *(f'"{name}": 1' for name in domains.values())])
    model = onnx.parser.parse_model(
        f"<ir_version: 9, opset_import: [{opsets}]> g ({inputs}) => ({outputs}) {{ {nodes} }}"
    )
    for name, values in (constants or {}).items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(values), name))
    return model


def save(model, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(model.SerializeToString())
    return path


def weights(*shape, seed=0):
    return np.random.default_rng(seed).normal(0, 0.3, shape).astype(np.float32)


def gated_onnx(path, layers=1):
    """Layers of a convolution with a gate, and a product at the end."""
    nodes, constants = ["x0 = Identity(x)"], {"dense": weights(12, 5, seed=99)}
    for n in range(layers):
        constants[f"w{n}"] = weights(4, 4, 3, 3, seed=n)
        nodes += [
            f"conv{n} = Conv<pads = [1, 1, 1, 1]>(x{n}, w{n})",
            f"gate{n} = HardSigmoid(conv{n})",
            f"gated{n} = Mul(conv{n}, gate{n})",
            f"x{n + 1} = Tanh(gated{n})",
        ]
    nodes.append(f"y = MatMul(x{layers}, dense)")
    model = onnx_model("\n".join(nodes), "float[N, 4, H, 12] x", "float[N, 4, H, 5] y", constants)
    return save(model, path)


def gated_tflite(path):
    """The same kind of model, with LOGISTIC as its gate."""
    from nncts import api

    spec = path.with_suffix(".mod.py")
    spec.write_text(f"""
F = "TENSOR_FLOAT32"
x, y = Input("x", (F, [1, 6, 6, 4])), Output("y", (F, [36, 5]))
conv, gate, gated, bent = (Internal(n, (F, [1, 6, 6, 4])) for n in "conv0 gate0 gated0 x1".split())
w = Parameter("w", (F, [4, 3, 3, 4]), {weights(144).tolist()})
dense = Parameter("dense", (F, [5, 4]), {weights(20, seed=9).tolist()})
model = Model().Operation("CONV_2D", x, w, Parameter("b", (F, [4]), [0.1] * 4), 1, 1, 1, 0).To(conv)
model.Operation("LOGISTIC", conv).To(gate)
model.Operation("MUL", conv, gate, 0).To(gated)
model.Operation("TANH", gated).To(bent)
model.Operation("FULLY_CONNECTED", bent, dense, Parameter("c", (F, [5]), [0.2] * 5), 0).To(y)
Example({{x: [0] * 144, y: [0] * 180}}).DisableLifeTimeVariation()
""")
    (case,) = api.load(spec)
    spec.unlink()
    path.write_bytes(api.convert("tflite", case.model, [o.value for o in case.inputs]).content)
    return path
