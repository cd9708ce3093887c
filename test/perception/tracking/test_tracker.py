import math

import numpy as np
import pytest
from support import kitti

from dyolo_ros.imaging.image import ImageSize
from dyolo_ros.perception.detections import Detections
from dyolo_ros.perception.tracking.tracker import MAX_TRACK_AGE_SECONDS, MAX_TRACKS, Tracker

pytestmark = pytest.mark.filterwarnings("error")

CLASS_NAMES = ("person", "bicycle", "Car", "truck")
PERSON, BICYCLE, CAR, TRUCK = range(4)
IMAGE_SIZE = ImageSize(720, 1280)
THRESHOLDS = np.full(len(CLASS_NAMES), 0.25, np.float32)
BYTETRACK_IDF1 = 0.8814  # of `trackers` 2.6.1 on the same boxes; docs/perception.md has its settings


def make_box(x, class_id=CAR, y=300, width=60, height=40):
    return x, y, x + width, y + height, class_id


@pytest.fixture
def tracker():
    return Tracker(CLASS_NAMES)


@pytest.fixture
def track_frame(tracker):
    """Return a function that updates `tracker` with one frame, and returns the track ids of its `boxes`."""

    def update_tracker(stamp, boxes, low_score_boxes=(), image_size=IMAGE_SIZE):
        rows = np.array([*boxes, *low_score_boxes], np.float32).reshape(-1, 5)
        scores = np.float32([1] * len(boxes) + [0.1] * len(low_score_boxes))
        detections = Detections(rows[:, :4], scores, rows[:, 4].astype(np.int64), CLASS_NAMES)
        return tracker(detections, THRESHOLDS, image_size, stamp).box_track_ids[: len(boxes)].tolist()

    return update_tracker


def test_new_box_gets_a_track_id_in_its_first_frame(track_frame):
    assert track_frame(0, []) == []
    assert track_frame(0.1, [make_box(100), make_box(500)]) == [1, 2]
    assert track_frame(0.2, [make_box(900), make_box(505), make_box(95)]) == [3, 2, 1]


def test_crossing_objects_keep_their_ids(track_frame):
    for index in range(40):
        assert track_frame(index / 10, [make_box(200 + 20 * index), make_box(990 - 20 * index)]) == [1, 2]


def test_object_moving_more_than_its_width_per_frame_keeps_its_id(track_frame):
    for index in range(20):
        assert track_frame(index / 10, [make_box(100 + 30 * index, PERSON, width=20, height=50)]) == [1]


def test_small_objects_keep_their_ids_under_pitch_oscillation(track_frame):
    for index in range(90):
        y = 300 + 8 * math.sin(2 * math.pi * 1.5 * index / 30)  # 0.5 degrees of pitch at 1.5 Hz
        assert track_frame(index / 30, [make_box(x, y=y, width=20, height=16) for x in (600, 630)]) == [1, 2]


def test_prediction_uses_timestamps_instead_of_frame_count(track_frame):
    for stamp in (0, 0.03, 0.06, 0.1, 0.13, 0.16, 0.2):
        track_frame(stamp, [make_box(100 + 300 * stamp)])
    assert track_frame(0.7, [make_box(170), make_box(310)]) == [2, 1]


@pytest.mark.parametrize(("occlusion_seconds", "expected_id"), [(1.0, 1), (MAX_TRACK_AGE_SECONDS + 0.1, 2)])
def test_occluded_track_is_kept_until_max_track_age(track_frame, occlusion_seconds, expected_id):
    for index in range(10):
        track_frame(index / 10, [make_box(100 + 5 * index)])
    for index in range(1, round(occlusion_seconds * 10)):
        track_frame(0.9 + index / 10, [])
    assert track_frame(0.9 + occlusion_seconds, [make_box(145 + 50 * occlusion_seconds)]) == [expected_id]


