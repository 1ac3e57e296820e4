"""A model as TFLite or ONNX."""
