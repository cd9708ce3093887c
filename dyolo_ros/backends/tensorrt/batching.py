"""Conversion of a single-frame graph to a larger, static batch size."""

import onnx
from onnx import numpy_helper

from dyolo_ros.backends.onnx_editing import fold_weights, iter_node_inputs, replace_graph_body

MAX_BATCH_SIZE = 8

_SHAPE_INPUT_INDICES = {"Reshape": 1, "Resize": 3}  # the input that sets each operator's output shape


def get_batch_sizes(camera_count: int) -> list[int]:
    """Return the batch sizes above 1 to build engines for: powers of 2, clamped to `camera_count`.

    Each engine takes minutes to build, so the sizes in between have none.
    """
    max_size = min(camera_count, MAX_BATCH_SIZE)
    return sorted({min(2**exponent, max_size) for exponent in range(1, max_size.bit_length() + 1)} - {1})


def set_batch_size(graph: bytes, batch_size: int) -> bytes:
    """Return a copy of `graph` in which `batch_size` replaces each leading dimension of 1.

    This applies to the input, the output, the target shapes of tensors that depend on the input, and the
    constants that are concatenated with them, such as a transformer's class token.
    It is a heuristic that holds for common detectors, so validate the result by running it.
    """
    model = onnx.load_from_string(graph)
    fold_weights(model)
    weights = {weight.name: weight for weight in model.graph.initializer}
    input_dependent_names = {value_info.name for value_info in model.graph.input}
    for node in model.graph.node:
        if input_dependent_names.isdisjoint(iter_node_inputs(node)) or node.op_type == "Shape":
            continue
        input_dependent_names.update(node.output)
        if node.op_type == "Concat":
            _repeat_constant_inputs(node, weights, batch_size)
        shape_index = _SHAPE_INPUT_INDICES.get(node.op_type, len(node.input))
        if shape_index < len(node.input) and node.input[shape_index] in weights:
            shape = numpy_helper.to_array(weights[node.input[shape_index]]).copy()
            if shape[:1].tolist() == [1]:
                shape[0] = batch_size
                # Add an initializer, because other nodes may share the original one.
                shape_name = node.input[shape_index] = f"{node.output[0]}/batch_shape"
                weights[shape_name] = numpy_helper.from_array(shape, shape_name)
    for value_info in (*model.graph.input, *model.graph.output):
        value_info.type.tensor_type.shape.dim[0].dim_value = batch_size
    replace_graph_body(model.graph, list(model.graph.node), weights.values())
    return model.SerializeToString()


def _repeat_constant_inputs(
    node: onnx.NodeProto, weights: dict[str, onnx.TensorProto], batch_size: int
) -> None:
    for index, name in enumerate(node.input):
        if name in weights and weights[name].dims[:1] == [1]:
            repeated_name = node.input[index] = f"{name}/batch"
            repeated_value = numpy_helper.to_array(weights[name]).repeat(batch_size, axis=0)
            weights[repeated_name] = numpy_helper.from_array(repeated_value, repeated_name)
