"""Tests of batched graphs on the CPU, and of their engines on a simulated GPU."""

import numpy as np
import pytest
from support.detectors import (
    make_scene,
    write_batchable_detector,
    write_constant_detector,
    write_red_detector,
)
from support.onnx_graphs import make_tiny_detector, parse_model

from dyolo_ros import Pipeline
from dyolo_ros.backends.openvino import OpenVinoRunner
from dyolo_ros.backends.selection import open_batch_runners, open_runner
from dyolo_ros.backends.tensorrt.batching import get_batch_sizes, set_batch_size
from dyolo_ros.backends.tensorrt.output_comparison import generate_test_inputs
from dyolo_ros.errors import BackendError
from dyolo_ros.model_files.loader import load_model
from dyolo_ros.perception.stream import Stream

BOXES = [(20 + 30 * index, 10 * index, 60 + 40 * index, 100) for index in range(5)]


@pytest.fixture
def pipeline(simulated_tensorrt, tmp_path, monkeypatch):
    """Yield a pipeline for four cameras, without the dehazer, whose simulated build takes seconds."""
    monkeypatch.setattr(Pipeline, "_open_dehazer", lambda _: None)
    with Pipeline(write_batchable_detector(tmp_path / "red.onnx"), backend="tensorrt", cameras=4) as pipeline:
        yield pipeline


def detect_scenes(pipeline, boxes):
    tasks = [pipeline.prepare(make_scene(box=box)) for box in boxes]
    pipeline.detect(tasks)
    return tasks


def open_runners_for_cameras(graph, camera_count):
    return open_batch_runners(graph, open_runner(graph, "tensorrt"), camera_count, None)


@pytest.mark.parametrize(
    ("camera_count", "expected_sizes"),
    [(1, []), (2, [2]), (3, [2, 3]), (4, [2, 4]), (6, [2, 4, 6]), (40, [2, 4, 8])],
)
def test_batch_sizes_are_powers_of_two_clamped_to_the_camera_count(camera_count, expected_sizes):
    assert get_batch_sizes(camera_count) == expected_sizes


def test_batched_output_equals_single_frame_output(shipped_graph):
    single_frame_runner = OpenVinoRunner(shipped_graph, fp32=True)
    frames = generate_test_inputs(single_frame_runner.input)
    batch_output = OpenVinoRunner(set_batch_size(shipped_graph, 2), fp32=True)(np.concatenate(frames))
    np.testing.assert_allclose(
        batch_output, [single_frame_runner(frame)[0].copy() for frame in frames], rtol=1e-3, atol=1e-7
    )


def test_frames_use_the_fewest_and_smallest_batches_without_new_builds(pipeline, simulated_tensorrt):
    batch_sizes_run, initial_plan_count = [], len(simulated_tensorrt.built_plans)
    simulated_tensorrt.corrupt_output = lambda output, _: batch_sizes_run.append(len(output)) or output
    for frame_count, expected_sizes in {5: [4, 1], 3: [4], 2: [2], 1: [1], 0: []}.items():
        batch_sizes_run.clear()
        boxes = BOXES[len(BOXES) - frame_count :]
        for task, box in zip(detect_scenes(pipeline, boxes), boxes, strict=True):
            np.testing.assert_allclose(task.result().xyxy, [box], atol=1)
        assert batch_sizes_run == expected_sizes
    assert len(simulated_tensorrt.built_plans) == initial_plan_count


def test_non_finite_output_fails_only_its_own_frame(pipeline, simulated_tensorrt):
    simulated_tensorrt.corrupt_output = lambda output, _: (
        output * np.array([1, np.nan, 1, np.nan]).reshape(4, 1, 1)
    )
    first_task, second_task, third_task = detect_scenes(pipeline, BOXES[:3])
    assert len(first_task.result()) == len(third_task.result()) == 1
    with pytest.raises(BackendError, match="not finite"):
        second_task.result()


