import itertools
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from support.detectors import INPUT_SIZE, make_scene, write_constant_detector

from dyolo_ros import Pipeline
from dyolo_ros.errors import BackendError, FrameError, InputError
from dyolo_ros.imaging.image_decoder import decode_image_bytes
from dyolo_ros.perception.visibility.estimation import Condition


@pytest.fixture(scope="module")
def default_pipeline():
    with Pipeline() as pipeline:
        yield pipeline


@pytest.mark.parametrize("seed", range(30))
def test_boxes_are_in_source_pixels_for_any_frame_size(red_pipeline, seed):
    rng = np.random.default_rng(seed)
    width_height = rng.integers(60, 1300, 2)
    top_left = (width_height * rng.uniform(0, 0.4, 2)).astype(int)
    box = [*top_left, *(top_left + width_height * rng.uniform(0.3, 0.6, 2)).astype(int)]
    downscale_factor = max(width_height / (INPUT_SIZE.width, INPUT_SIZE.height))
    detections = red_pipeline(make_scene(*width_height, box))
    np.testing.assert_allclose(detections.xyxy, [box], atol=1 + downscale_factor)


def test_padding_contains_no_pixels_of_the_previous_frame(red_pipeline):
    assert len(red_pipeline(make_scene(box=(200, 100, 320, 192)))) == 1
    for width, height in ((50, 192), (320, 30)):
        assert red_pipeline(make_scene(width, height, (0, 0, 0, 0))).xyxy.shape == (0, 4)


def test_pipeline_is_thread_safe(red_pipeline):
    expected_boxes = [(20 * index, 40, 20 * index + 60, 100) for index in range(10)] * 5
    with ThreadPoolExecutor(4) as executor:
        boxes = list(executor.map(lambda box: red_pipeline(make_scene(box=box)).xyxy[0], expected_boxes))
    np.testing.assert_allclose(boxes, expected_boxes, atol=1)


def test_min_score_and_classes_can_change_between_frames(make_constant_pipeline):
    pipeline = make_constant_pipeline([[50, 50, 20, 20, 0.6, 0], [90, 50, 20, 20, 0, 0.9]], min_score=0.7)
    assert pipeline(make_scene()).names == ["bicycle"]
    pipeline.min_score, pipeline.classes = 0.5, ["person"]
    assert pipeline(make_scene()).names == ["person"]


def test_raw_output_is_not_kept_by_default(red_pipeline):
    task = red_pipeline.prepare(make_scene())
    red_pipeline.detect([task])
    assert task.raw_output is None
    with pytest.raises(BackendError, match="keep_raw_output"):
        red_pipeline.extract_detections(task, 0.5)


def test_kept_raw_output_and_detections_are_unchanged_by_later_frames(red_pipeline):
    tasks = [red_pipeline.prepare(make_scene(), min_score=min_score) for min_score in (0.95, 0.5)]
    red_pipeline.detect(tasks, keep_raw_output=True)
    red_pipeline(make_scene(box=(0, 0, 40, 40)))
    assert len(tasks[0].result()) == 0
    for detections in (red_pipeline.extract_detections(tasks[0], 0.5), tasks[1].result()):
        np.testing.assert_allclose(detections.xyxy, [[100, 60, 180, 140]], atol=0.01)


@pytest.mark.parametrize("cell", [[50, 50, 20, 20, np.nan, 0], [50, 50, np.inf, 20, 0, 0]])
def test_non_finite_output_raises_backend_error(make_constant_pipeline, cell):
    with pytest.raises(BackendError, match="not finite"):
        make_constant_pipeline([cell])(make_scene())


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"dehaze": "on"}, "auto, always, never"),
        ({"dehaze": True}, "auto, always, never"),
        ({"backend": "cuda"}, "auto, tensorrt, .*openvino"),
        ({"min_score": 25}, "from 0 to 1"),
        ({"min_score": float("nan")}, "from 0 to 1"),
        ({"classes": ["tram"]}, "no class 'tram'"),
    ],
)
def test_invalid_option_raises_input_error(make_constant_pipeline, options, expected_message):
    with pytest.raises(InputError, match=expected_message):
        make_constant_pipeline([[50, 50, 20, 20, 0.6, 0]], **options)


