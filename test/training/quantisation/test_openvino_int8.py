import shutil

import numpy as np
import onnx
import pytest
from onnx import helper
from support.detectors import write_red_detector

from dyolo_ros import Pipeline
from dyolo_ros.backends.openvino import OpenVinoRunner, is_arm_cpu
from dyolo_ros.imaging.media_files import read_image
from dyolo_ros.model_files.loader import load_model
from dyolo_training.quantisation import openvino
from dyolo_training.quantisation.input_layer import quantise_input_layer

requires_int8 = pytest.mark.skipif(is_arm_cpu(), reason="OpenVINO has no INT8 on Arm")


@pytest.fixture
def model_path(train_overfitted_model, tmp_path):
    return shutil.copy(train_overfitted_model("default"), tmp_path)


@requires_int8
def test_int8_graph_is_used_at_every_size_and_gives_the_same_boxes(
    run_dyolo_train, model_path, voc_directory
):
    result = run_dyolo_train("quantise", model_path, "--data", voc_directory, "--frames", 16)
    assert result.code == 0, result.err
    pipelines = [Pipeline(model_path, backend=backend) for backend in ("openvino", "openvino-float")]
    assert pipelines[0].runner.precision == "int8" != pipelines[1].runner.precision
    image = read_image(voc_directory / "JPEGImages" / "0.png")
    boxes = [
        [detections.xyxy[detections.names.index(name)] for name in ("car", "person")]
        for detections in (pipeline(image) for pipeline in pipelines)
    ]
    np.testing.assert_allclose(*boxes, atol=7)  # sizes are exponentials, so errors grow with the box
    assert Pipeline(model_path, backend="openvino", input_size="160x32").runner.precision == "int8"


def test_int8_graph_with_different_scores_is_not_written(
    run_dyolo_train, model_path, voc_directory, monkeypatch, tmp_path
):
    def calibrate_on_grey(graph, frames, quantise_graph=openvino.quantise_graph):
        return quantise_graph(graph, [np.full_like(frames[0], 114)])

    monkeypatch.setattr(openvino, "quantise_graph", calibrate_on_grey)
    assert (
        "so it was not written"
        in run_dyolo_train("quantise", model_path, "--data", voc_directory, "--frames", 1).err
    )
    assert not (tmp_path / "openvino-int8").exists()


def test_other_networks_are_rejected(run_dyolo_train, voc_directory, tmp_path):
    red_detector_path = write_red_detector(tmp_path / "red.onnx")
    assert "default network" in run_dyolo_train("quantise", red_detector_path, "--data", voc_directory).err
    assert (
        "requires a single-scale model" in run_dyolo_train("quantise", "large", "--data", voc_directory).err
    )


@requires_int8
def test_input_layer_runs_in_int8_and_resolves_one_grey_level_in_bright_fog():
    model = onnx.load_from_string(load_model("default").graph)
    layer = next(node for node in model.graph.node if node.op_type == "Conv")
    model.graph.output[0].CopyFrom(
        helper.make_tensor_value_info(layer.output[0], onnx.TensorProto.FLOAT, None)
    )
    float_runner = OpenVinoRunner(model.SerializeToString(), fp32=True)
    quantise_input_layer(model)
    int8_runner = OpenVinoRunner(model.SerializeToString(), fp32=True)
    flat_frame = np.full((1, 384, 640, 3), 240, np.uint8)
    noisy_frame = flat_frame + np.random.default_rng(0).integers(2, size=flat_frame.shape, dtype=np.uint8)
    expected, actual = (
        [runner(frame)[0, :, 1:, 1:].copy() for frame in (flat_frame, noisy_frame)]
        for runner in (float_runner, int8_runner)
    )
    signal = (expected[1] - expected[0]).std()
    assert int8_runner.precision == "int8"
    assert (actual[1] - actual[0] - (expected[1] - expected[0])).std() < 0.05 * signal
    assert np.abs(actual[0] - expected[0]).mean() < signal
