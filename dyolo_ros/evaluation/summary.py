"""The metrics of an evaluation run. None stands for an undefined metric.

`dyolo eval --json` serializes these dataclasses, so their field names and field order are its format.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from dyolo_ros.bags.skip_counter import SkipCounter
from dyolo_ros.evaluation.activity import CameraActivity
from dyolo_ros.evaluation.evaluator import Evaluator, ModelEvaluation, Timeline
from dyolo_ros.evaluation.metrics.average_precision import (
    AREA_RANGES,
    AveragePrecision,
    compute_average_precision_by_subset,
)
from dyolo_ros.evaluation.metrics.bootstrap import (
    MetricDifference,
    WeightedScorer,
    compute_metric_differences,
)
from dyolo_ros.evaluation.metrics.matching import BACKGROUND_CLASS

_VISIBILITY_BINS = ("0 to 0.25", "0.25 to 0.5", "0.5 to 0.75", "0.75 to 1")
_MIN_BOOTSTRAP_GROUP_COUNT = 10


@dataclass(frozen=True)
class SubsetScore:
    """The AP over a subset of the objects or of the frames."""

    boxes: int
    ap50: float | None  # the mean over classes
    ap50_95: float | None
    pooled_ap50: float | None


@dataclass(frozen=True)
class ClassScore:
    """The metrics of one class."""

    boxes: int
    ap50: float | None
    ap50_95: float | None
    precision: float | None
    recall: float | None
    curve: list[float]  # precision at an IoU of 0.5, for recalls from 0 to 1 in 100 steps


@dataclass(frozen=True)
class Accuracy(SubsetScore):
    """The metrics over all objects, and their breakdowns."""

    precision: float | None
    recall: float | None
    classes: dict[str, ClassScore]
    by_size: dict[str, SubsetScore]
    by_visibility: dict[str, SubsetScore]
    confusion: list[list[int]]  # labelled class by detected class; the last row and column are background
    differences: dict[str, MetricDifference] = field(default_factory=dict)  # relative to the first result


@dataclass(frozen=True)
class ModelResult:
    """The metrics of one model configuration."""

    name: str
    settings: dict[str, object]
    objects: dict[str, int]  # detection counts, by class name
    latency_ms: dict[str, float]  # median, p95 and max, excluding decoding
    stage_ms: dict[str, float]  # the mean of each stage
    accuracy: Accuracy | None


@dataclass(frozen=True)
class EvaluationSummary:
    """The results of all model configurations on one dataset or bag."""

    source: str
    frames: int  # the number of processed frames
    scored_frames: int
    skipped: SkipCounter
    notes: list[str]
    results: list[ModelResult]
    timelines: dict[str, Timeline]  # by image topic; empty for a dataset
    activities: dict[str, CameraActivity]  # likewise


def build_summary(evaluator: Evaluator, source: str, notes: Sequence[str]) -> EvaluationSummary:
    """Compute the metrics of a finished run.

    Args:
        evaluator: The evaluator, after `evaluate_samples`.
        source: The path of the dataset or bag.
        notes: The source's warnings, to which the evaluation's are appended.
    """
    results = [_build_model_result(evaluator, evaluation) for evaluation in evaluator.evaluations]
    notes = [*notes, *(evaluator.class_mapping.notes if evaluator.class_mapping else [])]
    accuracies = [result.accuracy for result in results if result.accuracy and result.accuracy.boxes]
    scored_count = len(evaluator.labels)
    if len(accuracies) > 1:
        # Adjacent frames of a bag are correlated, so they are resampled in blocks.
        block_size = math.isqrt(scored_count) if evaluator.timelines else 1
        group_ids = np.arange(scored_count) // block_size
        scorers = [
            WeightedScorer(evaluator.labels, evaluation.ap_detections, evaluation.thresholded_detections)
            for evaluation in evaluator.evaluations
        ]
        model_differences = compute_metric_differences(scorers, group_ids)
        for accuracy, differences in zip(accuracies[1:], model_differences, strict=True):
            accuracy.differences.update(differences)
        if group_ids[-1] + 1 < _MIN_BOOTSTRAP_GROUP_COUNT:
            notes.append("too few frames are labelled for reliable confidence intervals")
    notes += [f"{evaluator.skipped}; they are excluded from all metrics"] if evaluator.skipped else []
    processed_count = len(evaluator.evaluations[0].latency_seconds)
    return EvaluationSummary(
        source,
        processed_count,
        scored_count,
        evaluator.skipped,
        notes,
        results,
        evaluator.timelines,
        evaluator.activities,
    )


def _build_model_result(evaluator: Evaluator, evaluation: ModelEvaluation) -> ModelResult:
    pipeline, frame_count = evaluation.pipeline, len(evaluation.latency_seconds)
    settings: dict[str, object] = {
        "model": pipeline.model.name,
        "dehaze": pipeline.dehaze,
        "min_score": pipeline.min_score,
        "class_min_scores": dict(pipeline.class_min_scores),
        "backend": pipeline.runner.backend,
    }
    percentiles_ms = (1000 * np.percentile(evaluation.latency_seconds, [50, 95, 100])).tolist()
    class_mapping = evaluator.class_mapping
    return ModelResult(
        evaluation.name,
        settings,
        dict(sorted(evaluation.detection_counts.items(), key=lambda item: -item[1])),
        dict(zip(("median", "p95", "max"), percentiles_ms, strict=True)),
        {stage: 1000 * seconds / frame_count for stage, seconds in evaluation.stage_seconds.items()},
        _compute_accuracy(evaluator, evaluation, class_mapping.classes) if class_mapping else None,
    )


def _compute_accuracy(evaluator: Evaluator, evaluation: ModelEvaluation, classes: list[str]) -> Accuracy:
    visibility_groups = _group_frames_by_visibility(evaluator)
    ap_by_subset = compute_average_precision_by_subset(
        evaluator.labels, evaluation.ap_detections, classes, visibility_groups
    )
    ap, names = ap_by_subset["all"], [*classes, BACKGROUND_CLASS]
    confusion = np.array([[evaluation.confusion_counts[row, column] for column in names] for row in names])
    true_positive_counts = confusion.diagonal()[:-1]
    detection_counts, box_counts = confusion.sum(0)[:-1], confusion.sum(1)[:-1]
    class_scores = {
        name: ClassScore(
            int(box_counts[index]),
            ap.ap50.get(name),
            ap.ap50_95.get(name),
            _compute_ratio(true_positive_counts[index], detection_counts[index]),
            _compute_ratio(true_positive_counts[index], box_counts[index]),
            ap.precision[name][0].round(4).tolist() if name in ap.precision else [],
        )
        for index, name in enumerate(classes)
    }
    return Accuracy(
        **vars(_build_subset_score(ap)),
        precision=_compute_ratio(true_positive_counts.sum(), detection_counts.sum()),
        recall=_compute_ratio(true_positive_counts.sum(), box_counts.sum()),
        classes=class_scores,
        by_size={name: _build_subset_score(ap_by_subset[name]) for name in AREA_RANGES},
        by_visibility={name: _build_subset_score(ap_by_subset[name]) for name in visibility_groups},
        confusion=confusion.tolist(),
    )


def _group_frames_by_visibility(evaluator: Evaluator) -> dict[str, list[int]]:
    """Bin the frame indices by the first configuration's visibility, so that all share the same bins."""
    bin_count, frame_detections = len(_VISIBILITY_BINS), evaluator.evaluations[0].thresholded_detections
    bin_indices = np.minimum(
        [int(detections.visibility * bin_count) for detections in frame_detections], bin_count - 1
    )
    return {
        _VISIBILITY_BINS[index]: np.flatnonzero(bin_indices == index).tolist()
        for index in np.unique(bin_indices)
    }


def _build_subset_score(ap: AveragePrecision) -> SubsetScore:
    return SubsetScore(sum(ap.box_counts.values()), ap.mean_ap50, ap.mean_ap50_95, ap.pooled_ap50)


def _compute_ratio(numerator: int, denominator: int) -> float | None:
    return float(numerator / denominator) if denominator else None
