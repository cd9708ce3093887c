import math

import cv2
import numpy as np
import pytest

from dyolo_ros.errors import InputError
from dyolo_ros.imaging.image import ImageSize
from dyolo_ros.perception.calibration import Calibration

CAMERA_MATRIX = np.array([[800.0, 0, 650], [0, 790, 350], [0, 0, 1]])
IMAGE_SIZE = ImageSize(720, 1280)
ZERO_VECTOR = np.zeros(3)


def make_calibration(**overrides):
    return Calibration(**{"width": 1280, "height": 720, "k": CAMERA_MATRIX.ravel(), **overrides})


def generate_points(max_x=0.7):
    return np.random.default_rng(0).uniform([-max_x, -max_x / 2, 1], [max_x, max_x / 2, 1], (200, 3))


def project_points(coefficients=None, camera_matrix=CAMERA_MATRIX, rotation=ZERO_VECTOR, max_x=0.7):
    """Project `generate_points(max_x)`, and shift from OpenCV's pixel-centre origin to the image corner."""
    pixels, _ = cv2.projectPoints(generate_points(max_x), rotation, ZERO_VECTOR, camera_matrix, coefficients)
    return pixels.reshape(-1, 2) + 0.5


def assert_rays_match_points(calibration, pixels, image_size=IMAGE_SIZE, max_x=0.7):
    rays = calibration.compute_rays(*pixels.T, image_size)
    np.testing.assert_allclose((rays / rays[2]).T, generate_points(max_x), atol=1e-4)


@pytest.mark.parametrize(
    ("distortion_model", "coefficients"),
    [
        ("", []),
        ("plumb_bob", [0, 0, 0, 0, 0]),
        ("plumb_bob", [-0.37, 0.2, 0.002, -0.001, -0.06]),
        ("rational_polynomial", [2.1, 0.6, -0.001, 0.001, 0.02, 2.5, 1.3, 0.14]),
    ],
)
def test_rays_invert_opencv_pinhole_projection(distortion_model, coefficients):
    pixels = project_points(np.array(coefficients, float) if coefficients else None, max_x=0.9)
    calibration = make_calibration(distortion_model=distortion_model, d=coefficients)
    assert_rays_match_points(calibration, pixels, max_x=0.9)


@pytest.mark.parametrize("coefficients", [[0.0] * 4, [-0.02, 0.01, -0.004, 0.0005]])
def test_rays_invert_opencv_fisheye_projection(coefficients):
    pixels, _ = cv2.fisheye.projectPoints(
        generate_points(2)[None], ZERO_VECTOR, ZERO_VECTOR, CAMERA_MATRIX, np.array(coefficients)
    )
    calibration = make_calibration(distortion_model="equidistant", d=coefficients)
    assert_rays_match_points(calibration, pixels.reshape(-1, 2) + 0.5, max_x=2)


def test_fisheye_rays_extend_beyond_90_degrees():
    calibration = make_calibration(distortion_model="equidistant")
    x, _, z = calibration.compute_rays(np.array(650.5 + 800 * 1.8), np.array(350.5), IMAGE_SIZE)
    assert math.atan2(x, z) == pytest.approx(1.8)


def test_ray_is_nan_outside_the_monotonic_range_of_the_distortion():
    calibration = make_calibration(d=[-0.5, 0, 0, 0, 0])
    assert np.isnan(calibration.compute_rays(np.array(0.0), np.array(0.0), IMAGE_SIZE)).all()


def test_rectified_calibration_uses_p_and_r_and_ignores_d():
    projection = np.array([[600.0, 0, 630, -70], [0, 600, 370, 0], [0, 0, 1, 0]])
    rotation = np.array([0.02, -0.03, 0.01])
    calibration = make_calibration(
        d=[-0.3, 0.1], p=projection.ravel(), r=cv2.Rodrigues(rotation)[0].ravel(), rectified=True
    )
    pixels = project_points(camera_matrix=projection[:, :3].copy(), rotation=rotation)
    assert_rays_match_points(calibration, pixels)


def test_rectified_calibration_without_p_or_r_uses_k():
    assert_rays_match_points(make_calibration(p=[0] * 12, r=[0] * 9, rectified=True), project_points())


@pytest.mark.parametrize(
    ("overrides", "image_size", "offset", "scale"),
    [
        ({}, ImageSize(360, 640), 0, 2),
        ({}, ImageSize(640, 640), 0, (2, 1.125)),
        ({"binning": (0, 0)}, IMAGE_SIZE, 0, 1),
        ({"binning": (3, 2)}, ImageSize(360, 426), 0, (3, 2)),
        ({"roi": (200, 100, 800, 400)}, ImageSize(400, 800), (200, 100), 1),
        ({"roi": (200, 100, 800, 400), "binning": (2, 2)}, ImageSize(100, 200), (200, 100), 4),
    ],
)
def test_rays_account_for_resizing_binning_and_roi(overrides, image_size, offset, scale):
    assert_rays_match_points(make_calibration(**overrides), (project_points() - offset) / scale, image_size)


@pytest.mark.parametrize(
    ("overrides", "expected_message"),
    [
        ({"k": [0] * 9}, "not calibrated"),
        ({"width": 0}, "not calibrated"),
        ({"d": [math.nan]}, "not calibrated"),
        ({"k": [1, 2]}, r"expected len\(k\)=9.*got 2, 0 and 0"),
        ({"binning": (2000, 1)}, r"at least one pixel, got binning=\(2000, 1\)"),
        ({"d": [0.5], "distortion_model": "double_sphere"}, "use the rectified image"),
        ({"d": [0.1] * 12}, "12 values"),
    ],
)
def test_invalid_calibration_raises_input_error(overrides, expected_message):
    with pytest.raises(InputError, match=expected_message):
        make_calibration(**overrides)


@pytest.mark.parametrize(
    ("fx", "fy", "cx", "cy", "expected_message"),
    [
        (229150, 229150, 640, 360, "focal length"),
        (4.2, 4.2, 640, 360, "focal length"),
        (800, 80, 640, 360, "focal length"),
        (1600, 1600, 1280, 720, "principal point"),
        (800, 800, 0, 0, "principal point"),
    ],
)
def test_implausible_camera_matrix_is_rejected(fx, fy, cx, cy, expected_message):
    with pytest.raises(InputError, match=expected_message):
        Calibration(width=1280, height=720, k=[fx, 0, cx, 0, fy, cy, 0, 0, 1])


@pytest.mark.parametrize(
    ("fields", "height", "width", "is_accepted"),
    [
        ({}, 480, 854, True),
        ({}, 1088, 1920, True),
        ({}, 480, 640, False),
        ({"binning": (2, 1)}, 720, 640, True),
        ({"roi": (0, 200, 1280, 400)}, 200, 640, True),
        ({"roi": (0, 200, 1280, 400)}, 720, 1280, False),
    ],
)
def test_frame_must_have_the_aspect_ratio_of_the_calibration(fields, height, width, is_accepted):
    calibration = Calibration(width=1280, height=720, k=CAMERA_MATRIX.ravel(), **fields)
    assert (calibration.describe_mismatch(ImageSize(height, width)) is None) == is_accepted
