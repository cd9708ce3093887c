"""Paired bootstrap confidence intervals for the difference between two models' metrics."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dyolo_ros.evaluation.datasets.dataset import LabelledImage
from dyolo_ros.evaluation.metrics.average_precision import MAX_DETECTIONS_PER_CLASS, RECALL_THRESHOLDS
from dyolo_ros.evaluation.metrics.matching import match_detections
from dyolo_ros.perception.detections import Detections

METRIC_NAMES = ("ap50", "pooled_ap50", "precision", "recall")
RESAMPLE_COUNT = 1000


@dataclass(frozen=True)
class MetricDifference:
    """A model's metric minus the baseline's, with a 95% confidence interval. The fields are JSON keys."""

    value: float
    low: float
    high: float


class WeightedScorer:
    """One model's precomputed matches, from which metrics are computed quickly for any frame weights.

    Args:
        labels: The ground truth of each frame.
        ap_detections: The detections of each frame at `MIN_SCORE`, for AP.
        thresholded_detections: The detections at the operating threshold, for precision and recall.
    """

    def __init__(
        self,
        labels: Sequence[LabelledImage],
        ap_detections: Sequence[Detections],
        thresholded_detections: Sequence[Detections],
    ) -> None:
        class_names = sorted({name for image in labels for name in image.names})
        self._box_counts = np.array(
            [
                [(~image.ignored[np.array(image.names, str) == name]).sum() for image in labels]
                for name in class_names
            ]
        )
        self._positive_counts = np.array(
            [
                (matches.is_true_positive.sum(), matches.is_false_positive.sum())
                for matches in map(match_detections, labels, thresholded_detections)
            ]
        ).T
        rows_by_class: dict[str, list[NDArray[np.float64]]] = {name: [] for name in class_names}
        for frame_index, (image, detections) in enumerate(zip(labels, ap_detections, strict=True)):
            matches, detected_names = match_detections(image, detections), np.array(detections.names, str)
            is_scored = matches.is_true_positive | matches.is_false_positive
            frame_indices = np.full(len(detected_names), frame_index)
            rows = np.column_stack([-detections.scores, frame_indices, matches.is_true_positive])
            for name in class_names:
                top_indices = np.flatnonzero(detected_names == name)[:MAX_DETECTIONS_PER_CLASS]
                rows_by_class[name].append(rows[top_indices[is_scored[top_indices]]])
        self._rankings = [_rank_detections(np.vstack(class_rows)) for class_rows in rows_by_class.values()]

    def compute_metrics(self, frame_weights: NDArray[np.int64]) -> NDArray[np.float64]:
        """Compute `METRIC_NAMES`, counting each frame `frame_weights` times. An undefined metric is NaN."""
        box_counts = self._box_counts @ frame_weights
        if not box_counts.any():
            return np.full(len(METRIC_NAMES), np.nan)
        class_aps = [
            _compute_weighted_ap(frame_weights[frame_indices], true_positive_ranks, box_count)
            for (frame_indices, true_positive_ranks), box_count in zip(
                self._rankings, box_counts, strict=True
            )
            if box_count
        ]
        pooled_ap = np.average(class_aps, weights=box_counts[box_counts > 0])
        true_positive_count, false_positive_count = self._positive_counts @ frame_weights
        detection_count = true_positive_count + false_positive_count
        precision = true_positive_count / detection_count if detection_count else np.nan
        return np.array([np.mean(class_aps), pooled_ap, precision, true_positive_count / box_counts.sum()])


def compute_metric_differences(
    scorers: Sequence[WeightedScorer], group_ids: NDArray[np.int64]
) -> list[dict[str, MetricDifference]]:
    """Compare each of `scorers[1:]` with `scorers[0]` on the same resamples.

    Args:
        scorers: One per model, with the baseline first.
        group_ids: The 0-based group of each frame. Correlated frames share a group, and are resampled
            together.

    Returns:
        For each of `scorers[1:]`, the differences by metric name. They are empty with only one group.
    """
    group_count, rng = int(group_ids.max()) + 1, np.random.default_rng(0)
    if group_count < 2:
        return [{} for _ in scorers[1:]]
    group_weights = [np.ones(group_count, np.int64)]  # the original sample, for the point estimate
    group_weights += [
        np.bincount(rng.integers(group_count, size=group_count), minlength=group_count)
        for _ in range(RESAMPLE_COUNT)
    ]
    metrics = np.array(
        [[scorer.compute_metrics(weights[group_ids]) for weights in group_weights] for scorer in scorers]
    )
    return [
        {
            name: MetricDifference(float(deltas[0]), *np.nanpercentile(deltas[1:], [2.5, 97.5]).tolist())
            for name, deltas in zip(METRIC_NAMES, (model_metrics - metrics[0]).T, strict=True)
            if not np.isnan(deltas[0])
        }
        for model_metrics in metrics[1:]
    ]


def _rank_detections(rows: NDArray[np.float64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Sort `rows` of (negated score, frame index, true positive flag) by descending score.

    Returns:
        The frame index of each detection up to the last true positive, and the true positives' ranks.
    """
    _, frame_indices, is_true_positive = rows[np.argsort(rows[:, 0], kind="stable")].T
    true_positive_ranks = np.flatnonzero(is_true_positive)
    return frame_indices[: true_positive_ranks.max(initial=-1) + 1].astype(np.int64), true_positive_ranks


def _compute_weighted_ap(
    detection_weights: NDArray[np.int64], true_positive_ranks: NDArray[np.int64], box_count: int
) -> float:
    true_positive_counts = np.cumsum(detection_weights[true_positive_ranks])
    detection_counts = np.cumsum(detection_weights)[true_positive_ranks]
    precision = np.append(true_positive_counts / np.maximum(detection_counts, 1), 0)
    interpolated_precision = np.maximum.accumulate(precision[::-1])[::-1]
    recall_indices = np.searchsorted(true_positive_counts / box_count, RECALL_THRESHOLDS)
    return float(interpolated_precision[recall_indices].mean())
