"""Loading of ONNX model files and their metadata."""
