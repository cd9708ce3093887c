"""Worker threads whose queue holds only the latest job of each source."""

import logging
import threading
import time
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from dyolo_ros.errors import BackendError, describe_exception

logger = logging.getLogger(__name__)

STOP_TIMEOUT_SECONDS = 5.0  # `ros2 launch` sends SIGKILL 10 s after SIGINT

SourceT = TypeVar("SourceT", bound=Hashable)
JobT = TypeVar("JobT")


class StopTimeoutError(BackendError):
    """A worker thread is blocked, so the resources that it uses cannot be released."""


class LatestJobWorker(Generic[SourceT, JobT]):
    """Processes queued jobs on its own threads, from construction until `stop`.

    Sources are scheduled first in, first out. The jobs of one source never overlap, so they stay in order.

    Args:
        name: The name of the threads.
        process_job: Called on one of the threads with a source and its job.
        thread_count: The number of threads.

    Attributes:
        concurrency_limit: No job starts while this many are running. A job may change it.
    """

    def __init__(
        self, name: str, process_job: Callable[[SourceT, JobT], None], *, thread_count: int = 1
    ) -> None:
        self._name, self._process_job = name, process_job
        self.concurrency_limit = thread_count
        self._queue: dict[SourceT, JobT] = {}  # replacing a job keeps its source's position
        self._running_sources: set[SourceT] = set()
        self._queue_condition = threading.Condition()
        self._is_stopping = False
        self._job_start_times: dict[int, float] = {}  # by thread identifier
        self._threads = [
            threading.Thread(target=self._run_loop, name=name, daemon=True) for _ in range(thread_count)
        ]
        for thread in self._threads:
            thread.start()

    def submit_job(self, source: SourceT, job: JobT) -> bool:
        """Queue `job`, and return whether it replaced a queued job of the same `source`."""
        with self._queue_condition:
            was_replaced = source in self._queue
            self._queue[source] = job
            self._queue_condition.notify()
        return was_replaced

    def reset_job_timer(self) -> None:
        """Restart the calling thread's timer. Call this per stage, so that only one slow stage is a stall."""
        self._job_start_times[threading.get_ident()] = time.monotonic()

    def stop_job_timer(self) -> None:
        """Exclude the calling thread from `busy_seconds`, for example while it waits for another thread."""
        self._job_start_times.pop(threading.get_ident(), None)

    @property
    def busy_seconds(self) -> float:
        """The longest running job timer. Infinite after `stop`, so that a failed stop reports a stall."""
        if self._is_stopping:
            return float("inf")
        now = time.monotonic()
        return now - min(self._job_start_times.copy().values(), default=now)

    def stop(self) -> None:
        """Discard the queued jobs, and join the threads. Raise StopTimeoutError if that times out."""
        with self._queue_condition:
            self._is_stopping = True
            self._queue.clear()
            self._queue_condition.notify_all()
        deadline = time.monotonic() + STOP_TIMEOUT_SECONDS
        for thread in self._threads:
            thread.join(deadline - time.monotonic())
            if thread.is_alive():
                raise StopTimeoutError(
                    f"the {self._name} thread did not stop within {STOP_TIMEOUT_SECONDS:g} s: "
                    "restart the node"
                )

    def _run_loop(self) -> None:
        while self._run_next_job():
            pass

    def _can_start_job(self) -> bool:
        has_capacity = len(self._running_sources) < self.concurrency_limit
        return has_capacity and not self._running_sources.issuperset(self._queue)

    def _run_next_job(self) -> bool:
        """Wait for a job whose source is not running, and process it. Return False after `stop`."""
        with self._queue_condition:
            self._queue_condition.wait_for(lambda: self._is_stopping or self._can_start_job())
            if self._is_stopping:
                return False
            source = next(source for source in self._queue if source not in self._running_sources)
            job = self._queue.pop(source)
            self._running_sources.add(source)
        self.reset_job_timer()
        try:
            self._process_job(source, job)
        except Exception as error:  # the thread must continue for the other sources
            logger.error("The %s thread failed: %s", self._name, describe_exception(error), exc_info=error)
        self.stop_job_timer()
        with self._queue_condition:
            self._running_sources.remove(source)
        return True
