"""Tests that require an NVIDIA GPU. Run them with `pytest -m gpu`."""

from contextlib import closing

import numpy as np
import pytest

from dyolo_ros import Pipeline
from dyolo_ros.backends.openvino import OpenVinoRunner
from dyolo_ros.backends.selection import open_runner
from dyolo_ros.backends.tensorrt.cuda import CudaStreamExecutor
from dyolo_ros.backends.tensorrt.output_comparison import describe_output_mismatch, generate_test_inputs

pytestmark = pytest.mark.gpu


def test_executor_copies_and_replays_without_tensorrt(gpu):
    from cuda.bindings import runtime as cudart

    template = np.empty((384, 640), np.int32)
    with closing(CudaStreamExecutor(template, template)) as executor:

        def enqueue_copy():
            direction = cudart.cudaMemcpyKind.cudaMemcpyDeviceToDevice
            cudart.cudaMemcpyAsync(
                executor.device_output, executor.device_input, template.nbytes, direction, executor.stream
            )

        for value in range(1, 5):
            executor.host_input[:] = value
            executor.run_kernels(enqueue_copy)
            assert (executor.host_output == value).all()
            if value == 1:
                executor.capture_cuda_graph(enqueue_copy)
        assert executor.has_cuda_graph


def test_shipped_graph_runs_in_fp16_when_built_and_when_cached(gpu_with_runtime, shipped_graph, caplog):
    cpu_runner = OpenVinoRunner(shipped_graph, fp32=True)
    for _ in range(2):
        with closing(open_runner(shipped_graph, "tensorrt")) as runner:
            assert (runner.precision, runner.device) == ("fp16", gpu_with_runtime.name)
            for test_input in generate_test_inputs(cpu_runner.input):
                flipped_input = np.flip(test_input)
                assert describe_output_mismatch(runner(flipped_input), cpu_runner(flipped_input)) is None
    assert caplog.text.count("Building an") == 1
    assert "without a CUDA graph" not in caplog.text


@pytest.mark.parametrize(("backend", "precision"), [("tensorrt", "fp16"), ("tensorrt-int8", "int8")])
def test_default_model_passes_batch_validation(gpu_with_runtime, backend, precision):
    with Pipeline(backend=backend, cameras=2) as pipeline:
        assert (pipeline.runner.precision, pipeline.batch_size) == (precision, 2)
