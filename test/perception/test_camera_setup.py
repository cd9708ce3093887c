"""Rotated and masked cameras in a `Stream`, and the validation of their settings."""

import numpy as np
import pytest
from support.detectors import make_scene, write_constant_detector, write_red_detector

from dyolo_ros import Pipeline, Stream
from dyolo_ros.errors import InputError
from dyolo_ros.imaging.image import ImageSize
from dyolo_ros.imaging.rotation import rotate_boxes, rotate_image
from dyolo_ros.perception.calibration import Calibration, Mount
from dyolo_ros.perception.camera_setup import CameraSetup, build_camera_setups

SIZE = ImageSize(height=192, width=320)
DOWN_BY_ROTATION = {90: (1.0, 0.0, 0.0), 180: (0.0, -1.0, 0.0), 270: (-1.0, 0.0, 0.0)}


@pytest.fixture(scope="module")
def red_pipeline(tmp_path_factory):
    with Pipeline(write_red_detector(tmp_path_factory.mktemp("model") / "red.onnx")) as pipeline:
        yield pipeline


def process_frame(pipeline, frame, **stream_options):
    height, width = frame.shape[:2]
    k = [300, 0, (width - 1) / 2, 0, 300, (height - 1) / 2, 0, 0, 1]
    return Stream(pipeline, calibration=Calibration(width=width, height=height, k=k), **stream_options)(
        frame, 0
    )


@pytest.mark.parametrize("rotation", DOWN_BY_ROTATION)
def test_rotated_camera_gives_the_same_box_in_source_pixels_and_the_same_range(red_pipeline, rotation):
    frame, mount = rotate_image(make_scene(), -rotation), Mount.from_pitch(1.2, 0.05)
    for rotated_options, upright_options in (
        ({"mount": Mount(1.2, DOWN_BY_ROTATION[rotation])}, {"mount": Mount(1.2)}),
        ({"mount": mount, "rotation": rotation}, {"mount": mount}),
        ({"rotation": rotation}, {}),
    ):
        expected = process_frame(red_pipeline, make_scene(), **upright_options)
        actual = process_frame(red_pipeline, frame, **rotated_options)
        assert actual.xyxy == pytest.approx(rotate_boxes(expected.xyxy, SIZE, -rotation))
        assert actual.positions[0, 2] == pytest.approx(expected.positions[0, 2])
        assert actual.visibility == expected.visibility


@pytest.mark.parametrize("rotation", [0, 90])
def test_masked_pixels_do_not_reach_the_detector(red_pipeline, rotation):
    frame, mask = make_scene(), np.full(SIZE, 255, np.uint8)
    frame[170:, 20:300], mask[160:] = (0, 0, 255), 0  # a red bonnet
    frame, mask = rotate_image(frame, -rotation), rotate_image(mask, -rotation)
    frame.flags.writeable = False
    expected_xyxy = rotate_boxes(np.array([[100, 60, 180, 140]]), SIZE, -rotation)
    assert Stream(red_pipeline, rotation=rotation)(frame, 0).xyxy != pytest.approx(expected_xyxy)
    assert Stream(red_pipeline, rotation=rotation, mask=mask)(frame, 0).xyxy == pytest.approx(expected_xyxy)


def test_masked_clock_neither_changes_the_visibility_nor_hides_a_frozen_frame(red_pipeline):
    frame, mask = make_scene(), np.ones(SIZE, bool)
    mask[60:100, 200:] = False
    stream, visibilities = Stream(red_pipeline, mask=mask), set()
    for index in range(4):
        frame[62:98, 202:] = np.random.default_rng(index).integers(0, 64 * index + 1, (36, 118, 3))
        detections = stream(frame, index / 10)
        visibilities.add(red_pipeline(frame, mask=stream.mask).visibility)
    assert len(visibilities) == 1
    assert not detections.is_fresh


def test_box_on_masked_pixels_is_removed(tmp_path):
    cells = [[40, 30, 20, 20, 0.8, 0], [80, 85, 100, 20, 0, 0.9]]
    mask = np.broadcast_to(np.arange(192)[:, None] < 160, SIZE)
    with Pipeline(write_constant_detector(tmp_path / "model.onnx", cells)) as pipeline:
        assert Stream(pipeline)(make_scene(), 0).names == ["bicycle", "person"]
        assert Stream(pipeline, mask=mask)(make_scene(), 0).names == ["person"]


def test_unset_values_are_left_to_tf():
    assert build_camera_setups(2) == [CameraSetup(), CameraSetup()]
    assert build_camera_setups(3, heights=[0, 1.5, 0], pitches=[0, 0.1, 0], rotations=[-1, 0, -90]) == [
        CameraSetup(),
        CameraSetup(Mount.from_pitch(1.5, 0.1), rotation=0),
        CameraSetup(rotation=270),
    ]


@pytest.mark.parametrize(
    ("settings", "expected_error"),
    [
        ({"heights": [1.5]}, "heights must have one entry per camera: expected 2, got 1"),
        ({"mask_paths": ["mask.png"]}, "masks must have one entry per camera"),
        ({"pitches": [0.1, 0]}, "requires that camera's height"),
        ({"rotations": [0, 1.57]}, "0, 90, 180 or 270 degrees clockwise, got 1.57"),
    ],
)
def test_invalid_settings_are_rejected(settings, expected_error):
    with pytest.raises(InputError, match=expected_error):
        build_camera_setups(2, **settings)
