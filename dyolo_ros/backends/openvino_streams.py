"""Batches on a many-core CPU, where each frame runs in an OpenVINO stream of its own."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dyolo_ros.backends.openvino import OpenVinoRunner
from dyolo_ros.backends.runner import Runner, format_single_line, validate_input_tensor
from dyolo_ros.errors import BackendError

MIN_CPUS_PER_STREAM = 4  # logical CPUs; with fewer, a frame's latency rises more than the throughput


def open_stream_runners(single_frame_runner: OpenVinoRunner, camera_count: int) -> dict[int, Runner]:
    """Compile the graph of `single_frame_runner` for parallel streams, if the CPU has enough cores.

    Returns:
        A runner for each batch size from 2 to the stream count, which is at most `camera_count`.
    """
    stream_count = min(camera_count, len(os.sched_getaffinity(0)) // MIN_CPUS_PER_STREAM)
    if stream_count < 2:
        return {}
    compiled_model = single_frame_runner.compile_model(
        {"PERFORMANCE_HINT": "THROUGHPUT", "NUM_STREAMS": str(stream_count)}
    )
    requests = [compiled_model.create_infer_request() for _ in range(stream_count)]
    return {
        batch_size: _StreamRunner(single_frame_runner, requests[:batch_size])
        for batch_size in range(2, stream_count + 1)
    }


class _StreamRunner:
    """A `Runner` that runs the frames of a batch concurrently, one on each of `requests`."""

    def __init__(self, single_frame_runner: Runner, requests: list[Any]) -> None:
        self.backend, self.runtime = single_frame_runner.backend, single_frame_runner.runtime
        self.device, self.precision = single_frame_runner.device, single_frame_runner.precision
        self._requests = requests

    def __call__(self, tensor: NDArray[Any]) -> NDArray[Any]:
        if not self._requests:
            raise BackendError("the OpenVINO runner is closed")
        try:
            for request, frame in zip(self._requests, tensor[:, None], strict=True):
                input_buffer = request.get_input_tensor().data
                validate_input_tensor(frame, input_buffer)
                np.copyto(input_buffer, frame)
                request.start_async()
            for request in self._requests:
                request.wait()
        except RuntimeError as error:
            raise BackendError(f"OpenVINO inference failed: {format_single_line(error)}") from error
        return np.concatenate([request.get_output_tensor().data for request in self._requests])

    def close(self) -> None:
        self._requests = []
