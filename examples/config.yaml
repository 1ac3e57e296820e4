nncts:
  setups:
    tract:
      backend: onnx
      options: {function: "examples.tract_runtime:load", model: path}
      rejected: [Can not broadcast, "shape* Impossible to unify Val", Reshape volume mismatch]
