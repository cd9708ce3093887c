"""Dynamic batching of the inference tasks of concurrent threads."""

import threading
from collections import deque
from collections.abc import Callable, Sequence

from dyolo_ros.perception.inference_task import InferenceTask


class InferenceBatcher:
    """Runs the tasks that are waiting when the backend becomes idle as one batch, first in, first out.

    It has no thread of its own: the thread of a batch's first task runs the batch. So a task that finds the
    backend idle starts without a context switch, and no batch waits for further tasks.

    Args:
        run_batch: Runs a batch, and stores each task's outcome in it.
        batch_size: The maximum number of tasks per call of `run_batch`.
    """

    def __init__(self, run_batch: Callable[[Sequence[InferenceTask]], None], *, batch_size: int) -> None:
        self._run_batch, self._batch_size = run_batch, batch_size
        self._is_backend_busy = False
        self._queue: deque[InferenceTask] = deque()
        self._unfinished_tasks: set[InferenceTask] = set()
        self._condition = threading.Condition()

    def run_task(self, task: InferenceTask) -> None:
        """Block until `task` has run, on this thread or in the batch of another."""

        def can_start_batch() -> bool:
            return not self._is_backend_busy and self._queue[0] is task

        with self._condition:
            self._queue.append(task)
            self._unfinished_tasks.add(task)
            self._condition.wait_for(lambda: task not in self._unfinished_tasks or can_start_batch())
            if task not in self._unfinished_tasks:
                return
            batch = [self._queue.popleft() for _ in range(min(len(self._queue), self._batch_size))]
            self._is_backend_busy = True
        try:
            self._run_batch(batch)
        except Exception as error:  # each task's thread reports it for its own camera
            for failed_task in batch:
                failed_task.outcome = error
        with self._condition:
            self._is_backend_busy = False
            self._unfinished_tasks.difference_update(batch)
            self._condition.notify_all()
