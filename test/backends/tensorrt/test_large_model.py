"""Tests of the shipped multi-scale model, at a small input size."""

import numpy as np
import pytest
from support.tensorrt_bindings import COMPILE_SCRIPT, get_bindings_directory, run_with_bindings

from dyolo_ros.backends.openvino import OpenVinoRunner
from dyolo_ros.backends.static_graph import make_static_graph
from dyolo_ros.backends.tensorrt.batching import set_batch_size
from dyolo_ros.backends.tensorrt.output_comparison import generate_test_inputs
from dyolo_ros.model_files.loader import load_model

INPUT_SHAPE = (1, 192, 320, 3)


@pytest.fixture(scope="module")
def batched_graph():
    return set_batch_size(make_static_graph(load_model("large").stored_graph, INPUT_SHAPE), 2)


def test_batched_output_is_finite_and_independent_of_the_other_frame(batched_graph):
    """Some candidates overlap no other box, so the fusion divides 0 by its epsilon."""
    runner = OpenVinoRunner(batched_graph, fp32=True)
    first_frame, second_frame = generate_test_inputs(np.empty(INPUT_SHAPE, np.uint8))
    batches = (first_frame, second_frame), (first_frame * 0, first_frame)
    outputs = np.concatenate([runner(np.concatenate(batch)).copy() for batch in batches])
    assert np.isfinite(outputs).all()
    np.testing.assert_allclose(outputs[0, 4:], outputs[3, 4:], atol=1e-4)
    assert not np.allclose(outputs[0, 4:], outputs[1, 4:], atol=1e-4)


def test_tensorrt_rtx_compiles_the_batched_graph_in_fp16(batched_graph):
    script = COMPILE_SCRIPT.replace('("fp16", "fp32")', '["fp16"]')
    assert int(run_with_bindings(get_bindings_directory("rtx"), script, batched_graph)[0]) > 0
