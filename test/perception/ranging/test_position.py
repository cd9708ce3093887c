import itertools
from typing import NamedTuple

import cv2
import numpy as np
import pytest

from dyolo_ros.imaging.image import ImageSize
from dyolo_ros.perception.calibration import Calibration, Mount
from dyolo_ros.perception.detections import Detections
from dyolo_ros.perception.ranging.position import UNKNOWN_VARIANCE, compute_positions, estimate_ranges
from dyolo_ros.perception.ranging.size_priors import get_size_priors

pytestmark = pytest.mark.filterwarnings("error")

CAMERA_MATRIX = np.array([[700.0, 0, 639.5], [0, 700, 359.5], [0, 0, 1]])
IMAGE_SIZE = ImageSize(720, 1280)
MAX_XYXY = (IMAGE_SIZE.width, IMAGE_SIZE.height) * 2
ZERO_VECTOR = np.zeros(3)

# Width, height and length in metres. The car's length extends to the far edge of its roof.
ADULT_SIZE, CHILD_SIZE, CAR_SIZE = (0.5, 1.7, 0.3), (0.35, 1.1, 0.25), (1.8, 1.55, 2.6)


class PositionEstimate(NamedTuple):
    position: np.ndarray
    covariance: np.ndarray
    true_position: np.ndarray

    @property
    def relative_error(self):
        return np.linalg.norm(self.position - self.true_position) / np.linalg.norm(self.true_position)

    @property
    def mahalanobis_distance(self):
        residual = self.position - self.true_position
        return np.sqrt(residual @ np.linalg.solve(self.covariance, residual))


def estimate_positions(detections, image_size, calibration, mount):
    down, height = (mount.down, mount.height) if mount else ((0, 1, 0), None)
    ranges = estimate_ranges(
        detections.xyxy,
        get_size_priors(detections.class_names, detections.class_ids),
        image_size,
        calibration,
        down=down,
        camera_height=height,
        reported_count=len(detections),
    )
    return compute_positions(ranges)


def make_calibration(**distortion):
    return Calibration(width=1280, height=720, k=CAMERA_MATRIX.ravel(), **distortion)


def estimate_cuboid_position(
    class_name, size, x, z, *, camera_height=1.5, pitch=0.0, roll=0.0, has_mount=True, **distortion
):
    """Project a cuboid of `size`, with its near face at (`x`, `z`) on the road, and estimate its position."""
    rotation = cv2.Rodrigues(np.array([0, 0, roll]))[0] @ cv2.Rodrigues(np.array([pitch, 0.0, 0]))[0]
    points = np.array(list(itertools.product((-0.5, 0.5), np.linspace(-1, 0, 9), (0, 1)))) * size
    points[(points[:, 1] > -0.2) & (points[:, 2] == 0), 2] = 0.44 * (class_name == "car")  # the tyres
    points = (points + np.array([x, camera_height, z])) @ rotation.T
    project_points = cv2.fisheye.projectPoints if "distortion_model" in distortion else cv2.projectPoints
    coefficients = np.array(distortion.get("d", [0.0] * 4))
    pixels, _ = project_points(points[None], ZERO_VECTOR, ZERO_VECTOR, CAMERA_MATRIX, coefficients)
    pixels = pixels.reshape(-1, 2) + 0.5
    xyxy = np.clip([[*pixels.min(0), *pixels.max(0)]], 0, MAX_XYXY).astype(np.float32)
    detections = Detections(xyxy, np.ones(1, np.float32), np.zeros(1, np.int64), (class_name,))
    mount = Mount(camera_height, tuple(rotation[:, 1])) if has_mount else None
    positions, covariances = estimate_positions(detections, IMAGE_SIZE, make_calibration(**distortion), mount)
    return PositionEstimate(positions[0], covariances[0], rotation @ [x, camera_height - size[1] / 2, z])


