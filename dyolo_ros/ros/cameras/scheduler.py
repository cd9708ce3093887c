"""The threads that overlap the decoding, inference and publishing of different cameras' frames."""

import math
import time
from collections.abc import Sequence

from dyolo_ros.perception.inference_task import InferenceTask
from dyolo_ros.perception.pipeline import Pipeline
from dyolo_ros.ros.cameras.batcher import InferenceBatcher
from dyolo_ros.ros.cameras.handler import CameraHandler
from dyolo_ros.ros.cameras.worker import LatestJobWorker

_MAX_BATCHES_IN_PROGRESS = 4
_HOST_TIME_MARGIN = 2.0  # elapsed time per CPU time, because a thread also waits for the GIL


class FrameScheduler:
    """Runs each frame through all of its stages on one thread of `worker`.

    It admits only as many frames as keep the backend busy: one batch, and those that the host must process
    during one inference call. Further frames would be decoded early, and then age while they wait.

    Args:
        pipeline: The pipeline that all cameras share.
        camera_count: The number of cameras. Each has at most one frame in progress.

    Attributes:
        worker: Accepts a camera's serialized image message as a job.
    """

    def __init__(self, pipeline: Pipeline, camera_count: int) -> None:
        self._pipeline = pipeline
        self._batcher = InferenceBatcher(self._run_batch, batch_size=pipeline.batch_size)
        self._inference_seconds = math.inf  # of the last batch
        thread_count = min(camera_count, _MAX_BATCHES_IN_PROGRESS * pipeline.batch_size)
        self.worker = LatestJobWorker("inference", self._process_frame, thread_count=thread_count)
        self._update_concurrency_limit(host_seconds=0.0)

    def _process_frame(self, camera: CameraHandler, serialized: bytes) -> None:
        start_time = time.thread_time()
        if header_and_frame := camera.prepare_frame(serialized):
            header, prepared_frame = header_and_frame
            prepare_seconds = time.thread_time() - start_time
            self.worker.stop_job_timer()  # waiting for other cameras' frames is not a stall
            self._batcher.run_task(prepared_frame.task)
            start_time = time.thread_time()
            camera.publish_result(header, prepared_frame)
            self._update_concurrency_limit(host_seconds=prepare_seconds + time.thread_time() - start_time)

    def _run_batch(self, tasks: Sequence[InferenceTask]) -> None:
        self.worker.reset_job_timer()
        start_time = time.perf_counter()
        self._pipeline.detect(tasks)
        self._inference_seconds = time.perf_counter() - start_time

    def _update_concurrency_limit(self, host_seconds: float) -> None:
        """Set the limit for `host_seconds`, the CPU time of one frame outside the backend."""
        batch_count = 2 + math.floor(_HOST_TIME_MARGIN * host_seconds / self._inference_seconds)
        self.worker.concurrency_limit = batch_count * self._pipeline.batch_size
