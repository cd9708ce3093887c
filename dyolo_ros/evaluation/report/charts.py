"""Line charts as SVG paths in a 100x100 view box, which the page scales to its layout."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dyolo_ros.evaluation.activity import CameraActivity
from dyolo_ros.evaluation.evaluator import Timeline
from dyolo_ros.evaluation.metrics.average_precision import RECALL_THRESHOLDS
from dyolo_ros.evaluation.summary import EvaluationSummary

_TIME_BIN_COUNT = 400  # a longer timeline is downsampled to this many points
_MAX_CLASS_LINE_COUNT = 6
_MAX_TIME_TO_COLLISION_SECONDS = 10
_GAP_FACTOR = 5  # an interval longer than this multiple of the median interval breaks the line


@dataclass(frozen=True)
class Chart:
    """The data of the `render_chart` template macro."""

    title: str
    paths: list[str]  # one per result, or a single one if `is_shared`
    x_label: str
    x_ticks: list[str]  # evenly spaced, from the left
    y_ticks: list[str]  # evenly spaced, from the top
    skipped_positions: Sequence[float] = ()  # the x coordinates of skipped frames
    is_shared: bool = False  # whether the line applies to all results
    line_names: Sequence[str] = ()  # the legend, if the lines are not one per result


def build_precision_recall_charts(summary: EvaluationSummary) -> list[Chart]:
    """Build one chart per class that has ground-truth boxes, with one line per result of `summary`."""
    model_scores = [result.accuracy.classes for result in summary.results if result.accuracy]
    return [
        Chart(
            class_name,
            [
                _format_svg_path(RECALL_THRESHOLDS, np.array(scores[class_name].curve))
                for scores in model_scores
            ],
            "recall",
            _format_ticks(1),
            _format_ticks(1)[::-1],
        )
        for class_name, class_score in (model_scores[0] if model_scores else {}).items()
        if class_score.curve
    ]


def build_timeline_charts(timeline: Timeline, activity: CameraActivity) -> list[Chart]:
    """Build the charts of one camera's `timeline` and `activity`."""
    seconds = np.maximum(timeline.seconds, 0)
    duration_seconds = float(seconds.max()) or 1.0
    bin_indices = (seconds / duration_seconds * _TIME_BIN_COUNT).round().astype(int)
    skipped_positions = sorted(
        {
            100 * bin_index / _TIME_BIN_COUNT
            for bin_index, visibility in zip(bin_indices.tolist(), timeline.visibility, strict=True)
            if visibility is None
        }
    )

    def build_chart(
        title: str, series: Sequence[Sequence[float | None]], y_max: float | None = None
    ) -> Chart:
        lines = [_compute_bin_means(bin_indices, np.array(values, float)) for values in series]
        y_limit = y_max or _compute_axis_limit(max(np.nan_to_num(y).max() for _, y in lines))
        paths = [_format_svg_path(x, y / y_limit) for x, y in lines]
        x_ticks, y_ticks = _format_ticks(duration_seconds), _format_ticks(y_limit)[::-1]
        return Chart(
            title, paths, "seconds", x_ticks, y_ticks, skipped_positions, is_shared=y_max is not None
        )

    classes = sorted(activity.objects_by_class.items(), key=lambda item: -sum(filter(None, item[1])))
    charts = [build_chart("Visibility", [timeline.visibility], y_max=1)]
    for title, series in (
        ("Objects by class", dict(classes[:_MAX_CLASS_LINE_COUNT])),
        ("Boxes that disagree with the first model", activity.disagreements),
    ):
        if series:
            charts.append(replace(build_chart(title, list(series.values())), line_names=list(series)))
    # Each bin shows its minimum, since a mean would hide a short approach.
    min_times = np.full(_TIME_BIN_COUNT + 1, np.nan)
    np.fmin.at(min_times, bin_indices, np.array(activity.times_to_collision, float))
    if (min_times <= _MAX_TIME_TO_COLLISION_SECONDS).any():
        collision_times = np.where(min_times <= _MAX_TIME_TO_COLLISION_SECONDS, min_times, np.nan)[
            bin_indices
        ].tolist()
        charts.append(
            build_chart("Time to collision, s", [collision_times], y_max=_MAX_TIME_TO_COLLISION_SECONDS)
        )
    return [
        *charts,
        build_chart("Objects in a frame", list(timeline.objects.values())),
        build_chart("Latency, ms", list(timeline.latency_ms.values())),
    ]


def _compute_bin_means(bin_indices: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return x from 0 to 1 and the mean of `values` for each occupied bin. A NaN mean breaks the line."""
    occupied_bins, is_valid = np.unique(bin_indices), ~np.isnan(values)
    sums, counts = (
        np.bincount(bin_indices, weights)[occupied_bins] for weights in (np.nan_to_num(values), is_valid)
    )
    means = sums / np.where(counts, counts, np.nan)
    intervals = np.diff(occupied_bins)
    gap_indices = (
        np.flatnonzero(intervals > _GAP_FACTOR * np.median(intervals)) + 1
        if len(intervals)
        else np.zeros(0, int)
    )
    return np.insert(occupied_bins / _TIME_BIN_COUNT, gap_indices, 0), np.insert(means, gap_indices, np.nan)


def _format_svg_path(x_values: np.ndarray, y_values: np.ndarray) -> str:
    """Format coordinates from 0 to 1 as SVG path data. An isolated point is drawn as a dot."""
    commands, in_subpath = [], False
    for x, y in zip(x_values.tolist(), y_values.tolist(), strict=True):
        if not math.isnan(y):
            point = f"{100 * x:.2f} {100 - 100 * y:.1f}"
            commands.append(f"L{point}" if in_subpath else f"M{point}h0")
        in_subpath = not math.isnan(y)
    return "".join(commands)


def _format_ticks(axis_limit: float) -> list[str]:
    return [f"{value:.3g}" if value < 100 else f"{value:.0f}" for value in (0, axis_limit / 2, axis_limit)]


def _compute_axis_limit(max_value: float) -> float:
    """Round `max_value` up to 2, 4, 6, 8 or 10 times a power of ten."""
    magnitude = 10 ** math.floor(math.log10(max(max_value, 1)))
    return float(next(factor * magnitude for factor in (2, 4, 6, 8, 10) if factor * magnitude >= max_value))
