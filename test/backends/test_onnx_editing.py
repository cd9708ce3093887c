"""Tests of graph editing on models whose nodes are not in topological order."""

import random

import numpy as np
import onnx
import pytest
from support.onnx_graphs import TINY_DETECTOR_SCALES, evaluate_graph, make_tiny_detector, parse_model

from dyolo_ros.backends.onnx_editing import fold_weights, sort_nodes
from dyolo_ros.backends.selection import open_batch_runners, open_runner
from dyolo_ros.errors import ModelError

GRAPH = make_tiny_detector()
FRAME = np.random.default_rng(0).integers(0, 256, (1, 32, 48, 3), np.uint8)


def reorder_nodes(reorder):
    model = onnx.load_from_string(GRAPH)
    nodes = reorder(list(onnx.load_from_string(GRAPH).graph.node))
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    return model


@pytest.mark.parametrize("seed", range(5))
def test_folding_preserves_the_output_for_any_node_order(seed):
    model = reorder_nodes(lambda nodes: random.Random(seed).sample(nodes, len(nodes)))
    fold_weights(model)
    onnx.checker.check_model(model)
    np.testing.assert_array_equal(
        evaluate_graph(model.SerializeToString(), FRAME), evaluate_graph(GRAPH, FRAME)
    )


@pytest.mark.parametrize(("scales", "precision"), [(None, "fp16"), (TINY_DETECTOR_SCALES, "int8")])
def test_engines_build_with_the_input_cast_last_as_in_ultralytics_exports(
    simulated_tensorrt, scales, precision
):
    graph = reorder_nodes(lambda nodes: [*nodes[1:], nodes[0]]).SerializeToString()
    runner = open_runner(graph, "tensorrt-int8" if scales else "tensorrt", int8_scales=scales)
    assert runner.precision == precision
    assert list(open_batch_runners(graph, runner, 2, scales)) == [2]


def test_topological_order_is_preserved():
    nodes = list(onnx.load_from_string(GRAPH).graph.node)
    assert sort_nodes(nodes) == nodes


def test_cycle_is_rejected():
    model = parse_model("g (float[1] x) => (float[1] y) { y = Add(x, z) z = Relu(y) }")
    with pytest.raises(ModelError, match=r"cycle through the tensor '[yz]'"):
        fold_weights(model)
