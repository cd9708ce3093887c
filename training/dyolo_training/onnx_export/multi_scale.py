"""Tracing of a multi-scale detector. Its network is traced once, which is much faster than once per view."""

import copy

import onnx
import torch
from torch import Tensor, nn

from dyolo_ros.backends.onnx_editing import replace_graph_body
from dyolo_training.networks.compact import CompactDetector
from dyolo_training.networks.factory import ExportWrapper
from dyolo_training.networks.layers.backbones import STRIDES
from dyolo_training.networks.multi_scale import FusedPrediction, predict_multi_scale
from dyolo_training.onnx_export.tracing import trace_network

_PLACEHOLDER_OP = "PredictView"


class _ViewFusion(nn.Module):
    """The resizing and box fusion of a multi-scale detector, with a placeholder node for each prediction."""

    def __init__(self, scales: tuple[int, ...], class_count: int) -> None:
        super().__init__()
        self._scales, self._class_count = scales, class_count

    def forward(self, image: Tensor) -> Tensor:
        pixels = image.float().permute(0, 3, 1, 2)
        return predict_multi_scale(self._add_placeholder, pixels, self._scales)[0].decode_output()

    def _add_placeholder(self, view: Tensor) -> tuple[FusedPrediction, list[Tensor]]:
        cell_count = sum((view.shape[2] // stride) * (view.shape[3] // stride) for stride in STRIDES)
        output = torch.onnx.ops.symbolic(
            f"dyolo::{_PLACEHOLDER_OP}",
            (view.permute(0, 2, 3, 1),),
            dtype=torch.float32,
            shape=(1, 4 + self._class_count, cell_count),
            version=1,
        )
        return FusedPrediction(output), []


def trace_multi_scale_detector(detector: CompactDetector, class_count: int) -> onnx.ModelProto:
    """Return the graph of `ExportWrapper(detector)`, in which all views share one set of weights."""
    single_scale_detector = copy.copy(detector)
    single_scale_detector.scales = ()
    view_graph = trace_network(ExportWrapper(single_scale_detector).eval(), static_size=None).graph
    model = trace_network(_ViewFusion(detector.scales, class_count).eval(), static_size=None)
    nodes: list[onnx.NodeProto] = []
    for node in model.graph.node:
        nodes += _inline_graph(view_graph, node) if node.op_type == _PLACEHOLDER_OP else [node]
    replace_graph_body(model.graph, nodes, [*model.graph.initializer, *view_graph.initializer])
    return model


def _inline_graph(graph: onnx.GraphProto, placeholder: onnx.NodeProto) -> list[onnx.NodeProto]:
    """Return copies of the nodes of `graph` that compute the output of `placeholder` from its input."""
    new_names = {name: placeholder.name + name for node in graph.node for name in node.output}
    new_names |= {graph.input[0].name: placeholder.input[0], graph.output[0].name: placeholder.output[0]}
    nodes = [copy.copy(node) for node in graph.node]
    for node in nodes:
        node.name = placeholder.name + node.name
        for names in (node.input, node.output):
            names[:] = [new_names.get(name, name) for name in names]
    return nodes
