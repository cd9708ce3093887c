import queue
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from dyolo_ros.ros.cameras.batcher import InferenceBatcher

TIMEOUT_SECONDS = 60


class StubTask:
    def __init__(self, name):
        self.name, self.outcome = name, None


class BlockingBackend:
    """Each call blocks until `release_semaphore` is released. A batch with the task "x" then raises."""

    def __init__(self):
        self.started_batches, self.release_semaphore = queue.SimpleQueue(), threading.Semaphore(0)

    def __call__(self, tasks):
        batch_name = "".join(task.name for task in tasks)
        self.started_batches.put(batch_name)
        assert self.release_semaphore.acquire(timeout=TIMEOUT_SECONDS)
        if "x" in batch_name:
            raise KeyError("x")
        for task in tasks:
            task.outcome = batch_name


def run_tasks(names, batch_size):
    """Submit one task per character of `names`, each from its own thread, and return their outcomes."""
    backend = BlockingBackend()
    batcher = InferenceBatcher(backend, batch_size=batch_size)

    def run_task(name):
        batcher.run_task(task := StubTask(name))
        return task.outcome

    with ThreadPoolExecutor(len(names)) as executor:
        futures, deadline = [], time.monotonic() + TIMEOUT_SECONDS
        for name in names:
            futures.append(executor.submit(run_task, name))
            while backend.started_batches.qsize() + len(batcher._queue) != len(futures):
                assert time.monotonic() < deadline
                time.sleep(0.001)
        assert backend.started_batches.qsize() == 1
        backend.release_semaphore.release(len(names))
        return [future.result(TIMEOUT_SECONDS) for future in futures]


@pytest.mark.parametrize(
    ("batch_size", "expected_outcomes"),
    [
        (1, ["a", "b", "c", "d", "e"]),
        (3, ["a", "bcd", "bcd", "bcd", "e"]),
    ],
)
def test_waiting_tasks_are_batched_in_order(batch_size, expected_outcomes):
    assert run_tasks("abcde", batch_size) == expected_outcomes


def test_exception_fails_every_task_of_its_batch_and_no_other():
    first_outcome, second_outcome, third_outcome, fourth_outcome = run_tasks("abxd", batch_size=2)
    assert (first_outcome, fourth_outcome) == ("a", "d")
    assert isinstance(second_outcome, KeyError) and third_outcome is second_outcome


def test_task_runs_on_its_own_thread_when_the_backend_is_idle():
    threads = []
    batcher = InferenceBatcher(lambda _: threads.append(threading.current_thread()), batch_size=4)
    batcher.run_task(StubTask("a"))
    assert threads == [threading.current_thread()]
