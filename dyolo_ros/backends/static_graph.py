"""Conversion of a graph with a dynamic input size to a graph for one input shape."""

import onnx
from onnx import numpy_helper

from dyolo_ros.backends.batch_norm_folding import fold_batch_norm
from dyolo_ros.backends.onnx_editing import fold_weights, replace_graph_body
from dyolo_ros.backends.openvino import compute_outputs
from dyolo_ros.backends.runner import TensorShape


def make_static_graph(graph: bytes, input_shape: TensorShape) -> bytes:
    """Return `graph` for `input_shape`, with its weights, batch normalisation and shape arithmetic folded.

    FP16 conversion, Q/DQ insertion and batching require this form. The remaining tensors keep their
    names, so one set of INT8 scales applies to every `input_shape`.

    Raises:
        ModelError: `graph` cannot run with `input_shape`.
    """
    model = onnx.load_from_string(graph)
    fold_weights(model)
    fold_batch_norm(model)
    _set_shape(model.graph.input[0], input_shape)
    variable_nodes, constant_names = _split_off_constants(model.graph)

    probe_model = onnx.ModelProto()
    probe_model.CopyFrom(model)
    probe_model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in constant_names)
    output, *constants = compute_outputs(probe_model.SerializeToString())

    _set_shape(model.graph.output[0], output.shape)
    folded_weights = map(numpy_helper.from_array, constants, constant_names)
    replace_graph_body(model.graph, variable_nodes, [*model.graph.initializer, *folded_weights])
    return model.SerializeToString()


def _split_off_constants(graph: onnx.GraphProto) -> tuple[list[onnx.NodeProto], list[str]]:
    """Return the nodes that depend on the input's values, and the computed constants that they read."""
    variable_names, variable_nodes = {graph.input[0].name}, []
    for node in graph.node:
        if node.op_type != "Shape" and not variable_names.isdisjoint(node.input):
            variable_names.update(node.output)
            variable_nodes.append(node)
    computed_names = {name for node in graph.node for name in node.output}
    read_names = {name for node in variable_nodes for name in node.input}
    return variable_nodes, sorted((read_names & computed_names) - variable_names)


def _set_shape(tensor: onnx.ValueInfoProto, shape: TensorShape) -> None:
    for dim, length in zip(tensor.type.tensor_type.shape.dim, shape, strict=True):
        dim.dim_value = length
