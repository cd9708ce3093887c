"""Tracing of a network with torch's exporter, without merging or renaming any weight."""

import ast
import logging
import warnings
from collections import Counter

import onnx
import onnx_ir
import onnxscript.optimizer
import torch
from torch import nn

from dyolo_ros.imaging.image import ImageSize
from dyolo_ros.model_files.input_sizes import SIZE_MULTIPLE
from dyolo_training.onnx_export.weight_storage import CONSTANT_PREFIX

_TRACING_OPSET = 18  # the oldest that torch's exporter implements
_EXAMPLE_SIZE = ImageSize(height=768, width=1280)  # large, because torch treats a dimension of 1 as static


def trace_network(network: nn.Module, *, static_size: ImageSize | None) -> onnx.ModelProto:
    """Return the graph of `network`, with an initializer for each state dict entry that it uses.

    Args:
        network: A module in evaluation mode, whose input is uint8 of shape (1, height, width, 3).
        static_size: The graph's input size. With None, it accepts all multiples of 32.
    """
    dynamic_dimensions = {
        axis: SIZE_MULTIPLE * torch.export.Dim(name) for axis, name in ((1, "rows"), (2, "columns"))
    }
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # about torch's own internals
        program = torch.onnx.export(
            network,
            (torch.zeros(1, *(static_size or _EXAMPLE_SIZE), 3, dtype=torch.uint8),),
            input_names=["image"],
            output_names=["output"],
            opset_version=_TRACING_OPSET,
            dynamic_shapes=None if static_size else (dynamic_dimensions,),
            optimize=False,
            verbose=False,
        )
    assert program is not None
    _optimise_graph(program.model, set(network.state_dict()), f"{CONSTANT_PREFIX}{type(network).__name__}/")
    _name_nodes_by_module(program.model.graph)
    onnx_ir.passes.common.ClearMetadataAndDocStringPass()(program.model)  # stack traces, with local paths
    model = program.model_proto
    del model.graph.value_info[:]
    return model


def _optimise_graph(model: onnx_ir.Model, weight_names: set[str], constant_prefix: str) -> None:
    """Simplify `model` with its weights as inputs, so that the optimiser cannot fold or deduplicate them.

    The initializers that are not in `weight_names` get names that start with `constant_prefix`.
    """
    graph = model.graph
    weights = [graph.initializers.pop(name) for name in list(graph.initializers) if name in weight_names]
    tensors = [weight.const_value for weight in weights]
    for weight in weights:
        weight.const_value = None
    graph.inputs.extend(weights)
    onnxscript.optimizer.optimize(model)
    for index, constant in enumerate(list(graph.initializers.values())):
        constant.name = f"{constant_prefix}{index}"
    for weight, tensor in zip(weights, tensors, strict=True):
        graph.inputs.remove(weight)
        weight.const_value = tensor
        graph.register_initializer(weight)


def _name_nodes_by_module(graph: onnx_ir.Graph) -> None:
    """Name each node and its outputs after its module, as in /network/head/classes/0/Conv_0.

    Quantisation selects layers by these names.
    """
    name_counts: Counter[str] = Counter()
    for node in graph:
        scopes = ast.literal_eval(node.metadata_props.get("pkg.torch.onnx.name_scopes", "['', '']"))
        prefix = "/".join(filter(None, [*scopes[-2].split("."), node.op_type]))
        node.name = f"/{prefix}_{name_counts[prefix]}"
        name_counts[prefix] += 1
        for index, output in enumerate(node.outputs):
            if not output.is_graph_output():
                output.name = f"{node.name}:{index}"
