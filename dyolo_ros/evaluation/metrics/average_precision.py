"""COCO average precision (AP)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster
from numpy.typing import NDArray

from dyolo_ros.evaluation.datasets.dataset import LabelledImage
from dyolo_ros.model_files.class_names import normalise_class_name
from dyolo_ros.perception.detections import Detections

MIN_SCORE = 0.001  # the score threshold for AP, independent of the operating threshold
MAX_DETECTIONS_PER_CLASS = 100  # per image, as in COCO
RECALL_THRESHOLDS = np.linspace(0, 1, 101)
AREA_RANGES = {"small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, 1e10)}  # in source pixels
_FULL_AREA_RANGE = (0, 1e10)
_AreaRanges = Mapping[str, tuple[float, float]]


@dataclass(frozen=True)
class AveragePrecision:
    """The AP of each class that has a ground-truth box. The means are None if no class has one."""

    box_counts: dict[str, int]
    precision: dict[str, NDArray[np.float64]]  # (10, 101): by IoU from 0.5 to 0.95, and by RECALL_THRESHOLDS

    @property
    def ap50(self) -> dict[str, float]:
        return {name: float(curves[0].mean()) for name, curves in self.precision.items()}

    @property
    def ap50_95(self) -> dict[str, float]:
        return {name: float(curves.mean()) for name, curves in self.precision.items()}

    @property
    def mean_ap50(self) -> float | None:
        return _compute_mean(self.ap50)

    @property
    def mean_ap50_95(self) -> float | None:
        return _compute_mean(self.ap50_95)

    @property
    def pooled_ap50(self) -> float | None:
        """Return the mean AP50 weighted by `box_counts`, which varies less when a class has few boxes."""
        return _compute_mean(self.ap50, self.box_counts)


def compute_average_precision(
    labels: Sequence[LabelledImage], detections: Sequence[Detections], classes: Sequence[str] | None = None
) -> AveragePrecision:
    """Compute the AP over all images.

    Args:
        labels: The ground truth of each image.
        detections: The detections of each image, thresholded at `MIN_SCORE`.
        classes: The classes to score. None selects every class in `labels`.
    """
    return compute_average_precision_by_subset(labels, detections, classes, {})["all"]


def compute_average_precision_by_subset(
    labels: Sequence[LabelledImage],
    detections: Sequence[Detections],
    classes: Sequence[str] | None,
    image_groups: Mapping[str, Sequence[int]],
) -> dict[str, AveragePrecision]:
    """Compute the AP over all objects, by object area and by image group.

    Args:
        labels: The ground truth of each image.
        detections: The detections of each image, thresholded at `MIN_SCORE`.
        classes: The classes to score. None selects every class in `labels`.
        image_groups: Indices into `labels`, by group name.

    Returns:
        The AP for the key "all", and for each key of `AREA_RANGES` and of `image_groups`.
    """
    subsets: list[tuple[Sequence[int], _AreaRanges]] = [
        (range(len(labels)), {"all": _FULL_AREA_RANGE, **AREA_RANGES}),
        *((indices, {group_name: _FULL_AREA_RANGE}) for group_name, indices in image_groups.items()),
    ]
    results = {name: AveragePrecision({}, {}) for _, area_ranges in subsets for name in area_ranges}
    labelled_classes = {name for image in labels for name in image.names}
    for class_name in sorted(labelled_classes) if classes is None else map(normalise_class_name, classes):
        if class_name not in labelled_classes:
            continue
        coco_labels, coco_detections = _convert_class_to_coco(class_name, labels, detections)
        for image_indices, area_ranges in subsets:
            areas = [
                annotation["area"]
                for image_index in image_indices
                for annotation in coco_labels.imgToAnns[image_index]
                if not annotation["iscrowd"]
            ]
            if not areas:
                continue
            precision = _compute_precision(coco_labels, coco_detections, image_indices, area_ranges)
            for range_index, (subset_name, (min_area, max_area)) in enumerate(area_ranges.items()):
                if box_count := sum(min_area <= area <= max_area for area in areas):
                    results[subset_name].box_counts[class_name] = box_count
                    results[subset_name].precision[class_name] = precision[:, :, range_index]
    return results


def convert_xyxy_to_xywh(xyxy: NDArray[np.float32]) -> NDArray[np.float64]:
    """Convert (N, 4) corner coordinates to COCO's left, top, width and height."""
    corners = xyxy.astype(np.float64)
    return np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]])


def _convert_class_to_coco(
    class_name: str, labels: Sequence[LabelledImage], detections: Sequence[Detections]
) -> tuple[COCO, COCO]:
    """Convert the `labels` and `detections` of `class_name`. One class at a time limits memory use."""
    class_masks = {
        names: np.array([normalise_class_name(name) == class_name for name in names], bool)
        for names in {image_detections.class_names for image_detections in detections}
    }
    label_boxes, detection_boxes = [], []
    for image, image_detections in zip(labels, detections, strict=True):
        label_indices = [index for index, name in enumerate(image.names) if name == class_name]
        label_boxes.append((image.xyxy[label_indices], image.ignored[label_indices].astype(int)))
        indices = np.flatnonzero(class_masks[image_detections.class_names][image_detections.class_ids])
        score_order = np.argsort(-image_detections.scores[indices], kind="stable")
        top_indices = indices[score_order[:MAX_DETECTIONS_PER_CLASS]]
        detection_boxes.append((image_detections.xyxy[top_indices], image_detections.scores[top_indices]))
    return _build_coco_index(label_boxes, "iscrowd"), _build_coco_index(detection_boxes, "score")


def _build_coco_index(image_boxes: Sequence[tuple[NDArray[np.float32], NDArray[Any]]], key: str) -> COCO:
    """Build a single-class `COCO` from each image's boxes and their values for the annotation field `key`."""
    xyxy, values = zip(*image_boxes, strict=True)
    image_ids = np.repeat(np.arange(len(image_boxes)), list(map(len, values))).tolist()
    boxes = convert_xyxy_to_xywh(np.concatenate(xyxy)).tolist()
    rows = zip(image_ids, boxes, np.concatenate(values).tolist(), strict=True)
    annotations = [
        {
            "id": box_id,
            "image_id": image_id,
            "category_id": 1,
            "bbox": box,
            "area": box[2] * box[3],
            key: value,
        }
        for box_id, (image_id, box, value) in enumerate(rows, 1)
    ]
    images = [{"id": image_id} for image_id in range(len(image_boxes))]
    return COCO({"images": images, "categories": [{"id": 1}], "annotations": annotations})


def _compute_precision(
    coco_labels: COCO, coco_detections: COCO, image_indices: Sequence[int], area_ranges: _AreaRanges
) -> NDArray[np.float64]:
    """Return the precision, indexed by IoU threshold, recall threshold and entry of `area_ranges`."""
    evaluator = COCOeval_faster(coco_labels, coco_detections, "bbox", print_function=lambda *_: None)
    evaluator.params.imgIds, evaluator.params.maxDets = list(image_indices), [MAX_DETECTIONS_PER_CLASS]
    evaluator.params.areaRng = list(map(list, area_ranges.values()))
    evaluator.evaluate()
    evaluator.accumulate()
    return np.asarray(evaluator.eval["precision"])[:, :, 0, :, 0]


def _compute_mean(values: dict[str, float], weights: dict[str, int] | None = None) -> float | None:
    if not values:
        return None
    ordered_weights = [weights[name] if weights else 1 for name in values]
    return float(np.average(list(values.values()), weights=ordered_weights))
