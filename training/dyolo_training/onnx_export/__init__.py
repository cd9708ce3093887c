"""Conversion of a network to an ONNX graph that holds its state dict."""
