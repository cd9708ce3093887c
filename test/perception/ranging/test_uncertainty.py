"""Ranges whose usual assumptions fail must have a covariance that covers the error."""

from dataclasses import replace

import numpy as np
import pytest

from dyolo_ros.imaging.image import ImageSize
from dyolo_ros.perception.calibration import Calibration
from dyolo_ros.perception.detections import Detections
from dyolo_ros.perception.object_estimator import FrameGeometry, ObjectEstimator

CALIBRATION = Calibration(width=1280, height=720, k=[800, 0, 639.5, 0, 800, 359.5, 0, 0, 1])
CAMERA_HEIGHT = 1.5


def make_person_box(depth, height=1.7, x=0.0, pitch=0.0):
    corners = np.array([x - 0.25, CAMERA_HEIGHT - height, x + 0.25, CAMERA_HEIGHT]) / depth
    return 800 * corners + np.tile([640, 360 + 800 * pitch], 2)


def estimate_people(boxes, calibration=CALIBRATION, camera_height=CAMERA_HEIGHT):
    """Return the result for `boxes`, after five identical frames."""
    detections = Detections(
        np.float32(boxes), np.ones(len(boxes), np.float32), np.zeros(len(boxes), int), ("person",)
    )
    estimator, geometry = (
        ObjectEstimator(("person",)),
        FrameGeometry(ImageSize(720, 1280), calibration, camera_height),
    )
    return [
        estimator(detections, np.float32([0.25]), geometry, index / 10, tracking=True, corridor_half_width=1)
        for index in range(5)
    ][-1]


@pytest.mark.parametrize("camera_height", [None, CAMERA_HEIGHT])
@pytest.mark.parametrize("child_count", [1, 6])
@pytest.mark.parametrize("depth", [5, 10, 20, 40])
def test_covariance_covers_children(depth, child_count, camera_height):
    boxes = [make_person_box(depth, 1.1, x=index - 2.5) for index in range(child_count)]
    result = estimate_people(boxes, camera_height=camera_height)
    for objects in (result, result.tracks):
        assert (np.abs(objects.positions[:, 2] - depth) < 2 * np.sqrt(objects.covariances[:, 2, 2])).all()


@pytest.mark.parametrize("pitch", [-0.05, 0.04])
def test_pitch_from_other_objects_corrects_an_inexact_mount(pitch):
    depths = np.array([6, 10, 15, 20, 28])
    boxes = [make_person_box(depth, x=index - 2, pitch=pitch) for index, depth in enumerate(depths)]
    assert abs(estimate_people(boxes[:1]).positions[0, 2] / depths[0] - 1) > 0.07
    np.testing.assert_allclose(estimate_people(boxes).positions[:, 2], depths, rtol=0.04)


@pytest.mark.parametrize("camera_height", [None, CAMERA_HEIGHT])
@pytest.mark.parametrize("is_rectified", [False, True])
def test_covariance_covers_a_wrong_guess_of_the_rectification(is_rectified, camera_height):
    projection = [550, 0, 639.5, 0, 0, 550, 359.5, 0, 0, 0, 1, 0]
    calibration = replace(CALIBRATION, d=[-0.35, 0.12, 0, 0, 0], p=projection, rectified=is_rectified)
    wrong_calibration = replace(calibration, rectified=not is_rectified, is_rectification_guessed=True)
    boxes = [make_person_box(8, x=x) for x in (-4, 0, 3)]
    expected = estimate_people(boxes, calibration, camera_height)
    result = estimate_people(boxes, wrong_calibration, camera_height)
    for objects, expected_objects in ((result, expected), (result.tracks, expected.tracks)):
        errors = (objects.positions - expected_objects.positions)[..., None]
        assert (errors.swapaxes(1, 2) @ np.linalg.solve(objects.covariances, errors) < 4).all()


def test_frame_of_another_aspect_ratio_has_no_ranges_and_names_the_cause():
    result = estimate_people([make_person_box(10)], replace(CALIBRATION, height=960))
    assert result.positions is result.tracks.positions is result.time_to_collision is None
    assert "1280x960" in result.ranging_error
    assert "1280x720" in result.ranging_error
