"""Greedy matching of detections to ground-truth boxes, as in COCO, at an IoU threshold of 0.5."""

from dataclasses import dataclass
from itertools import compress

import numpy as np
from faster_coco_eval.core import mask
from numpy.typing import NDArray

from dyolo_ros.evaluation.datasets.dataset import LabelledImage
from dyolo_ros.evaluation.metrics.average_precision import convert_xyxy_to_xywh
from dyolo_ros.perception.detections import Detections

UNMATCHED_INDEX = -1
BACKGROUND_CLASS = ""  # the class name of a missing label or a missing detection
_MIN_IOU = 0.5


@dataclass(frozen=True)
class Matches:
    """The result of matching one frame's N detections to its M labels."""

    labels: LabelledImage
    detections: Detections
    is_true_positive: NDArray[np.bool_]  # (N,) matches a label of the same class
    is_false_positive: NDArray[np.bool_]  # (N,) matches neither such a label nor an ignore region
    is_false_negative: NDArray[np.bool_]  # (M,) is not ignored, and matches no detection of the same class
    # (N,) the matched label, or else a false negative of another class, or else UNMATCHED_INDEX
    label_indices: NDArray[np.int64]

    @property
    def labelled_classes(self) -> list[str]:
        """Return the ground-truth class of each detection, or `BACKGROUND_CLASS` if it is unmatched."""
        return [
            BACKGROUND_CLASS if index == UNMATCHED_INDEX else self.labels.names[index]
            for index in self.label_indices.tolist()
        ]

    @property
    def detected_classes(self) -> dict[int, str]:
        """Return the detected class of each matched label, by label index."""
        return dict(zip(self.label_indices.tolist(), self.detections.names, strict=True))

    def get_confusion_pairs(self) -> list[tuple[str, str]]:
        """Return (labelled class, detected class) for each scored detection and each undetected label."""
        detection_pairs = compress(
            zip(self.labelled_classes, self.detections.names, strict=True),
            self.is_true_positive | self.is_false_positive,
        )
        undetected_indices = (
            set(np.flatnonzero(self.is_false_negative).tolist()) - self.detected_classes.keys()
        )
        return [
            *detection_pairs,
            *((self.labels.names[index], BACKGROUND_CLASS) for index in undetected_indices),
        ]


def match_detections(labels: LabelledImage, detections: Detections) -> Matches:
    """Match `detections` to `labels` by descending score. Both must use the same class name spelling."""
    ious = np.zeros((len(detections), len(labels.names)))
    if ious.size:  # for an ignore region, the value is the intersection over the detection's area
        ious = mask.iou(
            convert_xyxy_to_xywh(detections.xyxy),
            convert_xyxy_to_xywh(labels.xyxy),
            labels.ignored.astype(int).tolist(),
        )
    is_same_class = np.array(detections.names, str)[:, None] == np.array(labels.names, str)
    score_order = np.argsort(-detections.scores, kind="stable")

    same_class_indices = _assign_columns(ious * (is_same_class & ~labels.ignored), score_order)
    is_true_positive = same_class_indices != UNMATCHED_INDEX
    is_false_positive = ~is_true_positive & ~((ious >= _MIN_IOU) & is_same_class & labels.ignored).any(1)
    is_false_negative = ~labels.ignored
    is_false_negative[same_class_indices[is_true_positive]] = False
    other_class_indices = _assign_columns(
        ious * (is_false_positive[:, None] & is_false_negative), score_order
    )
    label_indices = np.where(is_true_positive, same_class_indices, other_class_indices)
    return Matches(labels, detections, is_true_positive, is_false_positive, is_false_negative, label_indices)


def _assign_columns(ious: NDArray[np.float64], row_order: NDArray[np.int64]) -> NDArray[np.int64]:
    """Assign to each row of `ious`, in `row_order`, the unassigned column with the highest IoU."""
    columns = np.full(len(ious), UNMATCHED_INDEX)
    is_unassigned = np.ones(ious.shape[1], bool)
    for row in row_order[ious[row_order].max(1, initial=0) >= _MIN_IOU]:
        best_column = int(np.argmax(ious[row] * is_unassigned))
        if is_unassigned[best_column] and ious[row, best_column] >= _MIN_IOU:
            columns[row], is_unassigned[best_column] = best_column, False
    return columns
