import math

import numpy as np
import pytest

from benchmarks.collision import MAX_RELATIVE_ERROR, SPEEDS, measure_approach, measure_parked_cars
from benchmarks.common.simulated_traffic import Cuboid, simulate_drive

pytestmark = pytest.mark.filterwarnings("error")

STAMPS = np.arange(21) / 10
PERSON = {"name": "person", "size": (0.6, 1.7, 0.3), "overhang": 0}


def simulate_times(*cuboids, stamps=STAMPS, **options):
    return [result.time_to_collision for result in simulate_drive(cuboids, stamps, **options)]


def test_90_percent_of_frames_are_within_15_percent_with_measured_box_noise():
    rng = np.random.default_rng(0)
    errors = np.concatenate([measure_approach(speed, 20, rng) for speed in SPEEDS * 2])
    assert np.mean(np.abs(errors) <= MAX_RELATIVE_ERROR) >= 0.9


def test_parked_cars_beside_the_corridor_give_infinity():
    rng = np.random.default_rng(0)
    assert np.concatenate([measure_parked_cars(speed, 10, rng) for speed in SPEEDS * 2]).min() == math.inf


@pytest.mark.parametrize("has_mount", [False, True])
@pytest.mark.parametrize(
    "options",
    [{}, {"size": (1.9, 2.2, 4.4)}, PERSON | {"size": (0.4, 1.1, 0.2)}, PERSON | {"name": "dog"}],
    ids=["car", "tall car", "child", "class of unknown size"],
)
def test_time_does_not_depend_on_the_real_size(options, has_mount):
    cuboid = Cuboid(lambda stamp: (0, 40 - 10 * stamp), **options)
    assert simulate_times(cuboid, has_mount=has_mount)[-1] == pytest.approx(2, rel=0.06)


def test_smallest_time_in_the_corridor_is_reported():
    cuboids = [Cuboid(lambda stamp: (0.8, 30 - stamp)), Cuboid(lambda stamp: (-1.2, 40 - 10 * stamp))]
    assert simulate_times(*cuboids)[-1] == pytest.approx(2, rel=0.06)


def test_corridor_half_width_selects_the_objects():
    cuboid = Cuboid(lambda stamp: (3.5, 40 - 10 * stamp))
    assert simulate_times(cuboid)[-1] == math.inf
    assert simulate_times(cuboid, corridor_half_width=3)[-1] == pytest.approx(2, rel=0.06)


def test_crossing_pedestrian_counts_only_if_in_the_corridor_on_arrival():
    entering_person = Cuboid(lambda stamp: (6 - 1.5 * stamp, 20 - 5 * stamp), **PERSON)
    leaving_person = Cuboid(lambda stamp: (4 - 2 * stamp, 20 - 2 * stamp), **PERSON)
    assert simulate_times(entering_person)[-1] == pytest.approx(2, rel=0.06)
    assert simulate_times(leaving_person)[-1] == math.inf


def test_following_a_car_never_gives_a_short_time():
    for distance in (5, 20, 60):
        cuboid = Cuboid(lambda _, distance=distance: (0, distance))
        assert min(simulate_times(cuboid, stamps=np.arange(60) / 10, rng=np.random.default_rng(0))) > 3


def test_hard_braking_is_followed_within_half_a_second():
    cuboid = Cuboid(lambda stamp: (0, 25 - 3 * max(stamp - 2, 0) ** 2))  # the time is 3 s at stamp 3.16
    assert simulate_times(cuboid, stamps=np.arange(37) / 10, rng=np.random.default_rng(0))[-1] < 3


@pytest.mark.parametrize("stamps", [[0, 0, 0], [1, 3, 5], [math.nan] * 3], ids=str)
def test_stamps_that_give_no_velocity_give_no_time(stamps):
    *_, result = simulate_drive([Cuboid(lambda _: (0, 20))], stamps)
    assert result.time_to_collision is None
    assert "stamps" in result.ranging_error
    assert result.tracks.positions[0, 2] == pytest.approx(20, rel=0.05)
