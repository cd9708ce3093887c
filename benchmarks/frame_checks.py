"""Measures the CPU time of the frame checks for a 1080p frame, with and without the classifier.

Run from the repository root: python -m benchmarks.frame_checks. The checks run inside the loop of
`benchmarks.overhead`, so the other stages evict the CPU caches as they do in the node.
"""

import time
from collections.abc import Callable
from itertools import cycle
from typing import Any
from unittest.mock import patch

import cv2
import numpy as np

from benchmarks.overhead import Workload, measure_latencies_ms
from dyolo_ros.commands.console import print_table
from dyolo_ros.imaging.image import Image
from dyolo_ros.perception.visibility.blank_frame import is_featureless
from dyolo_ros.perception.visibility.contrast import create_grey_thumbnail, measure_visibility
from dyolo_ros.perception.visibility.estimation import Condition, VisibilityEstimate, estimate_visibility
from dyolo_ros.ros.malloc_tuning import tune_malloc

_FRAME_COUNT = 400  # per variant


def _measure_visibility_only(image: Image) -> None:
    measure_visibility(create_grey_thumbnail(image), None)


def _check_without_classifier(image: Image) -> None:
    grey_image = create_grey_thumbnail(image)
    is_featureless(grey_image, None)
    measure_visibility(grey_image, None)


VARIANTS: dict[str, Callable[[Image], object]] = {
    "visibility alone": _measure_visibility_only,
    "with the test for a featureless frame": _check_without_classifier,
    "with the frame classifier, as shipped": estimate_visibility,
}


def measure_cpu_times_ms() -> dict[str, list[float]]:
    """Return the CPU times of each of `VARIANTS`. They alternate, so that a change of load affects all."""
    times_ms: dict[str, list[float]] = {name: [] for name in VARIANTS}
    names = cycle(VARIANTS)

    def time_next_variant(image: Image, **_: Any) -> VisibilityEstimate:
        name, start_time = next(names), time.thread_time()
        VARIANTS[name](image)
        times_ms[name].append(1000 * (time.thread_time() - start_time))
        return VisibilityEstimate(1.0, Condition.CLEAR)

    with patch("dyolo_ros.perception.pipeline.estimate_visibility", time_next_variant):
        measure_latencies_ms(Workload(frame_count=_FRAME_COUNT * len(VARIANTS)))
    return times_ms


def main() -> None:
    tune_malloc()  # as in the node
    cv2.setNumThreads(0)  # so that the calling thread's CPU time is the total
    rows = [
        [name, f"{min(times_ms):.2f}", f"{np.median(times_ms):.2f}"]
        for name, times_ms in measure_cpu_times_ms().items()
    ]
    print_table(["Checks", "Minimum ms", "p50 ms"], rows)


if __name__ == "__main__":
    main()
