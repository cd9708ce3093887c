"""Fusion of views, cleaning with tracks, and frame selection, on boxes with known results."""

import numpy as np
import pytest

from dyolo_ros.labelling.selection import Candidate, compute_thumbnail, select_candidates
from dyolo_ros.labelling.teacher import fuse_detections
from dyolo_ros.labelling.temporal_cleaning import clean_detections
from dyolo_ros.perception.detections import Detections

CLASS_NAMES = ("car", "truck", "person")
MIN_SCORE = 0.4


def make_detections(*boxes):
    """Return square boxes of 40 pixels, each given as (left, score, class name)."""
    return Detections(
        np.array([[left, 0, left + 40, 40] for left, _, _ in boxes], np.float32).reshape(-1, 4),
        np.array([score for _, score, _ in boxes], np.float32),
        np.array([CLASS_NAMES.index(name) for _, _, name in boxes], np.int64),
        CLASS_NAMES,
    )


def list_boxes(detections):
    scores = detections.scores.astype(float).round(3).tolist()
    return list(zip(detections.xyxy[:, 0].round(1).tolist(), scores, detections.names, strict=True))


def make_candidate(seed, difficulty=0, visibility=1, seconds=None):
    thumbnail = compute_thumbnail(np.random.default_rng(seed).integers(256, size=(18, 32, 3), dtype=np.uint8))
    return Candidate(
        f"{seed}", "bag", "front", seed if seconds is None else seconds, visibility, difficulty, thumbnail
    )


def test_fusion_averages_boxes_and_counts_a_missing_view_as_zero():
    views = [make_detections((0, 0.9, "car"), (0, 0.8, "person")), make_detections((4, 0.3, "truck"))]
    assert list_boxes(fuse_detections(views)) == [(1, 0.6, "car"), (0, 0.4, "person")]
    assert len(fuse_detections([make_detections()] * 2)) == 0


def test_track_promotes_weak_box_and_corrects_its_class():
    previous_frames, next_frames = (
        [make_detections((left * sign, 0.8, "car")) for left in (18, 48)] for sign in (-1, 1)
    )
    cleaned_detections = clean_detections(
        make_detections((0, 0.2, "truck")), previous_frames, next_frames, MIN_SCORE
    )
    assert list_boxes(cleaned_detections) == [(0, 0.5, "car")]


def test_box_in_a_single_frame_becomes_an_ignore_region_or_is_dropped():
    context = [make_detections()] * 2
    detections = make_detections((0, 0.6, "car"), (100, 0.3, "car"))
    assert list_boxes(clean_detections(detections, context, context, MIN_SCORE)) == [(0, 0.3, "car")]


def test_missed_object_gets_an_interpolated_ignore_region():
    previous_frames, next_frames = ([make_detections((left, 0.9, "person"))] for left in (0, 10))
    assert list_boxes(clean_detections(make_detections(), previous_frames, next_frames, MIN_SCORE)) == [
        (5, 0.2, "person")
    ]


@pytest.mark.parametrize("fields", [{"difficulty": 3}, {"visibility": 0.1}])
def test_difficult_frame_and_rare_visibility_are_selected(fields):
    candidates = [*map(make_candidate, range(20)), make_candidate(20, **fields)]
    assert candidates[-1] in select_candidates(candidates, 2)


def test_near_duplicates_and_adjacent_frames_are_not_selected():
    candidates = [
        make_candidate(0),
        make_candidate(0, seconds=9),
        make_candidate(1, seconds=0.1),
        make_candidate(2),
    ]
    assert select_candidates(candidates, 4) == [candidates[0], candidates[3]]
