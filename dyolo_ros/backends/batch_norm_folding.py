"""Folding of batch normalisation into the preceding convolution."""

from collections import Counter

import numpy as np
import onnx
from onnx import numpy_helper

from dyolo_ros.backends.onnx_editing import replace_graph_body

_DEFAULT_EPSILON = 1e-5


def fold_batch_norm(model: onnx.ModelProto) -> None:
    """Merge each BatchNormalization that is the only consumer of a Conv into it, after `fold_weights`.

    A model file keeps the two apart, so that it can be trained further. INT8 needs the merged weights.
    """
    graph = model.graph
    weights = {weight.name: weight for weight in graph.initializer}
    convolutions = {node.output[0]: node for node in graph.node if node.op_type == "Conv"}
    consumer_counts = Counter(name for node in graph.node for name in node.input)
    nodes = []
    for node in graph.node:
        convolution = convolutions.get(node.input[0]) if node.op_type == "BatchNormalization" else None
        if convolution is None or consumer_counts[node.input[0]] > 1:
            nodes.append(node)
            continue
        merged_weights = _merge_weights(convolution, node, weights)
        weights.update({weight.name: weight for weight in merged_weights})
        convolution.input[1:] = [weight.name for weight in merged_weights]
        convolution.output[0] = node.output[0]
    replace_graph_body(graph, nodes, weights.values())


def _merge_weights(
    convolution: onnx.NodeProto, batch_norm: onnx.NodeProto, weights: dict[str, onnx.TensorProto]
) -> list[onnx.TensorProto]:
    """Return the kernel and the bias of one convolution that is equivalent to the two nodes."""
    kernel, *bias = (numpy_helper.to_array(weights[name]) for name in convolution.input[1:])
    scale, offset, mean, variance = (numpy_helper.to_array(weights[name]) for name in batch_norm.input[1:])
    epsilon = next((entry.f for entry in batch_norm.attribute if entry.name == "epsilon"), _DEFAULT_EPSILON)
    gain = scale / np.sqrt(variance + epsilon)
    merged_values = {"kernel": (kernel.T * gain).T, "bias": (sum(bias) - mean) * gain + offset}
    # Layers that share weights get the same names, so that the merged weights are shared too.
    name_prefix = f"{convolution.input[1]}/{batch_norm.input[1]}"
    smallest_normal = np.finfo(np.float32).tiny  # denormals are slow on a CPU
    return [
        numpy_helper.from_array(value * (np.abs(value) >= smallest_normal), f"{name_prefix}/{role}")
        for role, value in merged_values.items()
    ]
