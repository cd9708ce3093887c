"""Pass/fail thresholds on evaluation metrics, for use in CI."""

from collections.abc import Sequence
from dataclasses import dataclass

from dyolo_ros.errors import InputError
from dyolo_ros.evaluation.summary import EvaluationSummary

METRIC_NAMES = ("ap50", "ap50_95", "pooled_ap50", "precision", "recall")
_MIN_SCORED_FRACTION = 0.95  # of the labelled frames; below it, the metrics are not representative


@dataclass(frozen=True)
class ThresholdCheck:
    """The result of one threshold comparison. The fields are JSON keys."""

    text: str
    passed: bool


class MetricThresholds:
    """The thresholds that every model configuration must meet.

    Args:
        minimums: Lower bounds, each as `recall=0.8`, or as `0.5` for AP50.
        max_latency_ms: The upper bound of the p95 latency, or None.
    """

    def __init__(self, minimums: Sequence[str], max_latency_ms: float | None) -> None:
        self.minimums = [_parse_minimum(text) for text in minimums]
        self._max_latency_ms = max_latency_ms

    def check_summary(self, summary: EvaluationSummary, labelled_frame_count: int) -> list[ThresholdCheck]:
        """Check every result of `summary` against every threshold. An undefined metric fails.

        With `minimums`, a failed check is added if too few of the `labelled_frame_count` frames were scored.
        """
        checks = []
        for result in summary.results:
            for metric, minimum in self.minimums:
                value = getattr(result.accuracy, metric, None)
                value_text = "undefined" if value is None else f"{value:.4f}"
                text = f"{result.name}: {metric} is {value_text}, and must be at least {minimum:g}"
                checks.append(ThresholdCheck(text, value is not None and value >= minimum))
            if (limit_ms := self._max_latency_ms) is not None:
                value = result.latency_ms["p95"]
                text = f"{result.name}: p95 latency is {value:.1f} ms, and must be at most {limit_ms:g}"
                checks.append(ThresholdCheck(text, value <= limit_ms))
        if self.minimums and summary.scored_frames < _MIN_SCORED_FRACTION * labelled_frame_count:
            text = f"only {summary.scored_frames} of {labelled_frame_count} labelled frames were scored"
            checks.append(ThresholdCheck(text, False))
        return checks


def _parse_minimum(text: str) -> tuple[str, float]:
    metric, _, value_text = text.rpartition("=")
    metric = metric.strip().lower().replace("-", "_").replace(":", "_") or "ap50"
    try:
        if metric in METRIC_NAMES and 0 <= float(value_text) <= 1:
            return metric, float(value_text)
    except ValueError:
        pass
    raise InputError(
        f"--fail-under must be a number from 0 to 1 or METRIC=NUMBER, got {text!r}; "
        f"the metrics are {', '.join(METRIC_NAMES)}"
    )
