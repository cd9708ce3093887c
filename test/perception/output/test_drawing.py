import itertools
from dataclasses import replace

import cv2
import numpy as np
import pytest
from support.tracks import make_tracked_detections

from dyolo_ros.perception.output.drawing import draw_detections

IMAGE = np.zeros((360, 640, 3), np.uint8)


@pytest.fixture
def drawn_labels(monkeypatch):
    """Provide the list of the drawn texts, each with its left, top, right and bottom."""
    labels, put_text = [], cv2.putText

    def record_text(image, text, origin, font, font_scale, colour, thickness, line_type):
        (width, height), _ = cv2.getTextSize(text, font, font_scale, thickness)
        labels.append((text, origin[0], origin[1] - height, origin[0] + width, origin[1]))
        put_text(image, text, origin, font, font_scale, colour, thickness, line_type)

    monkeypatch.setattr(cv2, "putText", record_text)
    return labels


@pytest.mark.parametrize(
    ("removed_fields", "expected_text"),
    [((), "car #7: 12 m, -2.5 m/s"), (("tracks",), "car #7: 12 m"), (("tracks", "positions"), "car #7 0.75")],
)
def test_label_shows_the_available_fields(drawn_labels, removed_fields, expected_text):
    detections = make_tracked_detections([0, 0, 12.2], (0, 0, -2.5), xyxy=(100, 100, 300, 250))
    draw_detections(IMAGE, replace(detections, **dict.fromkeys(removed_fields)))
    assert [label[0] for label in drawn_labels] == [expected_text]


def test_coasting_track_has_a_thinner_box_than_a_detection():
    detections = make_tracked_detections([0, 0, 12], xyxy=(100, 100, 300, 250))
    detected_row, coasting_row = (
        draw_detections(IMAGE, result)[200] for result in (detections, detections[:0])
    )
    assert 0 < np.count_nonzero(coasting_row) < np.count_nonzero(detected_row)


@pytest.mark.parametrize("seed", range(5))
def test_labels_in_dense_traffic_are_disjoint_and_favour_the_nearest_object(drawn_labels, seed):
    rng = np.random.default_rng(seed)
    distances = rng.permutation(50) + 10.0
    centres, half_sizes = rng.uniform((0, 160), (640, 200), (50, 2)), 500 / distances[:, None]
    xyxy = np.hstack([centres - half_sizes, centres + half_sizes]).clip(0, 640)
    draw_detections(IMAGE, make_tracked_detections(np.outer(distances, (0, 0, 1)), xyxy=xyxy))
    assert len(drawn_labels) > 10
    assert "10 m, +0.0 m/s" in drawn_labels[0][0]
    assert all(left >= 0 and right <= 640 for _, left, _, right, _ in drawn_labels)
    for (_, *first), (_, *second) in itertools.combinations(drawn_labels, 2):
        assert (np.maximum(first[:2], second[:2]) >= np.minimum(first[2:], second[2:])).any()