@pytest.mark.parametrize(
    "camera_options",
    [
        {"has_mount": False},
        {},
        {"pitch": 0.2},
        {"pitch": -0.1, "camera_height": 0.5},
        {"pitch": 0.3, "camera_height": 5},
        {"roll": np.pi, "pitch": 0.1},
        {"roll": np.pi / 2, "pitch": 0.1},
        {"roll": -np.pi / 2},
        {"d": [-0.3, 0.1, 0.001, 0.001, 0]},
        {"d": [-0.02, 0.01, 0, 0], "distortion_model": "equidistant"},
    ],
    ids=str,
)
@pytest.mark.parametrize(("class_name", "size"), [("Pedestrian", ADULT_SIZE), ("car", CAR_SIZE)])
def test_position_of_mean_sized_object_is_within_7_percent(class_name, size, camera_options):
    for x, z in ((0, 8), (-4, 12), (15, 40), (0, 90)):
        estimate = estimate_cuboid_position(class_name, size, x, z, **camera_options)
        assert estimate.relative_error < 0.07
        assert estimate.mahalanobis_distance < 2
        assert np.sqrt(estimate.covariance[2, 2]) < 0.25 * z


def test_ground_plane_corrects_the_distance_of_a_child():
    assert estimate_cuboid_position("person", CHILD_SIZE, 1, 10, has_mount=False).relative_error > 0.4
    assert estimate_cuboid_position("person", CHILD_SIZE, 1, 10).relative_error < 0.1
    for z in (5, 10, 15, 20):
        assert estimate_cuboid_position("person", CHILD_SIZE, 1, z).mahalanobis_distance < 2


def test_ground_plane_corrects_the_distance_of_a_car_with_an_occluded_top():
    assert estimate_cuboid_position("car", (1.8, 0.8, 0.1), 0, 12).relative_error < 0.1


@pytest.mark.parametrize("elevation_metres", [-1.5, 1.5, 3])
def test_error_from_road_elevation_is_below_one_standard_deviation(elevation_metres):
    flat_road_xyxy = np.array([[620, 360, 660, 360 + 700 * 1.55 / 50]], np.float32)
    xyxy = flat_road_xyxy - np.float32([0, 1, 0, 1]) * (14 * elevation_metres)
    detections = Detections(xyxy, np.ones(1, np.float32), np.zeros(1, np.int64), ("car",))
    positions, covariances = estimate_positions(detections, IMAGE_SIZE, make_calibration(), Mount(1.55))
    assert abs(positions[0, 2] - 50) < min(10, np.sqrt(covariances[0, 2, 2]))


@pytest.mark.parametrize("has_mount", [False, True])
@pytest.mark.parametrize(
    ("class_name", "size", "x", "z"),
    [
        ("person", ADULT_SIZE, 0, 2.8),
        ("person", ADULT_SIZE, 0, 1.5),
        ("car", CAR_SIZE, 0, 1.8),
        ("car", CAR_SIZE, 6.5, 6),
        ("truck", (2.5, 3.5, 7), 0, 3.2),
    ],
)
def test_error_of_truncated_box_is_below_two_standard_deviations(class_name, size, x, z, has_mount):
    assert estimate_cuboid_position(class_name, size, x, z, has_mount=has_mount).mahalanobis_distance < 2


def test_class_without_size_prior_uses_only_the_ground_plane():
    assert estimate_cuboid_position("dog", (0.8, 0.5, 0.3), 1, 10).relative_error < 0.03
    for z, has_mount in ((10, False), (100, True)):
        estimate = estimate_cuboid_position("dog", CHILD_SIZE, 1, z, has_mount=has_mount)
        np.testing.assert_array_equal(estimate.covariance, UNKNOWN_VARIANCE * np.eye(3))


@pytest.mark.parametrize("box_count", [0, 500])
@pytest.mark.parametrize("mount", [None, Mount(1.5), Mount.from_pitch(3, np.pi / 2)])
@pytest.mark.parametrize(
    "distortion", [{}, {"d": [-0.5, 0, 0.01, 0]}, {"distortion_model": "equidistant"}], ids=str
)
def test_random_boxes_have_finite_positions_and_positive_definite_covariances(box_count, mount, distortion):
    rng = np.random.default_rng(0)
    top_left = rng.uniform(-100, MAX_XYXY[:2], (box_count, 2))
    xyxy = np.hstack([top_left, top_left + 10 ** rng.uniform(-5, 3.3, (box_count, 2))]).clip(0, MAX_XYXY)
    detections = Detections(
        xyxy.astype(np.float32), np.ones(box_count), rng.integers(0, 3, box_count), ("bus", "person", "kite")
    )
    positions, covariances = estimate_positions(detections, IMAGE_SIZE, make_calibration(**distortion), mount)
    assert positions.shape == (box_count, 3)
    assert np.isfinite(positions).all()
    np.testing.assert_allclose(covariances, covariances.transpose(0, 2, 1))
    assert (np.linalg.eigvalsh(covariances) > 0).all()
