"""Rounding of quantised weights with error compensation, as in GPTQ (Frantar et al., 2022).

A layer's inputs are correlated, so rounding each weight independently biases its output.
"""

from collections.abc import Iterable

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from dyolo_ros.backends.openvino import get_core
from dyolo_ros.imaging.image import Image

FloatArray = NDArray[np.float64]

_WINDOW_COUNT = 256  # sampled per frame and layer
_DAMPING = 0.01  # relative to the inputs' mean variance; prevents overfitting to the calibration frames


class InputStatistics:
    """The mean and covariance of the N values in a convolution's window, for each of its G groups."""

    def __init__(self, layer: onnx.NodeProto) -> None:
        self._attributes = {entry.name: helper.get_attribute_value(entry) for entry in layer.attribute}
        self._rng = np.random.default_rng(0)
        self._count, self._sum, self._product_sum = 0, np.zeros(()), np.zeros(())

    def add_features(self, features: NDArray[np.float32]) -> None:
        """Accumulate random windows of `features`, the layer's input of shape (C, H, W)."""
        top, left, bottom, right = self._attributes["pads"]
        padded_features = np.pad(features, ((0, 0), (top, bottom), (left, right)))
        windows = sliding_window_view(padded_features, self._attributes["kernel_shape"], (1, 2))
        rows, columns = self._rng.integers(windows.shape[1:3], size=(_WINDOW_COUNT, 2)).T
        values = np.moveaxis(windows[:, rows, columns], 1, -1).astype(float)
        values = values.reshape(self._attributes["group"], -1, _WINDOW_COUNT)
        self._count += _WINDOW_COUNT
        self._sum = self._sum + values.sum(2, keepdims=True)
        self._product_sum = self._product_sum + values @ values.swapaxes(1, 2)

    def compute_moments(self) -> tuple[FloatArray, FloatArray]:
        """Return the mean, of shape (G, N, 1), and the covariance, of shape (G, N, N)."""
        mean = self._sum / self._count
        return mean, self._product_sum / self._count - mean * mean.swapaxes(1, 2)


def apply_gptq(
    quantised_model: onnx.ModelProto, float_model: onnx.ModelProto, frames: Iterable[Image]
) -> None:
    """Recompute the INT8 kernels and the biases of `quantised_model` in place.

    Args:
        quantised_model: NNCF's result for `float_model`.
        float_model: The floating-point model, with folded weights.
        frames: The calibration inputs.
    """
    graph = quantised_model.graph
    float_weights = {tensor.name: numpy_helper.to_array(tensor) for tensor in float_model.graph.initializer}
    initializers = {tensor.name: tensor for tensor in graph.initializer}
    dequantisers = {node.output[0]: node for node in graph.node if node.op_type == "DequantizeLinear"}
    int8_layers = {
        node.name: node for node in graph.node if node.op_type == "Conv" and node.input[1] in dequantisers
    }
    layers = [
        node for node in float_model.graph.node if node.name in int8_layers and node.input[2:]
    ]  # biased
    for layer, statistics in zip(layers, _collect_statistics(float_model, layers, frames), strict=True):
        _, kernel_name, bias_name = int8_layers[layer.name].input
        kernel, scale_tensor = (initializers[name] for name in dequantisers[kernel_name].input[:2])
        mean, covariance = statistics.compute_moments()
        scales = numpy_helper.to_array(scale_tensor).reshape(len(mean), -1, 1)
        scaled_weights = float_weights[layer.input[1]].reshape(*scales.shape[:2], -1) / scales
        max_integer = np.abs(numpy_helper.to_array(kernel).astype(int)).max().clip(max=127)
        integers = round_with_compensation(scaled_weights, covariance, max_integer)
        bias = float_weights[layer.input[2]] + ((scaled_weights - integers) * scales @ mean).flatten()
        kernel.CopyFrom(numpy_helper.from_array(integers.astype(np.int8).reshape(kernel.dims), kernel.name))
        initializers[bias_name].CopyFrom(numpy_helper.from_array(bias.astype(np.float32), bias_name))


def round_with_compensation(weights: FloatArray, covariance: FloatArray, max_integer: int) -> FloatArray:
    """Round `weights`, of shape (G, filters, N), in order, and spread each error over the later weights."""
    size = covariance.shape[1]
    damping = _DAMPING * covariance.trace(axis1=1, axis2=2) / size + 1e-9
    factor = np.linalg.cholesky(np.linalg.inv(covariance + damping[:, None, None] * np.eye(size)))
    weights = weights.astype(float)
    for index in range(size):
        integers = weights[..., index].round().clip(-max_integer, max_integer)
        error = (weights[..., index] - integers) / factor[:, None, index, index]
        weights[..., index:] -= error[..., None] * factor[:, None, index:, index]
    return weights.round()


def _collect_statistics(
    model: onnx.ModelProto, layers: list[onnx.NodeProto], frames: Iterable[Image]
) -> list[InputStatistics]:
    core = get_core()
    graph = core.read_model(model.SerializeToString())
    graph.add_outputs([layer.input[0] for layer in layers])
    compiled_model = core.compile_model(graph, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    layer_statistics = [InputStatistics(layer) for layer in layers]
    for frame in frames:
        tensors = compiled_model(frame)
        for layer, statistics in zip(layers, layer_statistics, strict=True):
            statistics.add_features(tensors[layer.input[0]][0])
    return layer_statistics
