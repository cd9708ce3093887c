from dataclasses import replace

import numpy as np
import pytest
from support.synthetic_boxes import generate_random_frames

from dyolo_ros.evaluation.metrics.average_precision import compute_average_precision
from dyolo_ros.evaluation.metrics.bootstrap import WeightedScorer, compute_metric_differences


@pytest.mark.parametrize("seed", range(3))
def test_unit_weights_reproduce_ap(seed):
    labels, detections = generate_random_frames(seed)
    ap = compute_average_precision(labels, detections)
    metrics = WeightedScorer(labels, detections, detections).compute_metrics(np.ones(len(labels), int))
    assert metrics[:2] == pytest.approx([ap.mean_ap50, ap.pooled_ap50], abs=1e-6)


def test_interval_is_zero_for_identical_model_and_negative_for_degraded_model():
    labels, baseline_detections = generate_random_frames(0)
    degraded_detections = [
        replace(detections, xyxy=detections.xyxy + 1000 * (index % 2))
        for index, detections in enumerate(baseline_detections)
    ]
    scorers = [
        WeightedScorer(labels, detections, detections)
        for detections in (baseline_detections, baseline_detections, degraded_detections)
    ]
    identical_differences, degraded_differences = compute_metric_differences(scorers, np.arange(len(labels)))
    assert (identical_differences["ap50"].low, identical_differences["ap50"].high) == (0, 0)
    assert (
        degraded_differences["pooled_ap50"].low
        < degraded_differences["pooled_ap50"].value
        < degraded_differences["pooled_ap50"].high
        < 0
    )
    assert degraded_differences["recall"].high < 0