def test_id_of_a_track_that_left_the_frame_is_not_reused(track_frame):
    for index in range(9):
        track_frame(index / 10, [make_box(160 - 20 * index)])
    for index in range(9, 13):
        track_frame(index / 10, [])
    assert track_frame(1.3, [make_box(0)]) == [2]


def test_boxes_with_the_minimum_score_extend_tracks_but_get_no_id(track_frame):
    track_frame(0, [make_box(100)])
    for index in range(1, 40):
        assert track_frame(index / 10, [], low_score_boxes=[make_box(100 + 3 * index), make_box(800)]) == []
    assert track_frame(4, [make_box(220), make_box(800)]) == [1, 2]


def test_car_misclassified_as_truck_keeps_its_id(track_frame):
    track_frame(0, [make_box(100, CAR)])
    assert track_frame(0.1, [make_box(104, TRUCK)], low_score_boxes=[make_box(100, CAR)]) == [1]


def test_bicycle_is_not_associated_with_an_overlapping_person_track(track_frame):
    track_frame(0, [make_box(100, PERSON)])
    assert track_frame(0.1, [make_box(100, BICYCLE)]) == [2]
    assert track_frame(0.2, [make_box(100, BICYCLE), make_box(100, PERSON)]) == [2, 1]


@pytest.mark.parametrize("stamp", [5.0, 1e9, math.inf])
def test_timestamp_discontinuity_resets_tracks_without_reusing_ids(track_frame, stamp):
    track_frame(10, [make_box(100)])
    assert track_frame(stamp, [make_box(100)]) == [2]


@pytest.mark.parametrize(
    "stamps", [[0] * 60, [1.8e9 + index // 3 / 10 for index in range(60)], [math.nan] * 60]
)
def test_tracks_are_associated_and_expire_with_repeated_or_nan_timestamps(track_frame, stamps):
    for index, stamp in enumerate(stamps[:20]):
        assert track_frame(stamp, [make_box(100 + 8 * index)]) == [1]
    for stamp in stamps[20:]:
        track_frame(stamp, [make_box(900)])
    assert track_frame(stamps[-1], [make_box(252)]) == [3]


def test_resolution_change_preserves_track_ids(track_frame):
    track_frame(0, [make_box(600)])
    scaled_box = make_box(300, y=150, width=30, height=20)
    assert track_frame(0.1, [scaled_box], image_size=ImageSize(360, 640)) == [1]


def test_500_random_boxes_per_frame_get_distinct_ids_with_bounded_track_count(tracker, track_frame):
    rng = np.random.default_rng(0)
    for index in range(12):
        top_left = rng.uniform(0, 700, (500, 2))
        bottom_right = top_left + 10 ** rng.uniform(-6, 2.5, (500, 2))
        boxes = np.column_stack([top_left, bottom_right, rng.integers(0, 4, 500)])
        assert len(set(track_frame(index / 30, boxes)) - {0}) == 500
        assert len(tracker._table) <= MAX_TRACKS + 500


def test_kitti_idf1_is_at_least_the_bytetrack_baseline(shared):
    idf1_scores = []
    for seed in range(10, 30):
        sequences = kitti.read_sequences(shared / "kitti-tracks", seed)
        track_ids_by_sequence = [np.full(len(sequence.object_ids), -1) for sequence in sequences]
        for sequence, track_ids in zip(sequences, track_ids_by_sequence, strict=True):
            tracker = Tracker(kitti.CLASS_NAMES)
            for frame_index, row_indices in enumerate(sequence.group_rows_by_frame()):
                detections = sequence.get_detections(row_indices)
                stamp = frame_index * kitti.FRAME_PERIOD_SECONDS
                update = tracker(detections, THRESHOLDS, sequence.image_size, stamp)
                track_ids[row_indices] = update.box_track_ids
        idf1_scores.append(kitti.compute_idf1(sequences, track_ids_by_sequence))
    print(f"IDF1 {np.mean(idf1_scores):.3f}, from {min(idf1_scores):.3f} to {max(idf1_scores):.3f}")
    assert np.mean(idf1_scores) >= BYTETRACK_IDF1
