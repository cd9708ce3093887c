import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from support.synthetic_boxes import CLASS_NAMES, generate_random_frames, make_detections, make_labels

from dyolo_ros.evaluation.metrics.average_precision import (
    compute_average_precision,
    compute_average_precision_by_subset,
)


def make_annotation(image_id, class_name, xyxy, **extra_fields):
    left, top, right, bottom = xyxy.tolist()
    bbox = [left, top, right - left, bottom - top]
    return {
        "image_id": image_id,
        "category_id": CLASS_NAMES.index(class_name),
        "bbox": bbox,
        "area": bbox[2] * bbox[3],
        **extra_fields,
    }


def run_pycocotools(labels, detections):
    """Score `detections` against `labels` with the reference implementation, and return its `COCOeval`."""
    annotations = [
        make_annotation(image_id, name, xyxy, iscrowd=int(ignored))
        for image_id, image in enumerate(labels)
        for name, xyxy, ignored in zip(image.names, image.xyxy, image.ignored, strict=True)
    ]
    ground_truth = COCO()
    ground_truth.dataset = {
        "info": {},
        "images": [{"id": image_id} for image_id in range(len(labels))],
        "categories": [{"id": class_id} for class_id in range(len(CLASS_NAMES))],
        "annotations": [{**annotation, "id": box_id} for box_id, annotation in enumerate(annotations, 1)],
    }
    ground_truth.createIndex()
    results = [
        make_annotation(image_id, name, xyxy, score=float(score))
        for image_id, boxes in enumerate(detections)
        for name, xyxy, score in zip(boxes.names, boxes.xyxy, boxes.scores, strict=True)
    ]
    evaluation = COCOeval(ground_truth, ground_truth.loadRes(results), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return evaluation


@pytest.mark.parametrize("seed", range(3))
def test_ap_matches_pycocotools(seed):
    labels, detections = generate_random_frames(seed)
    reference = run_pycocotools(labels, detections)
    ap_by_subset = compute_average_precision_by_subset(labels, detections, None, {})
    metrics = [
        ap_by_subset["all"].mean_ap50,
        *(ap_by_subset[size].mean_ap50_95 for size in ("all", "small", "medium", "large")),
    ]
    assert metrics == pytest.approx(reference.stats[[1, 0, 3, 4, 5]], abs=1e-6)
    expected_class_aps = reference.eval["precision"][0, :, :, 0, -1].mean(0)
    assert list(ap_by_subset["all"].ap50.values()) == pytest.approx(expected_class_aps, abs=1e-6)
    assert 0.1 < ap_by_subset["all"].mean_ap50 < 0.9


@pytest.mark.parametrize("seed", range(3))
def test_image_group_ap_equals_ap_of_its_images(seed):
    labels, detections = generate_random_frames(seed)
    image_groups = {"odd": range(1, len(labels), 2), "single": [4]}
    ap_by_subset = compute_average_precision_by_subset(labels, detections, None, image_groups)
    for name, indices in image_groups.items():
        expected = compute_average_precision(
            [labels[index] for index in indices], [detections[index] for index in indices]
        )
        assert ap_by_subset[name].box_counts == expected.box_counts != ap_by_subset["all"].box_counts
        assert ap_by_subset[name].ap50_95 == pytest.approx(expected.ap50_95)


def test_pooled_ap_weights_normalised_classes_by_box_count():
    car_boxes = [("car", (x, 0, x + 10, 10)) for x in (0, 20, 40)]
    labels = make_labels(*car_boxes, ("person", (0, 50, 10, 70)))
    detections = make_detections(
        *[("Cars", xyxy, 0.9) for _, xyxy in car_boxes], class_names=("Cars", "Pedestrian")
    )
    ap = compute_average_precision([labels], [detections])
    assert ap.ap50 == pytest.approx({"car": 1, "person": 0})
    assert (ap.mean_ap50, ap.pooled_ap50) == pytest.approx((0.5, 0.75))


def test_ap_is_none_without_ground_truth_boxes():
    ap = compute_average_precision([make_labels()], [make_detections(("car", (0, 0, 9, 9), 0.5))], ["car"])
    assert (ap.mean_ap50, ap.pooled_ap50, ap.ap50) == (None, None, {})
