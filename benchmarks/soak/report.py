"""The soak test's limits, and the comparison of its measurements with them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from benchmarks.soak.camera_process import CameraProcess

CAMERA_COUNT = 4
MIN_THROUGHPUT_SHARE = 0.8  # a camera's result count divided by the mean of all cameras
MAX_LATENCY_SECONDS = 1.0  # from stamp to result, p99 of each quarter of the run
MAX_MEMORY_GROWTH = 0.05  # of the node's anonymous RSS, from the second quarter to the last
# One segment per process, and per camera one of a killed process whose exit is not detected yet.
MAX_SHARED_MEMORY_MB = (2 * CAMERA_COUNT + 2) * 68
MAX_RECOVERY_SECONDS = 30.0  # from a camera's start or the node's deactivation to the next result


class MemorySample(NamedTuple):
    """The node's resident memory at one time."""

    time: float
    anonymous_mb: float
    shared_mb: float  # DDS segments, shared with the publishers


class DiagnosticSample(NamedTuple):
    """Values of one /diagnostics message, summed over all cameras. The field names are its keys."""

    input_rate_hz: float
    output_rate_hz: float
    frames_failed: float  # since the last activation


def check_limits(
    cameras: Sequence[CameraProcess],
    memory_samples: Sequence[MemorySample],
    diagnostic_samples: Sequence[DiagnosticSample],
    cycle_count: int,
) -> dict[str, bool]:
    """Compare the measurements with the limits.

    Args:
        cameras: The cameras, with their recorded results and outages.
        memory_samples: The node's memory usage. Results before the first sample are ignored.
        diagnostic_samples: The node's reports.
        cycle_count: The number of completed lifecycle cycles.

    Returns:
        Whether each check passed, keyed by a description with the measured values.
    """
    outages = np.array([outage for camera in cameras for outage in camera.outages[1:]]).reshape(-1, 2)
    results = np.array(
        [(*result, index) for index, camera in enumerate(cameras) for result in camera.results]
    )
    results = results[results[:, 0] > memory_samples[0].time]
    receive_times, latencies, camera_indices = results[results[:, 0].argsort()].T

    is_in_outage = (
        (receive_times[:, None] >= outages[:, 0]) & (receive_times[:, None] <= outages[:, 1])
    ).any(1)
    result_counts = np.bincount(camera_indices[~is_in_outage].astype(int), minlength=CAMERA_COUNT)
    throughput_ratios = result_counts / result_counts.mean()
    p50, p99 = np.transpose([np.percentile(quarter, [50, 99]) for quarter in np.array_split(latencies, 4)])
    memory_quarters = np.array_split(np.array(memory_samples)[:, 1:], 4)
    anonymous_mb, shared_mb = np.transpose([np.median(quarter, 0) for quarter in memory_quarters])
    recovery_seconds = np.diff(outages).max(initial=0)
    input_rate, output_rate, _ = np.median(diagnostic_samples, axis=0)
    failed_count = np.diff([sample.frames_failed for sample in diagnostic_samples]).clip(min=0).sum()
    corrupt_result_count = sum(camera.corrupt_result_count for camera in cameras)
    track_counts = [camera.track_count for camera in cameras]
    restart_count = sum(camera.start_count - 1 for camera in cameras)
    return {
        f"overload: input {input_rate:.0f} Hz, output {output_rate:.0f} Hz": output_rate < 0.95 * input_rate,
        f"anonymous RSS by quarter: {anonymous_mb.round()} MB": (
            anonymous_mb[3] <= anonymous_mb[1] * (1 + MAX_MEMORY_GROWTH)
        ),
        f"DDS shared memory by quarter: {shared_mb.round()} MB": shared_mb.max() <= MAX_SHARED_MEMORY_MB,
        f"latency by quarter: p50 {(p50 * 1000).round()}, p99 {(p99 * 1000).round()} ms": (
            p99.max() <= MAX_LATENCY_SECONDS
        ),
        f"throughput shares outside outages: {throughput_ratios.round(3)}": throughput_ratios.min()
        >= MIN_THROUGHPUT_SHARE,
        f"3D tracks, by camera: {track_counts}": all(track_counts),
        f"{failed_count:.0f} frames rejected, {corrupt_result_count} results for corrupt frames": (
            failed_count > 0 == corrupt_result_count
        ),
        f"{restart_count} restarts, {cycle_count} lifecycle cycles, recovery in {recovery_seconds:.1f} s": (
            min(restart_count, cycle_count) > 0 and recovery_seconds <= MAX_RECOVERY_SECONDS
        ),
    }
