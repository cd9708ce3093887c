"""Inference backends, which compile an ONNX graph into a callable `Runner`."""
