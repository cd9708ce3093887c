import queue
import threading
from types import SimpleNamespace

import pytest

from dyolo_ros.ros.cameras import scheduler

TIMEOUT_SECONDS = 60


class StubCamera:
    """Records its stages in `events`. Decoding advances the simulated `clock` by `clock.host_seconds`."""

    def __init__(self, events, clock):
        self._events, self._clock = events, clock

    def prepare_frame(self, frame):
        self._clock.now += self._clock.host_seconds
        self._events.put(f"decoded {frame}")
        return frame, SimpleNamespace(task=object())

    def publish_result(self, frame, _):
        self._events.put(f"published {frame}")


@pytest.fixture
def scheduler_setup(monkeypatch):
    """Provide a scheduler for four cameras, whose backend takes 5 simulated ms once it is released."""
    clock, events = SimpleNamespace(now=0.0, host_seconds=0.001), queue.SimpleQueue()
    release_semaphore = threading.Semaphore(0)
    clock.thread_time = clock.perf_counter = lambda: clock.now
    monkeypatch.setattr(scheduler, "time", clock)

    def detect(_):
        assert release_semaphore.acquire(timeout=TIMEOUT_SECONDS)
        clock.now += 0.005

    worker = scheduler.FrameScheduler(SimpleNamespace(batch_size=1, detect=detect), 4).worker
    cameras = [StubCamera(events, clock) for _ in range(4)]
    yield SimpleNamespace(
        clock=clock, worker=worker, cameras=cameras, events=events, release=release_semaphore.release
    )
    release_semaphore.release(10)
    worker.stop()


def test_next_frame_is_decoded_during_inference_and_a_dropped_frame_never(scheduler_setup):
    for camera, frame in zip(scheduler_setup.cameras, ["a1", "b1"], strict=False):
        scheduler_setup.worker.submit_job(camera, frame)
        assert scheduler_setup.events.get(timeout=TIMEOUT_SECONDS) == f"decoded {frame}"
    scheduler_setup.worker.submit_job(scheduler_setup.cameras[2], "c1")
    with pytest.raises(queue.Empty):
        scheduler_setup.events.get(timeout=0.1)
    assert scheduler_setup.worker.submit_job(scheduler_setup.cameras[2], "c2")
    scheduler_setup.release(3)
    later_events = {scheduler_setup.events.get(timeout=TIMEOUT_SECONDS) for _ in range(4)}
    assert later_events == {"published a1", "published b1", "decoded c2", "published c2"}


@pytest.mark.parametrize(("host_seconds", "expected_limit"), [(0.001, 2), (0.004, 3), (0.006, 4)])
def test_slower_host_gets_more_concurrent_frames(scheduler_setup, host_seconds, expected_limit):
    scheduler_setup.clock.host_seconds = host_seconds
    scheduler_setup.release()
    scheduler_setup.worker.submit_job(scheduler_setup.cameras[0], "a1")
    assert scheduler_setup.events.get(timeout=TIMEOUT_SECONDS) == "decoded a1"
    scheduler_setup.worker.stop()  # waits for the frame
    assert scheduler_setup.worker.concurrency_limit == expected_limit
