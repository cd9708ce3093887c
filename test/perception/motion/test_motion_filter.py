import numpy as np
import pytest
from support import kitti

from benchmarks.common.simulated_traffic import CALIBRATION, CLASS_NAMES, IMAGE_SIZE, Cuboid, simulate_drive
from dyolo_ros.imaging.rotation import rotate_boxes, rotate_size
from dyolo_ros.perception.calibration import Calibration, Mount
from dyolo_ros.perception.calibration.mount import compute_level_down
from dyolo_ros.perception.detections import Detections
from dyolo_ros.perception.motion.pedestrian_velocity import refine_velocities
from dyolo_ros.perception.object_estimator import FrameGeometry, ObjectEstimator
from dyolo_ros.perception.ranging.position import UNKNOWN_VARIANCE

pytestmark = pytest.mark.filterwarnings("error")

STAMPS = np.arange(31) / 10


def estimate_objects(frames, geometry):
    """Return the result for each of `frames`, which are `Detections` at 10 Hz."""
    estimator, thresholds = ObjectEstimator(frames[0].class_names), np.full(4, 0.25, np.float32)
    return [
        estimator(detections, thresholds, geometry, index / 10, tracking=True, corridor_half_width=1)
        for index, detections in enumerate(frames)
    ]


@pytest.mark.parametrize("height", [1.3, 1.55, 2.0])
def test_position_velocity_and_height_of_short_and_tall_cars(height):
    cuboid = Cuboid(lambda stamp: (-3 + 0.5 * stamp, 24 - 5 * stamp), size=(1.8, height, 4.4))
    *_, result = simulate_drive([cuboid], STAMPS)
    np.testing.assert_allclose(result.tracks.positions, [[-1.5, 1.5 - height / 2, 9]], rtol=0.15, atol=0.05)
    np.testing.assert_allclose(result.tracks.velocities, [[0.5, 0, -5]], rtol=0.15, atol=0.15)
    assert result.tracks.sizes[0, 2] == pytest.approx(height, rel=0.15)


def test_box_truncated_at_the_bottom_is_tracked_by_its_width():
    *_, result = simulate_drive([Cuboid(lambda stamp: (0, 8.5 - 2 * stamp))], STAMPS)
    assert result.xyxy[0, 3] == IMAGE_SIZE.height
    assert result.tracks.positions[0, 2] == pytest.approx(2.5, rel=0.05)
    assert result.tracks.velocities[0, 2] == pytest.approx(-2, rel=0.1)


def test_car_whose_near_face_leaves_the_frame_keeps_its_velocity():
    *_, result = simulate_drive([Cuboid(lambda stamp: (5, 20 - 5 * stamp))], STAMPS)
    assert result.xyxy[0, 2] == IMAGE_SIZE.width
    assert result.tracks.velocities[0, 2] == pytest.approx(-5, rel=0.15)


def test_truck_that_fills_the_frame_stays_near_and_in_front():
    truck = Cuboid(lambda stamp: (0, max(8 - 2 * stamp, 1.5)), "truck", (2.4, 2.9, 7))
    for result in list(simulate_drive([truck], np.arange(150) / 10))[70:]:
        assert 0 < result.tracks.positions[0, 2] < 4


def test_covariance_grows_while_a_track_coasts():
    frames = list(simulate_drive([Cuboid(lambda stamp: (0, 20))], STAMPS[:10]))
    frames = [Detections(frame.xyxy, frame.scores, frame.class_ids, CLASS_NAMES) for frame in frames]
    results = estimate_objects(frames + [frames[0][:0]] * 4, FrameGeometry(IMAGE_SIZE, CALIBRATION))[9:]
    for name in ("covariances", "velocity_covariances"):
        assert (np.diff([getattr(result.tracks, name)[0, 2, 2] for result in results]) > 0).all()


@pytest.mark.parametrize("rotation", [90, 180, 270])
def test_rotated_camera_gives_the_same_motion(rotation):
    results = list(simulate_drive([Cuboid(lambda stamp: (1, 20 - 5 * stamp))], STAMPS, has_mount=False))
    height, width = size = rotate_size(IMAGE_SIZE, rotation)
    focal_length = CALIBRATION.k[0]
    k = [focal_length, 0, (width - 1) / 2, 0, focal_length, (height - 1) / 2, 0, 0, 1]
    geometry = FrameGeometry(
        size, Calibration(width=width, height=height, k=k), None, compute_level_down(rotation)
    )
    frames = [
        Detections(
            rotate_boxes(result.xyxy, IMAGE_SIZE, -rotation), result.scores, result.class_ids, CLASS_NAMES
        )
        for result in results
    ]
    result, expected = estimate_objects(frames, geometry)[-1], results[-1]
    assert result.time_to_collision == pytest.approx(expected.time_to_collision, rel=1e-3)
    np.testing.assert_allclose(
        result.tracks.positions @ result.tracks.axes,
        expected.tracks.positions @ expected.tracks.axes,
        rtol=1e-3,
    )


