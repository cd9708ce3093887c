"""Tests of engine building, caching and inference, on a simulated GPU."""

import gc
import logging
import sys

import numpy as np
import pytest
from support.onnx_graphs import evaluate_graph, make_tiny_detector, parse_model

from dyolo_ros.backends.selection import open_runner
from dyolo_ros.errors import BackendError

GRAPH = make_tiny_detector()
FRAMES = np.random.default_rng(0).integers(0, 256, (3, 1, 32, 48, 3), np.uint8)


def open_tensorrt_runner(graph=GRAPH):
    return open_runner(graph, "tensorrt")


def assert_outputs_match_reference(runner):
    for frame in FRAMES:
        np.testing.assert_allclose(runner(frame), evaluate_graph(GRAPH, frame), rtol=0.01)


def test_inference_replays_one_cuda_graph_in_fp16_without_allocating(simulated_tensorrt, caplog):
    caplog.set_level(logging.INFO, "dyolo_ros")
    runner = open_tensorrt_runner()
    simulated_tensorrt.cuda.calls.clear()
    assert_outputs_match_reference(runner)
    assert simulated_tensorrt.cuda.calls == [
        "cudaSetDevice",
        "cudaGraphLaunch",
        "cudaStreamSynchronize",
    ] * len(FRAMES)
    assert "Running TensorRT in FP16 on Simulated GPU" in caplog.text


def test_cached_engine_is_not_rebuilt(simulated_tensorrt):
    open_tensorrt_runner().close()
    assert_outputs_match_reference(open_tensorrt_runner())
    assert len(simulated_tensorrt.built_plans) == 1


@pytest.mark.parametrize("changed_property", ["version", "gpu", "capability", "weights"])
def test_stale_engine_is_rebuilt(simulated_tensorrt, set_tensorrt_version, caplog, changed_property):
    open_tensorrt_runner().close()
    caplog.clear()
    if changed_property == "version":
        set_tensorrt_version("11.0.1")
    elif changed_property == "gpu":
        simulated_tensorrt.cuda.device_name = b"Another GPU"
    elif changed_property == "capability":
        simulated_tensorrt.cuda.capability = (8, 9)
    open_tensorrt_runner(make_tiny_detector(seed=int(changed_property == "weights")))
    assert len(simulated_tensorrt.built_plans) == 2
    assert "Building an FP16 engine" in caplog.text


@pytest.mark.parametrize("failure_mode", ["truncated", "rejected"])
def test_unusable_cached_engine_is_rebuilt(simulated_tensorrt, cache_directory, caplog, failure_mode):
    open_tensorrt_runner().close()
    [path] = (cache_directory / "tensorrt").iterdir()
    if failure_mode == "truncated":
        path.write_bytes(path.read_bytes()[:-1])
    else:
        simulated_tensorrt.load_failure_count = 1
    assert_outputs_match_reference(open_tensorrt_runner())
    open_tensorrt_runner()
    assert len(simulated_tensorrt.built_plans) == 2
    assert "will be rebuilt" in caplog.text


def test_invalid_fp16_engine_falls_back_to_fp32_and_is_not_rebuilt(simulated_tensorrt, caplog):
    simulated_tensorrt.corrupt_output = lambda output, is_fp16: output * 0 if is_fp16 else output
    for _ in range(2):
        runner = open_tensorrt_runner()
        assert runner.precision == "fp32"
        assert_outputs_match_reference(runner)
    assert len(simulated_tensorrt.built_plans) == 2
    assert "Cannot build an FP16 engine: the engine does not match the CPU reference" in caplog.text
    assert "To retry FP16, delete" in caplog.text


def test_fp16_overflow_falls_back_to_fp32(simulated_tensorrt):
    model = parse_model(
        "g (float[1, 1, 4, 4] x) => (float[1, 1, 4, 4] y) { hidden = Conv(x, w) y = Conv(hidden, w) }",
        w=np.full((1, 1, 1, 1), 1000, np.float32),
    )
    assert open_tensorrt_runner(model.SerializeToString()).precision == "fp32"


def test_engine_that_fails_validation_is_neither_used_nor_cached(simulated_tensorrt, cache_directory):
    simulated_tensorrt.corrupt_output = lambda output, _: output + 5
    with pytest.raises(BackendError, match=r"does not match the CPU.*--backend openvino"):
        open_tensorrt_runner()
    gc.collect()
    assert not (cache_directory / "tensorrt").exists()
    assert not simulated_tensorrt.cuda.live_resources


@pytest.mark.parametrize(
    "failure_mode", ["fails", "records nothing", "cudaStreamBeginCapture", "cudaGraphInstantiate"]
)
def test_failed_or_incorrect_cuda_graph_falls_back_to_direct_execution(
    simulated_tensorrt, caplog, failure_mode
):
    if failure_mode.startswith("cuda"):
        simulated_tensorrt.cuda.failing_functions = {failure_mode}
    else:
        simulated_tensorrt.capture_behaviour = failure_mode
    runner = open_tensorrt_runner()
    assert_outputs_match_reference(runner)
    assert runner.precision == "fp16"
    assert "Running without a CUDA graph" in caplog.text
    runner.close()
    assert not simulated_tensorrt.cuda.live_resources


@pytest.mark.parametrize("function_name", ["cudaGraphLaunch", "cudaStreamSynchronize"])
def test_gpu_failure_raises_instead_of_returning_stale_output(simulated_tensorrt, function_name):
    runner = open_tensorrt_runner()
    simulated_tensorrt.cuda.failing_functions = {function_name}
    with pytest.raises(BackendError, match=function_name):
        runner(FRAMES[0])


def test_tensor_that_would_broadcast_is_rejected(simulated_tensorrt):
    with pytest.raises(BackendError, match=r"expected uint8 \(1, 32, 48, 3\)"):
        open_tensorrt_runner()(FRAMES[0][:, :1])


def test_allocation_failure_raises_without_leaking_resources(simulated_tensorrt):
    simulated_tensorrt.cuda.failing_functions = {"cudaMallocHost"}
    with pytest.raises(BackendError, match=r"cudaMallocHost.*--backend openvino"):
        open_tensorrt_runner()
    assert not simulated_tensorrt.cuda.live_resources


def test_tensorrt_older_than_8_6_is_rejected(set_tensorrt_version):
    set_tensorrt_version("8.5.2.2")
    with pytest.raises(BackendError, match=r"install 8\.6 or later"):
        open_tensorrt_runner()


def test_missing_tensorrt_error_suggests_installation_or_openvino(simulated_tensorrt, monkeypatch):
    for module_name in ("tensorrt", "tensorrt_rtx", "tensorrt_rtx_bindings"):
        monkeypatch.setitem(sys.modules, module_name, None)
    with pytest.raises(BackendError, match=r"pip install tensorrt-cu12.*--backend openvino"):
        open_tensorrt_runner()