@pytest.mark.parametrize(
    "frame",
    [
        None,
        np.zeros((0, 10, 3), np.uint8),
        np.zeros((10, 10, 3), np.float32),
        np.zeros((3, 48, 64), np.uint8),
        np.broadcast_to(np.uint8(0), (9000, 9000, 3)),
    ],
    ids=["None", "empty", "float", "channels first", "above the size limit"],
)
def test_invalid_frame_raises_frame_error(red_pipeline, frame):
    with pytest.raises(FrameError):
        red_pipeline(frame)


def test_bgra_greyscale_and_strided_frames_give_the_same_box(red_pipeline):
    frame = make_scene()
    strided_frame = frame[::-1, :, ::-1].copy()[::-1, :, ::-1]
    for variant in (cv2.cvtColor(frame, cv2.COLOR_BGR2BGRA), frame[..., 2], strided_frame):
        np.testing.assert_allclose(red_pipeline(variant).xyxy, [[100, 60, 180, 140]], atol=0.01)


@pytest.mark.parametrize(
    ("dehaze", "dehaze_up_to", "expected_dehazed"),
    [("auto", 0, False), ("auto", 1, True), ("never", 1, False), ("always", 0, True)],
)
def test_model_dehazing_threshold_applies_only_in_auto_mode(tmp_path, dehaze, dehaze_up_to, expected_dehazed):
    model_path = write_constant_detector(
        tmp_path / "model.onnx", [[50, 50, 20, 20, 0.6, 0]], dehaze_up_to=dehaze_up_to
    )
    assert Pipeline(model_path, dehaze=dehaze)(make_scene()).dehazed is expected_dehazed


@pytest.mark.parametrize("shape", [(1, 1), (1, 5000), (5000, 1), (361, 643), (2160, 3840)])
def test_default_model_returns_valid_sorted_boxes_for_any_frame_size(default_pipeline, shape):
    frame = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    detections = default_pipeline(frame, min_score=0)
    assert len(detections) > 0 or min(shape) == 1
    assert ((detections.xyxy >= 0) & (detections.xyxy <= shape[::-1] * 2)).all()
    assert (detections.xyxy[:, 2:] > detections.xyxy[:, :2]).all()
    assert (np.diff(detections.scores) <= 0).all()


@pytest.mark.parametrize("grey_level", [0, 128, 255])
def test_default_model_has_no_detections_in_a_blank_frame(default_pipeline, grey_level):
    detections = default_pipeline(np.full((720, 1280, 3), grey_level, np.uint8))
    assert (len(detections), detections.visibility, detections.condition) == (0, 0, Condition.BLANK)


@pytest.mark.parametrize("shape", [(480, 640), (720, 1280), (1080, 1920)])
def test_default_model_has_no_detections_in_uniform_noise(default_pipeline, shape):
    assert len(default_pipeline(np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8))) == 0


def test_default_model_loads_without_importing_onnx_and_a_later_import_works():
    script = (
        "import sys, dyolo_ros; model = dyolo_ros.Pipeline(backend='openvino').model;"
        "print('onnx' in sys.modules);"
        "import onnx; onnx.checker.check_model(onnx.load_from_string(model.graph))"
    )
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert process.stdout == b"False\n"


def test_downscaled_jpeg_gives_boxes_in_source_pixels(red_pipeline):
    image = cv2.resize(make_scene(box=(40, 60, 120, 140)), None, fx=8, fy=8, interpolation=cv2.INTER_NEAREST)
    decoded_image = decode_image_bytes(cv2.imencode(".jpg", image)[1].tobytes(), red_pipeline.input_size)
    assert decoded_image.image.size < image.size
    assert len(red_pipeline(image)) == 1
    np.testing.assert_allclose(red_pipeline(decoded_image).xyxy, red_pipeline(image).xyxy, atol=8)


def test_blank_jpeg_is_classified_as_blank_after_downscaled_decoding():
    pipeline, rng = Pipeline(backend="openvino"), np.random.default_rng(0)
    gradient = np.tile(np.linspace(0, 1, 1920), (1080, 1))  # stray light from one side of a covered lens
    for noise_std, gradient_amplitude in itertools.product((6, 8, 10, 12), (3, 4, 5)):
        image = 25 + noise_std * rng.standard_normal(gradient.shape) - gradient_amplitude * gradient
        jpeg_data = cv2.imencode(".jpg", image.clip(0).astype(np.uint8))[1]
        decoded_image = decode_image_bytes(jpeg_data, pipeline.input_size)
        assert decoded_image.image.shape[:2] != decoded_image.source_size
        assert pipeline(decoded_image).condition is Condition.BLANK