def test_class_of_unknown_size_has_a_position_only_with_a_mount():
    dog = Cuboid(lambda stamp: (0, 10), "dog", (0.5, 0.6, 0.6), overhang=0)
    *_, result_with_mount = simulate_drive([dog], STAMPS[:5])
    *_, result_without_mount = simulate_drive([dog], STAMPS[:5], has_mount=False)
    assert result_with_mount.tracks.positions[0, 2] == pytest.approx(10, rel=0.05)
    assert not result_without_mount.tracks.has_position[0]
    assert result_without_mount.tracks.velocity_covariances[0, 2, 2] == UNKNOWN_VARIANCE


def test_uncertain_pedestrian_takes_the_common_velocity_and_a_rider_does_not():
    velocities, variances = refine_velocities(
        np.array([-8.0, -8.5, 3.0, 1.0]), np.array([0.2, 0.2, 200, 0.3])
    )
    np.testing.assert_allclose(velocities[[0, 1, 3]], [-8, -8.5, 1], atol=0.2)
    assert velocities[2] < -4
    assert variances[2] < 50


@pytest.mark.parametrize("mount", [None, Mount(1.5), Mount.from_pitch(3, np.pi / 2)])
@pytest.mark.parametrize(
    "distortion", [{}, {"d": [-0.5, 0, 0.01, 0]}, {"distortion_model": "equidistant"}], ids=str
)
def test_random_boxes_give_finite_tracks_and_positive_definite_covariances(mount, distortion):
    rng, max_xyxy = np.random.default_rng(0), IMAGE_SIZE.to_opencv() * 2
    top_left, sizes = rng.uniform(-100, (1200, 650), (40, 2)), 10 ** rng.uniform(0.5, 3.2, (40, 2))
    frames = []
    for _ in range(25):
        xyxy = np.hstack([top_left, top_left + sizes]) + rng.normal(0, 0.15, (40, 4)) * np.tile(sizes, 2)
        xyxy = xyxy.clip(0, max_xyxy).astype(np.float32)
        xyxy = xyxy[(xyxy[:, 2:] > xyxy[:, :2]).all(1) & (rng.random(40) < 0.8)]
        scores = np.sort(rng.uniform(0.1, 1, len(xyxy)).astype(np.float32))[::-1]
        frames.append(Detections(xyxy, scores, rng.integers(0, 4, len(xyxy)), CLASS_NAMES))
    calibration = Calibration(
        width=1280,
        height=720,
        k=[350, 0, 640, 0, 350, 360, 0, 0, 1],
        is_rectification_guessed=True,
        **distortion,
    )
    geometry = FrameGeometry(IMAGE_SIZE, calibration, *((mount.height, mount.down) if mount else ()))
    for result in estimate_objects(frames, geometry):
        tracks = result.tracks
        assert result.time_to_collision >= 0
        assert np.isfinite([tracks.positions, tracks.velocities, tracks.sizes]).all()
        assert (np.linalg.eigvalsh([tracks.covariances, tracks.velocity_covariances]) > 0).all()
        assert (np.diff(tracks.track_ids) > 0).all()


@pytest.mark.parametrize("mount", [None, kitti.MOUNT], ids=["no mount", "mount"])
def test_kitti_depth_error_and_two_sigma_coverage_are_within_limits(shared, mount):
    errors, stds = [], []
    for sequence in kitti.read_sequences(shared / "kitti-tracks", seed=0):
        rows_by_frame = sequence.group_rows_by_frame()
        geometry = FrameGeometry(sequence.image_size, sequence.calibration, mount and mount.height)
        results = estimate_objects([sequence.get_detections(rows) for rows in rows_by_frame], geometry)
        for rows, result in zip(rows_by_frame, results, strict=True):
            rows, track_ids = rows[is_whole := ~sequence.is_truncated[rows]], result.track_ids[is_whole]
            indices = result.tracks.track_ids.searchsorted(track_ids)
            errors.extend(np.abs(result.tracks.positions[indices, 2] / sequence.depths[rows] - 1))
            stds.extend(np.sqrt(result.tracks.covariances[indices, 2, 2]) / sequence.depths[rows])
    coverage = np.mean(np.array(errors) <= 2 * np.array(stds))
    print(
        f"{mount}: median error {np.median(errors):.1%}, std {np.median(stds):.1%}, coverage {coverage:.1%}"
    )
    assert np.median(errors) <= 0.08
    assert coverage >= 0.9
    assert np.median(stds) <= (0.15 if mount else 0.22)
