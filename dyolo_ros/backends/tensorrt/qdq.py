"""INT8 quantisation with QuantizeLinear and DequantizeLinear (Q/DQ) nodes. TensorRT requires it symmetric."""

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray
from onnx import TensorProto, helper, numpy_helper

from dyolo_ros.backends.int8_scales import Int8Scales
from dyolo_ros.backends.onnx_editing import fold_weights, replace_graph_body
from dyolo_ros.errors import ModelError

INT8_MAX = 127

_WeightsByName = dict[str, TensorProto]


def insert_qdq_nodes(graph: bytes, scales: Int8Scales) -> bytes:
    """Return a copy of `graph` in which each convolution in `scales` is quantised.

    A convolution's input is quantised per tensor, and its weights per output channel.

    Raises:
        ModelError: `scales` names a convolution that is not in `graph`.
    """
    model = onnx.load_from_string(graph)
    fold_weights(model)
    weights = {weight.name: weight for weight in model.graph.initializer}
    convolution_names = {
        node.output[0] for node in model.graph.node if node.op_type == "Conv" and node.input[1] in weights
    }
    if unknown_names := sorted(scales.keys() - convolution_names):
        raise ModelError(
            f"the INT8 scales belong to another model: this model has no convolution {unknown_names[0]!r}"
        )
    nodes: list[onnx.NodeProto] = []
    dequantised_names: dict[str, str] = {}
    for node in model.graph.node:
        output_name = node.output[0]
        if output_name in scales:
            input_name = node.input[0]
            if input_name not in dequantised_names:
                nodes += _make_qdq_pair(input_name, _round_to_normal_fp16(scales[output_name]), weights)
                dequantised_names[input_name] = nodes[-1].output[0]
            nodes += _make_weight_qdq_pair(node, weights)
            node.input[:2] = dequantised_names[input_name], nodes[-1].output[0]
        elif node.op_type == "Add" and not scales.keys().isdisjoint(node.input):
            # TensorRT fuses a residual Add into its convolution only if the skip connection is INT8 too.
            node.input[:] = [
                name if name in scales else dequantised_names.get(name, name) for name in node.input
            ]
        nodes.append(node)
    replace_graph_body(model.graph, nodes, weights.values())
    return model.SerializeToString()


def expand_qdq_to_float_ops(graph: bytes) -> bytes:
    """Replace each Q/DQ node that `insert_qdq_nodes` added to `graph` with its floating-point definition.

    OpenVINO would run Q/DQ nodes with its own INT8 kernels, which are inexact on a CPU without VNNI.
    """
    model = onnx.load_from_string(graph)
    weights = {weight.name: weight for weight in model.graph.initializer}
    clip_bounds = (
        _add_initializer(weights, "int8/min", np.float32(-INT8_MAX - 1)),
        _add_initializer(weights, "int8/max", np.float32(INT8_MAX)),
    )
    nodes = []
    for node in model.graph.node:
        if node.op_type == "QuantizeLinear":
            input_name, scale_name, output_name = node.input[0], node.input[1], node.output[0]
            if input_name in weights:
                weights[scale_name].dims.extend([1] * (len(weights[input_name].dims) - 1))
            nodes += [
                helper.make_node("Div", [input_name, scale_name], [f"{output_name}/scaled"]),
                helper.make_node("Round", [f"{output_name}/scaled"], [f"{output_name}/integer"]),
                helper.make_node("Clip", [f"{output_name}/integer", *clip_bounds], [output_name]),
            ]
        elif node.op_type == "DequantizeLinear":
            nodes.append(helper.make_node("Mul", node.input[:2], node.output))
        else:
            nodes.append(node)
    replace_graph_body(model.graph, nodes, weights.values())
    return model.SerializeToString()


def _make_weight_qdq_pair(convolution: onnx.NodeProto, weights: _WeightsByName) -> list[onnx.NodeProto]:
    """Create the Q/DQ nodes for the weights of `convolution`.

    The weights are rounded in advance, so that FP16 and FP32 quantise them to the same integers.
    """
    kernel = numpy_helper.to_array(weights[convolution.input[1]])
    channel_maxima = np.abs(kernel).max(axis=tuple(range(1, kernel.ndim)), keepdims=True)
    scales = _round_to_normal_fp16(channel_maxima / INT8_MAX)
    name = _add_initializer(weights, f"{convolution.output[0]}/weights", np.rint(kernel / scales) * scales)
    return _make_qdq_pair(name, scales.reshape(-1), weights)


def _make_qdq_pair(name: str, scale: NDArray[np.float32], weights: _WeightsByName) -> list[onnx.NodeProto]:
    """Create the Q/DQ nodes for the tensor `name`. `scale` is a scalar, or a vector along axis 0."""
    # These tensor names are part of the graph's hash, so changing one rebuilds every cached INT8 engine.
    parameter_names = [
        _add_initializer(weights, f"{name}/step", scale),
        _add_initializer(weights, f"{name}/zero", np.zeros_like(scale, np.int8)),
    ]
    int8_name, float_name = f"{name}/int8", f"{name}/rounded"
    return [
        helper.make_node("QuantizeLinear", [name, *parameter_names], [int8_name], name=int8_name, axis=0),
        helper.make_node(
            "DequantizeLinear", [int8_name, *parameter_names], [float_name], name=float_name, axis=0
        ),
    ]


def _round_to_normal_fp16(scale: ArrayLike) -> NDArray[np.float32]:
    """Round `scale` to the nearest normal FP16 value, so that FP16 conversion does not change it."""
    limits = np.finfo(np.float16)
    return np.asarray(np.clip(scale, float(limits.tiny), float(limits.max)), np.float16).astype(np.float32)


def _add_initializer(weights: _WeightsByName, name: str, value: ArrayLike) -> str:
    weights[name] = numpy_helper.from_array(np.asarray(value), name)
    return name
