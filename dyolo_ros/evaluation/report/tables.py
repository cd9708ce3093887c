"""Text tables of an evaluation summary, shared by the terminal output and the HTML report."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from dyolo_ros.evaluation.metrics.bootstrap import MetricDifference
from dyolo_ros.evaluation.summary import Accuracy, EvaluationSummary

_METRIC_TITLES = {
    "ap50": "AP50",
    "pooled_ap50": "Pooled AP50",
    "ap50_95": "AP50:95",
    "precision": "Precision",
    "recall": "Recall",
}
_SIZE_TITLES = {"small": "small, under 32 px", "medium": "medium", "large": "large, over 96 px"}


@dataclass(frozen=True)
class Table:
    """A table whose cells are already formatted as text."""

    title: str
    header: list[str]
    rows: list[list[str]]
    text_column_count: int = 1  # the remaining columns are numeric


def build_overview_tables(summary: EvaluationSummary) -> list[Table]:
    """Build the comparison table and, with several results, the table of differences from the first."""
    metric_titles = _METRIC_TITLES if summary.scored_frames else {}
    rows = [
        [
            result.name,
            *(_format_metric(getattr(result.accuracy, metric)) for metric in metric_titles),
            f"{result.settings['min_score']:g}",
            f"{sum(result.objects.values()) / summary.frames:.1f}",
            *(f"{result.latency_ms[key]:.1f}" for key in ("median", "p95")),
        ]
        for result in summary.results
    ]
    header = ["Model", *metric_titles.values(), "Threshold", "Objects per frame", "Median ms", "p95 ms"]
    tables = [Table("Comparison", header, rows)]
    difference_rows = [
        [
            result.name,
            _METRIC_TITLES[metric],
            f"{difference.value:+.3f}",
            f"{difference.low:+.3f} to {difference.high:+.3f}",
            _classify_difference(difference),
        ]
        for result in summary.results
        for metric, difference in (result.accuracy.differences if result.accuracy else {}).items()
    ]
    if difference_rows:
        header = ["Model", "Metric", "Difference", "95% interval", "Result"]
        tables.append(Table(f"Against {summary.results[0].name}", header, difference_rows, 2))
    return tables


def build_breakdown_tables(summary: EvaluationSummary) -> list[Table]:
    """Build the accuracy tables by class, size and visibility, or none if no frame was scored."""
    if not summary.scored_frames:
        return []
    class_metrics = ["ap50", "ap50_95", "precision", "recall"]
    subset_metrics = ["ap50", "pooled_ap50", "ap50_95"]
    return [
        _build_breakdown_table(summary, "Class", lambda accuracy: accuracy.classes, class_metrics),
        _build_breakdown_table(
            summary,
            "Size",
            lambda accuracy: {_SIZE_TITLES[size]: score for size, score in accuracy.by_size.items()},
            subset_metrics,
        ),
        _build_breakdown_table(
            summary, "Visibility", lambda accuracy: accuracy.by_visibility, subset_metrics
        ),
    ]


def _build_breakdown_table(
    summary: EvaluationSummary,
    dimension: str,
    get_subset_scores: Callable[[Accuracy], Mapping[str, Any]],
    metrics: list[str],
) -> Table:
    scores_by_model = {
        result.name: get_subset_scores(result.accuracy) for result in summary.results if result.accuracy
    }
    has_model_column = len(scores_by_model) > 1
    rows = [
        [
            subset_name,
            *[model_name] * has_model_column,
            str(scores[subset_name].boxes),
            *(_format_metric(getattr(scores[subset_name], metric)) for metric in metrics),
        ]
        for subset_name in next(iter(scores_by_model.values()))
        for model_name, scores in scores_by_model.items()
    ]
    header = [dimension, *["Model"] * has_model_column, "Boxes", *(_METRIC_TITLES[name] for name in metrics)]
    return Table(f"By {dimension.lower()}", header, rows, 1 + has_model_column)


def _format_metric(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def _classify_difference(difference: MetricDifference) -> str:
    return "better" if difference.low > 0 else "worse" if difference.high < 0 else "no clear difference"
