import numpy as np
import pytest
from support.synthetic_boxes import make_detections

from dyolo_ros.imaging.image import ImageSize
from dyolo_ros.perception.tracking.tracker import Tracker

pytestmark = pytest.mark.filterwarnings("error")

CLASS_NAMES = ("bus", "car", "person")
BOX = np.array([600, 300, 680, 380])


def track_frames(frames, min_score=0.25, frame_rate=10):
    """Return the `Tracks` after each of `frames`, which are lists of (name, xyxy, score)."""
    tracker, thresholds = Tracker(CLASS_NAMES), np.full(len(CLASS_NAMES), min_score, np.float32)
    return [
        tracker(make_detections(*boxes), thresholds, ImageSize(720, 1280), index / frame_rate).tracks
        for index, boxes in enumerate(frames)
    ]


def count_tracks(frames, **options):
    return [len(tracks) for tracks in track_frames(frames, **options)]


def test_confident_detection_is_a_track_in_its_first_frame():
    (tracks,) = track_frames([[("car", BOX, 0.7)]])
    assert (tracks.track_ids.tolist(), tracks.names, tracks.xyxy.tolist()) == ([1], ["car"], [BOX.tolist()])
    assert 0.5 < tracks.scores[0] < 1
    assert tracks.positions is None


@pytest.mark.parametrize("score", [0.15, 0.3, 0.55])
@pytest.mark.parametrize("frame_rate", [2, 10, 30])
def test_single_low_score_detection_is_never_a_track(score, frame_rate):
    assert count_tracks([[], [("person", BOX, score)], [], []], frame_rate=frame_rate) == [0] * 4


@pytest.mark.parametrize("frame_rate", [10, 30])
def test_detections_below_the_threshold_accumulate_to_a_track_within_a_second(frame_rate):
    counts = count_tracks([[("bus", BOX, 0.2)]] * frame_rate, frame_rate=frame_rate)
    assert (counts[0], counts[-1]) == (0, 1)


def test_score_far_below_the_threshold_is_never_a_track():
    assert not any(count_tracks([[("bus", BOX, 0.12)]] * 50))
    assert not any(count_tracks([[("bus", BOX, 0.3)]] * 50, min_score=0.8))


def test_large_low_score_box_needs_more_frames_than_a_small_one():
    small_counts = count_tracks([[("person", BOX, 0.3)]] * 12)
    large_counts = count_tracks([[("person", (0, 0, 300, 600), 0.3)]] * 12)
    assert small_counts.index(1) + 3 < large_counts.index(1)


def test_weak_box_inside_another_box_is_no_track():
    assert count_tracks([[("car", BOX, 0.9), ("bus", (600, 340, 640, 380), 0.2)]] * 20) == [1] * 20


def test_track_coasts_at_its_velocity_and_then_ends():
    frames = [[("car", BOX + np.array([10, 0, 10, 0]) * index, 0.9)] for index in range(10)]
    results = track_frames(frames + [[]] * 7)
    assert [len(tracks) for tracks in results[10:]] == [1, 1, 1, 1, 0, 0, 0]
    np.testing.assert_allclose(results[12].xyxy, [BOX + np.array([120, 0, 120, 0])], atol=3)
    assert results[12].seconds_since_detection == pytest.approx([0.3])
    assert results[12].scores < results[9].scores


def test_coasting_track_is_not_reported_on_top_of_another():
    moving_boxes = [BOX + np.array([20, 0, 20, 0]) * offset for offset in range(-10, 0)]
    frames = [[("car", BOX, 0.9), ("car", box, 0.8)] for box in moving_boxes[:-1]]
    assert count_tracks([*frames, [("car", BOX, 0.9)], [("car", BOX, 0.9)]])[-1] == 1


def test_class_is_voted_and_follows_a_lasting_change():
    names = ["car", "car", "bus", "car", "bus", "bus", "car", "bus"] + ["bus"] * 10
    results = track_frames([[(name, BOX, 0.8)] for name in names])
    assert [tracks.names for tracks in results[:8]] == [["car"]] * 8
    assert (results[-1].names, results[-1].track_ids.tolist()) == (["bus"], [1])
