"""Backend-independent editing of ONNX graphs: adding nodes, folding weights and removing dead nodes."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from dyolo_ros.errors import ModelError

CONVOLUTION_OPS = ("Conv", "ConvTranspose")


class OnnxGraphBuilder:
    """A list of new ONNX nodes, whose generated output names start with `name_prefix`."""

    def __init__(self, name_prefix: str) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self._name_prefix = name_prefix

    def add_node(self, op_type: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        """Append a node and return the name of its output.

        Args:
            op_type: The ONNX operator.
            inputs: Tensor names, or arrays, each of which becomes a Constant node.
            output: The output's name. By default, a unique name is generated.
            attributes: The operator's attributes.
        """
        input_names = [value if isinstance(value, str) else self._add_constant(value) for value in inputs]
        output = output or f"{self._name_prefix}/{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, input_names, [output], **attributes))
        return output

    def _add_constant(self, value: Any) -> str:
        return self.add_node("Constant", value=numpy_helper.from_array(np.asarray(value)))


def prepend_nodes(graph: onnx.GraphProto, builder: OnnxGraphBuilder, new_input: onnx.ValueInfoProto) -> None:
    """Insert the nodes of `builder` at the start of `graph`, and make `new_input` its only input."""
    for node in reversed(builder.nodes):
        graph.node.insert(0, node)
    del graph.input[:]
    graph.input.append(new_input)


def append_nodes(graph: onnx.GraphProto, builder: OnnxGraphBuilder, output_shape: list[int] | None) -> None:
    """Append the nodes of `builder` to `graph`, and make the last one's FP32 output its only output."""
    graph.node.extend(builder.nodes)
    del graph.output[:]
    graph.output.append(
        helper.make_tensor_value_info(builder.nodes[-1].output[0], onnx.TensorProto.FLOAT, output_shape)
    )


def fold_weights(model: onnx.ModelProto) -> None:
    """Sort the nodes of `model` and convert every constant weight to an initializer, in place.

    TensorRT's parser treats a weight that passes through a Cast as a runtime tensor, and a convolution
    with runtime weights is slow or is rejected.
    """
    graph = model.graph
    weights = {weight.name: weight for weight in graph.initializer}
    runtime_inputs = [value_info for value_info in graph.input if value_info.name not in weights]
    remaining_nodes = []
    for node in sort_nodes(graph.node):
        folded_weight = _fold_constant_node(node, weights)
        if folded_weight is None:
            remaining_nodes.append(node)
        else:
            weights[node.output[0]] = folded_weight
    del graph.input[:]
    graph.input.extend(runtime_inputs)
    model.ir_version = max(model.ir_version, 4)  # older IR versions list every initializer as an input
    replace_graph_body(graph, remaining_nodes, weights.values())


def sort_nodes(nodes: Sequence[onnx.NodeProto]) -> list[onnx.NodeProto]:
    """Return `nodes` in topological order. An order that is already topological is preserved.

    ONNX requires this order, but Ultralytics' FP16 exports have their input's Cast near the end.

    Raises:
        ModelError: The nodes form a cycle.
    """
    producer_indices = {name: index for index, node in enumerate(nodes) for name in node.output}
    sorter: TopologicalSorter[int] = TopologicalSorter()
    for index, node in enumerate(nodes):
        input_names = producer_indices.keys() & iter_node_inputs(node)
        sorter.add(index, *(producer_indices[name] for name in input_names))
    try:
        sorter.prepare()
    except CycleError as error:
        tensor_name = nodes[error.args[1][0]].output[0]
        raise ModelError(f"the graph has a cycle through the tensor {tensor_name!r}") from error
    ready_indices: list[int] = []
    sorted_nodes = []
    while sorter.is_active():
        for index in sorter.get_ready():
            heapq.heappush(ready_indices, index)
        index = heapq.heappop(ready_indices)
        sorted_nodes.append(nodes[index])
        sorter.done(index)
    return sorted_nodes


def replace_graph_body(
    graph: onnx.GraphProto, nodes: list[onnx.NodeProto], weights: Iterable[onnx.TensorProto]
) -> None:
    """Replace the nodes and initializers of `graph`, omitting those that no output depends on.

    Args:
        graph: The graph to modify in place. Its inputs and outputs do not change.
        nodes: The new nodes, in topological order.
        weights: The new initializers.
    """
    required_names = {output.name for output in graph.output}
    live_nodes = []
    for node in reversed(nodes):
        if required_names.intersection(node.output):
            live_nodes.append(node)
            required_names.update(iter_node_inputs(node))
    new_graph = onnx.GraphProto(
        name=graph.name,
        input=graph.input,
        output=graph.output,
        node=live_nodes[::-1],
        initializer=[weight for weight in weights if weight.name in required_names],
    )
    graph.CopyFrom(new_graph)


def iter_node_inputs(node: onnx.NodeProto) -> Iterator[str]:
    """Yield the name of each tensor that `node` reads, including those that its subgraphs read."""
    yield from filter(None, node.input)
    for attribute in node.attribute:
        for subgraph_node in attribute.g.node:
            yield from iter_node_inputs(subgraph_node)


def _fold_constant_node(
    node: onnx.NodeProto, weights: dict[str, onnx.TensorProto]
) -> onnx.TensorProto | None:
    """Return the output of a Constant, or of a Cast, Identity or Range of `weights`; otherwise None."""
    if node.op_type == "Constant" and node.attribute[0].name == "value":
        value = numpy_helper.to_array(node.attribute[0].t)
    elif node.op_type in ("Cast", "Identity") and node.input[0] in weights:
        value = numpy_helper.to_array(weights[node.input[0]])
        if node.op_type == "Cast":
            value = value.astype(helper.tensor_dtype_to_np_dtype(helper.get_node_attr_value(node, "to")))
    elif node.op_type == "Range" and all(name in weights for name in node.input):
        start, stop, step = (numpy_helper.to_array(weights[name]) for name in node.input)
        value = np.arange(start.item(), stop.item(), step.item(), dtype=start.dtype)
    else:
        return None
    return numpy_helper.from_array(value, node.output[0])
