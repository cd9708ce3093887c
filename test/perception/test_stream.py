import numpy as np
import pytest
from support.detectors import make_scene

from dyolo_ros.errors import BlankFrameError, FrameError
from dyolo_ros.perception.calibration import Calibration, Mount
from dyolo_ros.perception.stream import Stream

CALIBRATION = Calibration(width=320, height=192, k=(300, 0, 159.5, 0, 300, 59.5, 0, 0, 1))
CELLS = [(20 + 30 * index, 50, 20, 30, score, 0) for index, score in enumerate((0.2, 0.9, 0.05, 0.5, 0.3))]


@pytest.fixture
def constant_pipeline(make_constant_pipeline):
    with make_constant_pipeline(CELLS) as pipeline:
        yield pipeline


def make_shifted_scene(step):
    return make_scene(box=(20 + 6 * step, 60, 100 + 6 * step, 140))


@pytest.mark.parametrize("min_score", [0.001, 0.1, 0.3, 0.5, 0.95])
def test_tracking_does_not_change_boxes_or_scores(constant_pipeline, min_score):
    constant_pipeline.min_score = min_score
    stream, expected_detections = Stream(constant_pipeline), constant_pipeline(make_scene())
    for frame_index in range(3):
        detections = stream(make_scene(), frame_index / 10)
        np.testing.assert_array_equal(detections.xyxy, expected_detections.xyxy)
        np.testing.assert_array_equal(detections.scores, expected_detections.scores)
        assert detections.track_ids.tolist() == list(range(1, len(expected_detections) + 1))


def test_boxes_below_min_score_keep_their_track_ids(constant_pipeline):
    stream = Stream(constant_pipeline)
    initial_track_ids = stream(make_scene(), 0).track_ids.tolist()
    default_min_score, constant_pipeline.min_score = constant_pipeline.min_score, 0.8
    assert [len(stream(make_scene(), stamp)) for stamp in range(1, 5)] == [1] * 4
    constant_pipeline.min_score = default_min_score
    assert stream(make_scene(), 5).track_ids.tolist() == initial_track_ids == [1, 2, 3]


def test_streams_sharing_a_pipeline_have_independent_tracks(red_pipeline):
    front_stream, rear_stream = Stream(red_pipeline), Stream(red_pipeline)
    for step in range(20):
        assert front_stream(make_shifted_scene(step), 100 + step / 10).track_ids.tolist() == [1]
        assert rear_stream(make_shifted_scene(30 - step), 0).track_ids.tolist() == [1]


def test_tracking_can_be_toggled_between_frames(red_pipeline):
    stream, track_ids = Stream(red_pipeline), []
    for frame_index, stream.tracking in enumerate((True, False, True)):
        track_ids.append(stream(make_scene(), frame_index / 10).track_ids)
    assert track_ids == [[1], None, [2]]


def test_calibration_enables_positions_and_mount_reduces_their_variance(red_pipeline):
    stream = Stream(red_pipeline)
    assert stream(make_scene(), 0).positions is None
    stream.calibration = CALIBRATION
    detections_without_mount = stream(make_scene(), 0.1)
    np.testing.assert_allclose(detections_without_mount.positions, [[-0.36, 0.72, 5.37]], rtol=0.03)
    assert list(detections_without_mount.seconds)[-3:] == ["nms", "tracking", "ranging"]
    stream.mount = Mount(1.55)
    assert stream(make_scene(), 0.2).covariances[0, 2, 2] < detections_without_mount.covariances[0, 2, 2]


def test_frame_without_objects_gives_empty_arrays(red_pipeline):
    stream = Stream(red_pipeline, calibration=CALIBRATION, mount=Mount(1.5))
    detections = stream(make_scene(box=(0, 0, 0, 0)), 0)
    assert detections.track_ids.shape == (0,)
    assert detections.positions.shape == (0, 3)
    assert detections.covariances.shape == (0, 3, 3)


@pytest.mark.parametrize(
    ("frame", "error_type"), [(np.zeros((96, 160), np.uint8), BlankFrameError), (None, FrameError)]
)
def test_blank_or_invalid_frame_raises_and_preserves_tracks(red_pipeline, frame, error_type):
    stream = Stream(red_pipeline)
    stream(make_shifted_scene(0), 0)
    with pytest.raises(error_type):
        stream(frame, 0.1)
    assert stream(make_shifted_scene(1), 0.2).track_ids.tolist() == [1]
