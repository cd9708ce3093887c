"""INT8 quantisation of the default network's first convolution, which reads the frame's bytes directly.

Calibration would round the normalised pixels to another grid, and fog leaves too few grey levels for that.
"""

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from dyolo_ros.backends.onnx_editing import replace_graph_body

_MAX_WEIGHT = 63  # 7 bits, because sums of 8-bit products saturate on a CPU without VNNI
_PIXEL_SCALE = 1.001  # rounds each byte to itself; at 1, OpenVINO removes the Q/DQ pair and uses floats


def quantise_input_layer(model: onnx.ModelProto) -> None:
    """Fold the input normalisation into the first convolution and quantise it, after `fold_weights`."""
    graph = model.graph
    weights = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    producers = {node.output[0]: node for node in graph.node}
    layer = next(node for node in graph.node if node.op_type == "Conv")
    multiplication = producers[layer.input[0]]
    subtraction = producers[multiplication.input[0]]
    mean, gain = (weights[node.input[1]].reshape(3, 1, 1) for node in (subtraction, multiplication))
    int8_kernel, kernel_scales = _quantise_kernel(weights[layer.input[1]] * gain)
    attributes = {entry.name: helper.get_attribute_value(entry) for entry in layer.attribute}
    top, left, bottom, right = attributes.pop("pads")
    constants = {
        "pads": np.array([0, top, left, 0, 0, bottom, right, 0]),
        "pad_value": np.array(mean.mean().round(), np.uint8),
        "pixel_scale": np.array(_PIXEL_SCALE, np.float32),
        "pixel_zero": np.array(0, np.uint8),
        "int8_kernel": int8_kernel,
        "kernel_zeros": np.zeros(len(int8_kernel), np.int8),
        "kernel_scales": kernel_scales / np.float32(_PIXEL_SCALE),
        "bias": weights[layer.input[2]] - (int8_kernel * mean).sum((1, 2, 3)) * kernel_scales,
    }
    nodes = [
        helper.make_node("Pad", [graph.input[0].name, "pads", "pad_value"], ["padded"]),
        helper.make_node("Cast", ["padded"], ["floats"], to=onnx.TensorProto.FLOAT),
        helper.make_node("QuantizeLinear", ["floats", "pixel_scale", "pixel_zero"], ["bytes"]),
        helper.make_node("DequantizeLinear", ["bytes", "pixel_scale", "pixel_zero"], ["nhwc"]),
        helper.make_node("Transpose", ["nhwc"], ["nchw"], perm=[0, 3, 1, 2]),
        helper.make_node(
            "DequantizeLinear", ["int8_kernel", "kernel_scales", "kernel_zeros"], ["kernel"], axis=0
        ),
        helper.make_node("Conv", ["nchw", "kernel", "bias"], layer.output, layer.name, **attributes),
        *(node for node in graph.node if node.name != layer.name),
    ]
    new_weights = [numpy_helper.from_array(value, name) for name, value in constants.items()]
    replace_graph_body(graph, nodes, [*graph.initializer, *new_weights])


def _quantise_kernel(kernel: NDArray[np.float32]) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Return the integers of `kernel`, and each filter's scale.

    The largest remainder method preserves each filter's sum. Otherwise bright fog would look like an edge.
    """
    filters = kernel.reshape(len(kernel), -1)
    scales = np.maximum(np.abs(filters).max(1), 1e-12) / np.float32(_MAX_WEIGHT)
    scaled_filters = filters / scales[:, None]
    integers = np.floor(scaled_filters)
    round_up_counts = np.round((scaled_filters - integers).sum(1, keepdims=True))
    integers += (integers - scaled_filters).argsort(1).argsort(1) < round_up_counts
    return integers.astype(np.int8).reshape(kernel.shape), scales
