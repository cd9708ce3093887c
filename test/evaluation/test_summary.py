"""The keys of `dyolo eval --json` and their order, which users' programs depend on.

The expected keys are those of format version 1. They are literals, so renaming a dataclass field fails here.
"""

from collections import defaultdict
from dataclasses import replace
from itertools import cycle

import pytest
from support import bags

from dyolo_ros.perception.stream import Stream

SCORE_KEYS = dict.fromkeys(["boxes", "ap50", "ap50_95", "pooled_ap50"])
CLASS_SCORE_KEYS = dict.fromkeys(["boxes", "ap50", "ap50_95", "precision", "recall", "curve"])
DIFFERENCE_KEYS = dict.fromkeys(["value", "low", "high"])
DIFFERENCES_KEYS = dict.fromkeys(["ap50", "pooled_ap50", "precision", "recall"], DIFFERENCE_KEYS)
CHECK_KEYS = dict.fromkeys(["text", "passed"])
VISIBILITY_BINS = ["0 to 0.25", "0.25 to 0.5", "0.5 to 0.75", "0.75 to 1"]
DATASET_STAGES = ["resize", "visibility", "inference", "nms"]
BAG_STAGES = [*DATASET_STAGES, "tracking"]


@pytest.fixture(autouse=True)
def override_visibility(monkeypatch):
    """Put consecutive frames in consecutive visibility bins, since an empty bin has no key."""
    process_frame = Stream.process_prepared_frame
    visibilities_by_pipeline = defaultdict(lambda: cycle([0.1, 0.3, 0.6, 0.9]))

    def process_with_visibility(stream, *args, **kwargs):
        visibility = next(visibilities_by_pipeline[stream.pipeline])
        return replace(process_frame(stream, *args, **kwargs), visibility=visibility)

    monkeypatch.setattr(Stream, "process_prepared_frame", process_with_visibility)


def list_key_paths(value, prefix=""):
    """Return the path of every key in the JSON `value`, in document order."""
    paths = []
    if isinstance(value, list):
        for index, item in enumerate(value):
            paths += list_key_paths(item, f"{prefix}[{index}]")
    elif isinstance(value, dict):
        for key, item in value.items():
            if key != "activities":  # added after format version 1; see test_activity.py
                paths += [f"{prefix}.{key}", *list_key_paths(item, f"{prefix}.{key}")]
    return paths


def make_expected_accuracy(differences):
    return {
        **SCORE_KEYS,
        "precision": None,
        "recall": None,
        "classes": {"car": CLASS_SCORE_KEYS},
        "by_size": dict.fromkeys(["small", "medium", "large"], SCORE_KEYS),
        "by_visibility": dict.fromkeys(VISIBILITY_BINS, SCORE_KEYS),
        "confusion": None,
        "differences": differences,
    }


def make_expected_result(stages, accuracy):
    return {
        "name": None,
        "settings": dict.fromkeys(["model", "dehaze", "min_score", "class_min_scores", "backend"]),
        "objects": {"car": None},
        "latency_ms": dict.fromkeys(["median", "p95", "max"]),
        "stage_ms": dict.fromkeys(stages),
        "accuracy": accuracy,
    }


def make_expected_timelines(configuration_names):
    series = dict.fromkeys(configuration_names)
    return {
        "/front/image_raw": {"seconds": None, "visibility": None, "objects": series, "latency_ms": series}
    }


def make_expected_summary(results, timelines, checks):
    return {
        "source": None,
        "frames": None,
        "scored_frames": None,
        "skipped": dict.fromkeys(["blank", "unreadable", "before_keyframe"]),
        "notes": None,
        "results": results,
        "timelines": timelines,
        "checks": checks,
    }


def test_dataset_json_has_released_keys_in_order(run_eval, car_dataset):
    results = [make_expected_result(DATASET_STAGES, make_expected_accuracy({}))]
    expected = make_expected_summary(results, {}, [])
    assert list_key_paths(run_eval(car_dataset).json) == list_key_paths(expected)


def test_labelled_bag_comparison_json_has_released_keys_in_order(run_eval, write_bag):
    label_records = [
        bags.make_ground_truth_record(index, [("car", bags.get_red_box(index))]) for index in (0, 25, 50, 55)
    ]
    bag_path = write_bag(bags.make_image_record(55), *label_records)
    result = run_eval(bag_path, "--min-score", 0.3, "--min-score", 0.5, "--fail-under", 0.1)
    results = [
        make_expected_result(BAG_STAGES, make_expected_accuracy(differences))
        for differences in ({}, DIFFERENCES_KEYS)
    ]
    timelines = make_expected_timelines(["red, min-score 0.3", "red, min-score 0.5"])
    expected = make_expected_summary(results, timelines, [CHECK_KEYS, CHECK_KEYS])
    assert list_key_paths(result.json) == list_key_paths(expected)


def test_unlabelled_bag_json_has_released_keys_in_order(run_eval, write_bag):
    results = [make_expected_result(BAG_STAGES, None)]
    expected = make_expected_summary(results, make_expected_timelines(["red"]), [])
    assert list_key_paths(run_eval(write_bag()).json) == list_key_paths(expected)
