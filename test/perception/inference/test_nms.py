import numpy as np
import pytest
from support.detectors import make_scene


@pytest.mark.parametrize(
    ("cells", "expected_names", "expected_xyxy"),
    [
        ([[50, 50, 20, 20, 0.1, 0.1]], [], []),
        ([[0, 0, 0, 0, 0.9, 0]], [], []),
        ([[500, 50, 20, 20, 0.9, 0]], [], []),
        ([[155, 5, 30, 30, 0.9, 0]], ["person"], [[280, 0, 320, 40]]),
        ([[50, 50, 20, 20, 0.6, 0], [51, 50, 20, 20, 0.9, 0]], ["person"], [[82, 80, 122, 120]]),
        (
            [[50, 50, 20, 20, 0.6, 0], [50, 50, 20, 20, 0, 0.9]],
            ["bicycle", "person"],
            [[80, 80, 120, 120]] * 2,
        ),
    ],
    ids=["low score", "zero area", "outside the frame", "truncated", "duplicate", "different classes"],
)
def test_boxes_are_thresholded_clipped_and_suppressed_per_class(
    make_constant_pipeline, cells, expected_names, expected_xyxy
):
    detections = make_constant_pipeline(cells)(make_scene())
    assert detections.names == expected_names
    np.testing.assert_allclose(detections.xyxy, np.reshape(expected_xyxy, (-1, 4)), atol=0.01)
