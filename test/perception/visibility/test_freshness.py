import numpy as np
import pytest
from support.detectors import make_scene

from dyolo_ros.perception.stream import Stream
from dyolo_ros.perception.visibility.estimation import Condition


def make_noisy_scene(seed):
    return make_scene() | np.random.default_rng(seed).integers(0, 4, (192, 320, 1), np.uint8)


@pytest.mark.parametrize("buffer_count", [1, 2, 4, 32])
def test_ring_of_stale_buffers_is_frozen_until_a_new_frame_arrives(red_pipeline, buffer_count):
    stream = Stream(red_pipeline)
    seeds = [*(index % buffer_count for index in range(buffer_count + 4)), 100]
    results = [stream(make_noisy_scene(seed), index / 10) for index, seed in enumerate(seeds)]
    is_frozen = [detections.condition is Condition.FROZEN for detections in results]
    assert is_frozen == [False] * (buffer_count + 1) + [True] * 3 + [False]
    assert [not detections.is_fresh for detections in results] == is_frozen
    assert 0 < results[-2].visibility < results[-1].visibility / 2
    assert all(len(detections) == 1 for detections in results)


def test_frame_rate_conversion_is_not_frozen(red_pipeline):
    stream = Stream(red_pipeline)
    assert all(stream(make_noisy_scene(index // 2), index / 10).is_fresh for index in range(10))


def test_reused_frame_buffer_is_not_frozen(red_pipeline):
    stream, buffer = Stream(red_pipeline), make_scene()
    for index in range(6):
        buffer[:] = make_noisy_scene(index)
        assert stream(buffer, index / 10).is_fresh


@pytest.mark.parametrize(("age_seconds", "is_stale"), [(0.5, False), (-0.5, False), (30, True), (-30, True)])
def test_stamp_far_from_the_receiver_clock_is_stale(red_pipeline, age_seconds, is_stale):
    detections = Stream(red_pipeline)(make_scene(), 100, age_seconds=age_seconds)
    assert (detections.condition is Condition.STALE) == is_stale
    assert (detections.visibility < red_pipeline(make_scene()).visibility) == is_stale
    assert len(detections) == 1
