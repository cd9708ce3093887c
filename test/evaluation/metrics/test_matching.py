from support.synthetic_boxes import make_detections, make_labels

from dyolo_ros.evaluation.metrics.matching import UNMATCHED_INDEX, match_detections


def test_matching_distinguishes_true_positives_duplicates_misclassifications_and_ignore_regions():
    car_box, bus_box, crowd_box = (0, 0, 10, 10), (20, 0, 40, 10), (0, 50, 100, 100)
    matches = match_detections(
        make_labels(("car", car_box), ("bus", bus_box), ("person", crowd_box, True)),
        make_detections(
            ("car", car_box, 0.9),
            ("car", car_box, 0.8),
            ("car", bus_box, 0.7),
            ("person", (5, 55, 15, 75), 0.6),
        ),
    )
    assert matches.is_true_positive.tolist() == [True, False, False, False]
    assert matches.is_false_positive.tolist() == [False, True, True, False]
    assert matches.is_false_negative.tolist() == [False, True, False]
    assert matches.label_indices.tolist() == [0, UNMATCHED_INDEX, 1, UNMATCHED_INDEX]
