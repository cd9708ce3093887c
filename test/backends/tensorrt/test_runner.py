"""Tests of the teardown of a TensorRT runner, on a simulated GPU."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.onnx_graphs import evaluate_graph, make_tiny_detector

from dyolo_ros.backends.selection import open_runner
from dyolo_ros.errors import BackendError

GRAPH = make_tiny_detector()
FRAMES = np.random.default_rng(0).integers(0, 256, (3, 1, 32, 48, 3), np.uint8)


@pytest.mark.parametrize("close_method", ["closed twice", "garbage collected"])
def test_teardown_releases_resources_in_dependency_order(simulated_tensorrt, close_method):
    runner = open_runner(GRAPH, "tensorrt")
    simulated_tensorrt.cuda.calls.clear()
    if close_method == "garbage collected":
        del runner
    else:
        runner.close()
        runner.close()
        with pytest.raises(BackendError, match="closed"):
            runner(FRAMES[0])
    assert list(dict.fromkeys(simulated_tensorrt.cuda.calls)) == [
        *("cudaStreamSynchronize", "cudaGraphExecDestroy"),
        *("delete_Context", "delete_Engine", "delete_Runtime"),
        *("cudaFree", "cudaStreamDestroy", "cudaFreeHost"),
    ]
    assert not simulated_tensorrt.cuda.live_resources


def test_close_waits_for_running_inference_whose_output_remains_valid(simulated_tensorrt):
    runner = open_runner(GRAPH, "tensorrt")
    inference_started, resume_inference = threading.Event(), threading.Event()

    def block_inference(output, _is_fp16):
        inference_started.set()
        resume_inference.wait(60)
        return output

    simulated_tensorrt.corrupt_output = block_inference
    with ThreadPoolExecutor() as pool:
        inference_future = pool.submit(runner, FRAMES[0])
        assert inference_started.wait(60)
        close_future = pool.submit(runner.close)
        threading.Timer(0.2, resume_inference.set).start()
        close_future.result()
        assert resume_inference.is_set()
    assert inference_future.result().ctypes.data in simulated_tensorrt.cuda.live_resources
    np.testing.assert_allclose(inference_future.result(), evaluate_graph(GRAPH, FRAMES[0]), rtol=0.01)


def test_close_returns_and_frees_nothing_while_a_call_hangs(simulated_tensorrt, monkeypatch, caplog):
    runner = open_runner(GRAPH, "tensorrt")
    monkeypatch.setattr("dyolo_ros.backends.tensorrt.runner.CLOSE_TIMEOUT_SECONDS", 0.01)
    inference_started, resume_inference = threading.Event(), threading.Event()

    def block_inference(output, _is_fp16):
        inference_started.set()
        assert resume_inference.wait(30)
        return output

    simulated_tensorrt.corrupt_output = block_inference
    resource_count = len(simulated_tensorrt.cuda.live_resources)
    with ThreadPoolExecutor() as pool:
        inference_future = pool.submit(runner, FRAMES[0])
        assert inference_started.wait(60)
        runner.close()
        resume_inference.set()
        inference_future.result()
    assert len(simulated_tensorrt.cuda.live_resources) == resource_count
    assert "a TensorRT call did not return" in caplog.text
    with pytest.raises(BackendError, match="closed"):
        runner(FRAMES[0])
