"""Synthetic labels and detections for the metric tests."""

from pathlib import Path

import numpy as np

from dyolo_ros.evaluation.datasets.dataset import LabelledImage
from dyolo_ros.perception.detections import Detections

CLASS_NAMES = ("bus", "car", "person")


def make_labels(*boxes):
    """Build a `LabelledImage` from `boxes`, each (name, xyxy), or (name, xyxy, True) if it is ignored."""
    xyxy = np.array([box[1] for box in boxes], np.float32).reshape(-1, 4)
    ignored = np.array([len(box) > 2 for box in boxes], bool)
    return LabelledImage(Path(), xyxy, tuple(box[0] for box in boxes), ignored)


def make_detections(*boxes, class_names=CLASS_NAMES):
    """Build `Detections` from `boxes`, each (name, xyxy, score)."""
    boxes = sorted(boxes, key=lambda box: -box[2])
    return Detections(
        np.array([box[1] for box in boxes], np.float32).reshape(-1, 4),
        np.array([box[2] for box in boxes], np.float32),
        np.array([class_names.index(box[0]) for box in boxes], np.int64),
        class_names,
    )


def generate_random_frames(seed, frame_count=30):
    """Return the labels and the detections of `frame_count` random frames.

    They cover all box sizes, crowds, empty frames, tied scores and more than 100 detections of one class.
    """
    rng = np.random.default_rng(seed)

    def generate_box():
        top_left = rng.uniform(0, 400, 2)
        return str(rng.choice(CLASS_NAMES)), np.r_[top_left, top_left + np.exp(rng.uniform(2, 5.3, 2))]

    labels, detections = [], []
    for frame_index in range(frame_count):
        label_boxes = [(*generate_box(), *[True][: rng.random() < 0.1]) for _ in range(rng.integers(8))]
        jittered_boxes = [
            (name, xyxy + rng.normal(0, 0.06, 4) * (xyxy[2:] - xyxy[:2]).min())
            for name, xyxy, *_ in label_boxes * 2
        ]
        random_boxes = [generate_box() for _ in range(400 if frame_index == 3 else rng.integers(4))]
        scored_boxes = [
            (*box, round(rng.random(), 2)) for box in jittered_boxes + random_boxes if rng.random() < 0.8
        ]
        labels.append(make_labels(*label_boxes))
        detections.append(make_detections(*scored_boxes))
    return labels, detections
