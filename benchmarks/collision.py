"""Measures the time to collision in simulated approaches, with the detector's measured box noise.

Run from the repository root: python -m benchmarks.collision.
"""

import math

import numpy as np
from numpy.typing import NDArray

from benchmarks.common.simulated_traffic import (
    MISS_PROBABILITY,
    NOISE_AUTOCORRELATION,
    Cuboid,
    compute_edge_stds,
    project_cuboid,
    simulate_drive,
)
from dyolo_ros.commands.console import print_table

SPEEDS = (5, 10, 15, 20, 25, 30)  # m/s
FRAME_RATES = (10, 30)  # Hz
RUN_COUNT = 20
START_SECONDS, SCORED_SECONDS, END_SECONDS = 5.0, 3.0, 0.4  # before the collision
MAX_RELATIVE_ERROR = 0.15
PARKED_OFFSETS = (-3.5, 3.0)  # metres from the camera's axis to the centres of the parked cars


def create_car(rng: np.random.Generator, offset: float, speed: float, arrival_seconds: float) -> Cuboid:
    """Return a standing car of random size, which the camera reaches after `arrival_seconds` at `speed`."""
    size = (rng.normal(1.8, 0.08), rng.normal(1.55, 0.14), rng.normal(4.4, 0.3))
    return Cuboid(
        lambda stamp: (offset, speed * (arrival_seconds - stamp)), size=size, overhang=rng.uniform(0, 0.9)
    )


def measure_approach(speed: float, frame_rate: float, rng: np.random.Generator) -> NDArray[np.float64]:
    """Approach a car in the corridor, and return the relative error of each frame below `SCORED_SECONDS`."""
    stamps = np.arange(0, START_SECONDS - END_SECONDS, 1 / frame_rate)
    results = simulate_drive([create_car(rng, rng.uniform(-0.5, 0.5), speed, START_SECONDS)], stamps, rng)
    collision_times = np.array([result.time_to_collision for result in results])
    expected_times = START_SECONDS - stamps
    return (collision_times / expected_times - 1)[expected_times < SCORED_SECONDS]


def measure_parked_cars(speed: float, frame_rate: float, rng: np.random.Generator) -> NDArray[np.float64]:
    """Pass a parked car on each side of the corridor, and return the time to collision of each frame."""
    cars = [create_car(rng, offset, speed, rng.uniform(2, START_SECONDS)) for offset in PARKED_OFFSETS]
    results = simulate_drive(cars, np.arange(0, START_SECONDS, 1 / frame_rate), rng)
    return np.array([result.time_to_collision for result in results])


def compute_accuracy_bound(speed: float, frame_rate: float) -> float:
    """Return the accuracy of an ideal unbiased estimator for `measure_approach`, by the Cramér-Rao bound.

    It knows that the speed is constant. The box's width and height are each an unknown factor divided by
    the time to collision.
    """
    times = START_SECONDS - np.arange(0, START_SECONDS - END_SECONDS, 1 / frame_rate)
    xyxy = np.array([project_cuboid(Cuboid(lambda time: (0, speed * time)), time) for time in times])
    size_ratios = (xyxy[:, 2:] - xyxy[:, :2]) / (math.sqrt(2) * compute_edge_stds(xyxy)[:, :2])
    jacobians = size_ratios.T[..., None] * np.c_[-1 / times, np.ones_like(times)]  # by time and by log factor
    # The noise is autoregressive, and this makes it independent between frames.
    jacobians[:, 1:] -= NOISE_AUTOCORRELATION * jacobians[:, :-1]
    jacobians[:, 1:] /= math.sqrt(1 - NOISE_AUTOCORRELATION**2)
    information = (1 - MISS_PROBABILITY) * np.cumsum(jacobians[..., None] * jacobians[..., None, :], axis=1)
    is_scored = times < SCORED_SECONDS
    precisions = (1 / np.linalg.inv(information[:, is_scored])[..., 0, 0]).sum(0)
    max_errors = MAX_RELATIVE_ERROR * times[is_scored] * np.sqrt(precisions)  # in standard deviations
    return float(np.mean([math.erf(error / math.sqrt(2)) for error in max_errors]))


def main() -> None:
    rng, rows = np.random.default_rng(0), []
    for frame_rate in FRAME_RATES:
        for speed in SPEEDS:
            errors = np.concatenate([measure_approach(speed, frame_rate, rng) for _ in range(RUN_COUNT)])
            collision_times = np.concatenate(
                [measure_parked_cars(speed, frame_rate, rng) for _ in range(RUN_COUNT)]
            )
            accuracy = f"{np.mean(np.abs(errors) <= MAX_RELATIVE_ERROR):.1%}"
            false_positive_text = f"{np.count_nonzero(collision_times < math.inf)} of {len(collision_times)}"
            bound, median_error = (
                f"{compute_accuracy_bound(speed, frame_rate):.1%}",
                f"{np.median(errors):+.1%}",
            )
            rows.append([str(frame_rate), str(speed), accuracy, bound, median_error, false_positive_text])
    print_table(
        ["Hz", "m/s", "Within 15%", "Bound", "Median error", "False positive frames (parked cars)"], rows
    )


if __name__ == "__main__":
    main()
