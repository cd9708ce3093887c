import queue
import threading
from collections import Counter

from dyolo_ros.ros.cameras.worker import LatestJobWorker

TIMEOUT_SECONDS = 60


def test_sources_are_scheduled_round_robin_regardless_of_rate_and_exceptions():
    processed_sources, finished_event = [], threading.Event()

    def process_job(source, _):
        processed_sources.append(source)
        for submitting_source in ["fast"] * 5 + ["failing", "slow"]:  # the arrivals during one inference
            worker.submit_job(submitting_source, None)
        if len(processed_sources) >= 30:
            finished_event.set()
        if source == "failing":
            raise RuntimeError("injected error")

    worker = LatestJobWorker("test", process_job)
    worker.submit_job("slow", None)
    assert finished_event.wait(TIMEOUT_SECONDS)
    worker.stop()
    assert worker.busy_seconds == float("inf")  # so that a node reports a stall after a failed stop
    assert processed_sources[:30] == ["slow", "fast", "failing"] * 10


def test_idle_threads_serve_other_sources_and_only_the_latest_job_of_a_running_source_is_kept():
    started_jobs, release_event = queue.SimpleQueue(), threading.Event()

    def process_job(_, job):
        started_jobs.put(job)
        if job == "a1":
            release_event.wait(TIMEOUT_SECONDS)

    worker = LatestJobWorker("test", process_job, thread_count=3)
    worker.submit_job("a", "a1")
    assert started_jobs.get(timeout=TIMEOUT_SECONDS) == "a1"
    assert [worker.submit_job("a", job) for job in ("a2", "a3")] == [False, True]
    worker.submit_job("b", "b1")
    assert started_jobs.get(timeout=TIMEOUT_SECONDS) == "b1"
    release_event.set()
    assert started_jobs.get(timeout=TIMEOUT_SECONDS) == "a3"
    worker.stop()
    assert started_jobs.empty()


def test_jobs_of_one_source_stay_in_order_and_the_last_one_is_processed():
    last_job, jobs_by_source = 2000, {source: [] for source in "abcde"}
    replaced_counts, finished_semaphore = Counter(), threading.Semaphore(0)

    def process_job(source, job):
        threading.Event().wait(job % 3 * 1e-4)
        jobs_by_source[source].append(job)
        if job == last_job:
            finished_semaphore.release()

    worker = LatestJobWorker("test", process_job, thread_count=3)
    for job in range(1, last_job + 1):
        replaced_counts.update(source for source in jobs_by_source if worker.submit_job(source, job))
        threading.Event().wait(1e-5)
    assert all(finished_semaphore.acquire(timeout=TIMEOUT_SECONDS) for _ in jobs_by_source)
    worker.stop()
    for source, jobs in jobs_by_source.items():
        assert jobs == sorted(set(jobs)) and len(jobs) + replaced_counts[source] == last_job


def test_thread_with_a_stopped_job_timer_is_not_busy():
    busy_seconds = queue.SimpleQueue()

    def process_job(*_):
        busy_seconds.put(worker.busy_seconds)
        worker.stop_job_timer()
        busy_seconds.put(worker.busy_seconds)

    worker = LatestJobWorker("test", process_job)
    worker.submit_job("a", None)
    assert busy_seconds.get(timeout=TIMEOUT_SECONDS) > 0 == busy_seconds.get(timeout=TIMEOUT_SECONDS)
    worker.stop()
