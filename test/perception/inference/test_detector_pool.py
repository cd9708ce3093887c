"""Tests of the choice of an input size for each frame, on OpenVINO."""

import threading
import time

import cv2
import numpy as np
import pytest
from support.detectors import make_scene, write_red_detector
from support.dynamic_detector import get_input_height, write_dynamic_detector

from dyolo_ros import Pipeline
from dyolo_ros.errors import BackendError, ModelError
from dyolo_ros.imaging.image_decoder import decode_image_bytes
from dyolo_ros.perception.inference import detector_pool

BOX = (100, 60, 180, 140)
LANDSCAPE, WIDE, PORTRAIT = (make_scene(*size, BOX) for size in ((320, 180), (672, 192), (192, 320)))


@pytest.fixture
def model_path(tmp_path):
    return write_dynamic_detector(tmp_path / "dynamic.onnx")


def test_frames_of_different_aspect_ratios_share_one_call(model_path):
    with Pipeline(model_path, backend="openvino", cameras=4) as pipeline:
        tasks = [pipeline.prepare(frame) for frame in (WIDE, LANDSCAPE, PORTRAIT, WIDE)]
        pipeline.detect(tasks)
    assert [get_input_height(task.result()) for task in tasks] == [64, 96, 160, 64]
    np.testing.assert_allclose([task.result().xyxy[0] for task in tasks], [BOX] * 4, atol=2)


def test_size_follows_the_upright_frame(model_path):
    with Pipeline(model_path, backend="openvino") as pipeline:
        detections = pipeline(LANDSCAPE, rotation=90)
    assert get_input_height(detections) == 160
    np.testing.assert_allclose(detections.xyxy[0], BOX, atol=2)


@pytest.mark.parametrize("input_size", ["256x128", (128, 256)])
def test_explicit_size_applies_to_every_frame(model_path, input_size):
    with Pipeline(model_path, backend="openvino", input_size=input_size) as pipeline:
        assert [get_input_height(pipeline(frame)) for frame in (WIDE, PORTRAIT)] == [128, 128]


def test_static_model_keeps_its_size(tmp_path):
    path = write_red_detector(tmp_path / "red.onnx")
    with Pipeline(path, input_size="160x96") as explicit_pipeline, Pipeline(path) as automatic_pipeline:
        assert explicit_pipeline.input_sizes == automatic_pipeline.input_sizes == ((96, 160),)
    with pytest.raises(ModelError, match="fixed at 160x96, but input_size is 320x192"):
        Pipeline(path, input_size="320x192")


@pytest.mark.parametrize(("frame_size", "decoded_width"), [((640, 360), 160), ((672, 192), 336)])
def test_jpeg_is_decoded_for_the_size_that_it_will_use(model_path, frame_size, decoded_width):
    jpeg_data = cv2.imencode(".jpg", make_scene(*frame_size))[1].tobytes()
    with Pipeline(model_path, backend="openvino") as pipeline:
        assert decode_image_bytes(jpeg_data, pipeline.input_sizes).image.shape[1] == decoded_width


def test_frames_do_not_wait_for_background_compilation(model_path, monkeypatch):
    compile_event, open_detector = threading.Event(), detector_pool.open_detector
    with Pipeline(model_path, backend="openvino", wait_for_compilation=False) as pipeline:
        monkeypatch.setattr(
            detector_pool, "open_detector", lambda *args: compile_event.wait(60) and open_detector(*args)
        )
        early_task = pipeline.prepare(WIDE)
        assert get_input_height(pipeline(WIDE)) == 96
        compile_event.set()
        deadline = time.monotonic() + 60
        while get_input_height(pipeline(WIDE)) != 64:
            assert time.monotonic() < deadline
        pipeline.detect([early_task])
    assert get_input_height(early_task.result()) == 96


def test_size_that_fails_to_compile_is_reported_once_and_not_used(model_path, monkeypatch, caplog):
    def fail_to_compile(*_):
        raise ModelError("out of memory")

    with Pipeline(model_path, backend="openvino") as pipeline:
        monkeypatch.setattr(detector_pool, "open_detector", fail_to_compile)
        assert [get_input_height(pipeline(WIDE)) for _ in range(2)] == [96, 96]
    assert caplog.text.count("Cannot compile the input size 224x64, so it is not used: out of memory") == 1


def test_closed_pipeline_rejects_a_frame_of_a_new_size(model_path):
    pipeline = Pipeline(model_path, backend="openvino")
    pipeline.close()
    with pytest.raises(BackendError, match="closed"):
        pipeline(WIDE)
