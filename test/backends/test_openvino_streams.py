import numpy as np
import pytest
from support.detectors import make_scene, write_red_detector

from dyolo_ros import Pipeline
from dyolo_ros.errors import BackendError


@pytest.fixture
def open_pipeline(tmp_path, monkeypatch):
    def open_with_cpu_count(cpu_count, camera_count):
        monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(cpu_count)))
        return Pipeline(write_red_detector(tmp_path / "red.onnx"), backend="openvino", cameras=camera_count)

    return open_with_cpu_count


@pytest.mark.parametrize(
    ("cpu_count", "camera_count", "expected_batch_size"), [(7, 4, 1), (64, 1, 1), (12, 4, 3), (64, 2, 2)]
)
def test_stream_count_follows_cpus_and_cameras(open_pipeline, cpu_count, camera_count, expected_batch_size):
    assert open_pipeline(cpu_count, camera_count).batch_size == expected_batch_size


@pytest.mark.parametrize("frame_count", [2, 3, 4])
def test_streams_return_the_boxes_of_single_frames_until_closed(open_pipeline, frame_count):
    frames = [make_scene(box=(40 * index, 20, 40 * index + 60, 100)) for index in range(frame_count)]
    with open_pipeline(12, 3) as pipeline:
        tasks = [pipeline.prepare(frame) for frame in frames]
        pipeline.detect(tasks)
        for task, frame in zip(tasks, frames, strict=True):
            assert len(task.result()) == 1
            np.testing.assert_allclose(task.result().xyxy, pipeline(frame).xyxy)
    pipeline.detect(tasks)
    with pytest.raises(BackendError, match="closed"):
        tasks[0].result()
