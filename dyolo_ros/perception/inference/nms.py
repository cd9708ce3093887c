"""Score thresholding and non-maximum suppression (NMS)."""

import cv2
import numpy as np
from numpy.typing import NDArray

from dyolo_ros.imaging.image import ImageSize
from dyolo_ros.model_files.class_names import get_class_group_ids
from dyolo_ros.model_files.conventions import ClassGrouping, Suppression
from dyolo_ros.perception.inference.thresholds import ScoreThresholds
from dyolo_ros.perception.tracking.association import compute_iou_matrix

_MAX_CANDIDATES = 3000
_MIN_BOX_SIDE = 0.5  # in pixels of the network input
_CLASS_DUPLICATE_IOU = 0.7  # above which Ultralytics treats two boxes of one class as one object
_DEFAULT_SUPPRESSION = Suppression()


def filter_and_suppress_boxes(
    output: NDArray[np.float32],
    image_size: ImageSize,
    class_names: tuple[str, ...],
    thresholds: ScoreThresholds,
    suppression: Suppression = _DEFAULT_SUPPRESSION,
) -> tuple[NDArray[np.float32], NDArray[np.float32], NDArray[np.int64]]:
    """Threshold the boxes in `output`, clip them to the image and apply NMS within each class group.

    Args:
        output: Shape (4 + class count, cell count). The rows are centre x, centre y, width, height and
            one score per class.
        image_size: The size of the network input without its padding.
        class_names: The model's classes.
        thresholds: The score thresholds of each class.
        suppression: The NMS settings. By default, a car, a bus and a truck suppress each other. With another
            grouping, they are merged after the NMS.

    Returns:
        The boxes as xyxy, their scores and their class ids. The reported boxes come first and the other
        candidates second, each in descending score order. A candidate never suppresses a reported box.
    """
    flat_indices = np.flatnonzero(output[4:] >= thresholds.candidate[:, None])
    if suppression.best_class_only:
        class_ids, cell_indices = np.divmod(flat_indices, output.shape[1])
        flat_indices = flat_indices[class_ids == output[4:].argmax(axis=0)[cell_indices]]
    scores = output[4:].reshape(-1)[flat_indices]
    class_ids, cell_indices = np.divmod(flat_indices, output.shape[1])
    order = np.lexsort((-scores, scores < thresholds.reported[class_ids]))[:_MAX_CANDIDATES]
    scores, class_ids = scores[order], class_ids[order]
    boxes = np.asarray(output[:4].take(cell_indices[order], 1))
    centres, half_sizes = boxes[:2], 0.5 * boxes[2:]
    max_xy = np.array([[image_size.width], [image_size.height]], np.float32)
    top_left, bottom_right = np.maximum(centres - half_sizes, 0), np.minimum(centres + half_sizes, max_xy)
    box_sizes = bottom_right - top_left
    has_min_size = np.minimum(*box_sizes) >= _MIN_BOX_SIDE

    xywh, kept_rows_by_group = np.concatenate([top_left, box_sizes]).T, [np.empty(0, np.intp)]
    if suppression.class_grouping is ClassGrouping.CONFUSABLE:
        group_ids = get_class_group_ids(class_names)[class_ids]
    else:  # as Ultralytics, which compares the boxes before clipping
        group_ids = class_ids * (suppression.class_grouping is ClassGrouping.EACH_CLASS)
        xywh = np.concatenate([centres - half_sizes, boxes[2:]]).T
    for group_id in set(group_ids.tolist()):
        rows = np.flatnonzero(has_min_size & (group_ids == group_id))
        priorities = (len(scores) - rows).tolist()
        kept_indices = cv2.dnn.NMSBoxes(xywh[rows].tolist(), priorities, 0.0, suppression.iou_threshold)
        kept_rows_by_group.append(rows[np.asarray(kept_indices, np.intp).reshape(-1)])
    rows = np.sort(np.concatenate(kept_rows_by_group))[: suppression.max_detections]
    xyxy = np.concatenate([top_left, bottom_right]).T
    if suppression.class_grouping is not ClassGrouping.CONFUSABLE:
        rows = rows[~_find_class_duplicates(xyxy[rows], class_ids[rows], get_class_group_ids(class_names))]
    return xyxy[rows], scores[rows], class_ids[rows]


def _find_class_duplicates(
    xyxy: NDArray[np.float32], class_ids: NDArray[np.int64], group_ids_by_class: NDArray[np.int64]
) -> NDArray[np.bool_]:
    """Return True for each box that repeats an earlier, retained box under another class of its group.

    Boxes of one class are not compared, because the model's own selection has already separated them.
    """
    group_ids, is_duplicate = group_ids_by_class[class_ids], np.zeros(len(xyxy), bool)
    is_pair = np.triu((group_ids[:, None] == group_ids) & (class_ids[:, None] != class_ids))
    if is_pair.any():
        boxes = xyxy.astype(np.float64)
        is_pair &= compute_iou_matrix(boxes, boxes) > _CLASS_DUPLICATE_IOU
    for index in np.flatnonzero(is_pair.any(axis=1)):
        if not is_duplicate[index]:
            is_duplicate |= is_pair[index]
    return is_duplicate