def test_failed_batch_raises_for_every_frame_instead_of_returning_stale_output(pipeline, simulated_tensorrt):
    detect_scenes(pipeline, BOXES[:2])
    simulated_tensorrt.cuda.failing_functions = {"cudaGraphLaunch"}
    for task in detect_scenes(pipeline, BOXES[:2]):
        with pytest.raises(BackendError, match="cudaGraphLaunch"):
            task.result()


def test_finishing_a_frame_without_inference_raises_an_error(pipeline):
    stream = Stream(pipeline)
    with pytest.raises(BackendError, match="never run"):
        stream.finish(stream.prepare(make_scene(), 0))


def test_close_releases_every_engine(pipeline, simulated_tensorrt):
    pipeline.close()
    assert (
        simulated_tensorrt.cuda.calls.count("cudaStreamDestroy") == len(simulated_tensorrt.built_plans) == 3
    )


def test_cached_batch_engines_are_not_rebuilt(simulated_tensorrt):
    for _ in range(2):
        assert list(open_runners_for_cameras(make_tiny_detector(), 2)) == [2]
    assert len(simulated_tensorrt.built_plans) == 2


@pytest.mark.parametrize(
    "body",
    [
        pytest.param("mean = ReduceMean(x) y = Add(x, mean)", id="reduces over the batch"),
        pytest.param("y = Softmax<axis = 0>(x)", id="normalises over the batch"),
        pytest.param(
            "rows = Reshape(x, flat_shape) y = Reshape(rows, output_shape)",
            id="drops the batch axis internally",
        ),
    ],
)
def test_unbatchable_graph_gets_no_batch_engine(simulated_tensorrt, caplog, body):
    graph = parse_model(
        f"g (float[1, 32, 48] x) => (float[1, 32, 48] y) {{ {body} }}",
        flat_shape=np.array([32, 48]),
        output_shape=np.array([1, 32, 48]),
    )
    assert open_runners_for_cameras(graph.SerializeToString(), 4) == {}
    assert len(simulated_tensorrt.built_plans) == 1
    assert "the maximum batch size is 1" in caplog.text


def test_unbatchable_model_runs_with_batch_size_1(pipeline, tmp_path):
    model = write_constant_detector(tmp_path / "constant.onnx", [(40, 50, 20, 30, 0.9, 0)])
    with Pipeline(model, backend="tensorrt", cameras=2) as unbatched_pipeline:
        assert unbatched_pipeline.batch_size == 1
        assert [len(task.result()) for task in detect_scenes(unbatched_pipeline, BOXES[:2])] == [1, 1]


@pytest.mark.parametrize("frame_order", [[0, 1, 3, 2], [0, 1, 2, 2]])
def test_engine_that_reorders_or_duplicates_frames_is_rejected(
    simulated_tensorrt, caplog, tmp_path, frame_order
):
    simulated_tensorrt.corrupt_output = lambda output, _: output[frame_order] if len(output) == 4 else output
    assert list(
        open_runners_for_cameras(load_model(write_batchable_detector(tmp_path / "red.onnx")).graph, 4)
    ) == [2]
    assert "the maximum batch size is 2: the engine does not match" in caplog.text


def test_model_with_indistinguishable_outputs_is_not_batched(simulated_tensorrt, caplog, tmp_path):
    assert open_runners_for_cameras(load_model(write_red_detector(tmp_path / "red.onnx")).graph, 2) == {}
    assert "is not distinguishable from the other frames" in caplog.text


def test_swapped_outputs_within_the_rounding_tolerance_are_detected(simulated_tensorrt, caplog):
    graph = parse_model(
        "g (float[1, 3, 8, 8] x) => (float[1, 3, 8, 8] y) { y = Add(x, offset) }",
        offset=np.array(99, np.float32),
    )
    simulated_tensorrt.corrupt_output = lambda output, _: output[::-1]
    assert open_runners_for_cameras(graph.SerializeToString(), 2) == {}
    assert "nearest to another frame's reference" in caplog.text
