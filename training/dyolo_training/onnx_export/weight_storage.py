"""Storage of a state dict in the initializers of its ONNX graph, under its own keys."""

import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor

CONSTANT_PREFIX = "/constants/"  # starts the name of every initializer that is not in the state dict

_WRAPPER_PREFIX = "network."  # `ExportWrapper` adds it to each key


def store_state_dict(model: onnx.ModelProto, state_dict: dict[str, Tensor]) -> onnx.ModelProto:
    """Return a copy of the traced `model` whose weights are `state_dict`, each with a Cast to FP32.

    The entries that inference does not use are stored too, without a Cast.
    """
    graph, stored_model = (
        model.graph,
        onnx.ModelProto(ir_version=model.ir_version, opset_import=model.opset_import),
    )
    traced_names = {tensor.name for tensor in graph.initializer}
    casts = [
        helper.make_node("Cast", [key], [_WRAPPER_PREFIX + key], to=TensorProto.FLOAT)
        for key in state_dict
        if _WRAPPER_PREFIX + key in traced_names
    ]
    initializers = [
        *(numpy_helper.from_array(tensor.numpy(), key) for key, tensor in state_dict.items()),
        *(tensor for tensor in graph.initializer if tensor.name.startswith(CONSTANT_PREFIX)),
    ]
    stored_model.graph.CopyFrom(
        helper.make_graph([*casts, *graph.node], graph.name, graph.input, graph.output, initializers)
    )
    return stored_model


def read_state_dict(model: onnx.ModelProto) -> dict[str, Tensor]:
    """Return the state dict that `store_state_dict` stored in `model`."""
    return {
        tensor.name: torch.tensor(numpy_helper.to_array(tensor))
        for tensor in model.graph.initializer
        if not tensor.name.startswith(CONSTANT_PREFIX)
    }
