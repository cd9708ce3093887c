import pytest
from support.detectors import make_scene, write_constant_detector

from dyolo_ros import Pipeline
from dyolo_ros.errors import InputError
from dyolo_ros.perception.stream import Stream

CLASS_NAMES = ("person", "motorbike", "Car", "bus", "truck")


def make_cell(x, **scores_by_name):
    return [x, 50, 20, 20, *(scores_by_name.get(name, 0) for name in CLASS_NAMES)]


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    cells = [
        make_cell(20, Car=0.4, truck=0.5),
        make_cell(21, bus=0.3),
        make_cell(70, person=0.35, motorbike=0.8),
        make_cell(120, bus=0.22),
    ]
    return write_constant_detector(tmp_path_factory.mktemp("models") / "model.onnx", cells, CLASS_NAMES)


def test_overlapping_vehicles_are_merged_and_a_rider_keeps_a_box(model_path):
    assert Pipeline(model_path)(make_scene()).names == ["motorbike", "truck", "person"]


@pytest.mark.parametrize(
    "scores",
    [
        {"person": 0.4, "bus": 0.2, "truck": 0.6},
        " person = .4,bus=0.2, truck=0.6,",
        ["person=0.4", "bus=0.2", "truck=0.6"],
    ],
)
def test_class_thresholds_apply_before_merging_with_and_without_tracking(model_path, scores):
    pipeline = Pipeline(model_path, class_min_scores=scores)
    assert (
        pipeline(make_scene()).names == Stream(pipeline)(make_scene(), 0).names == ["motorbike", "Car", "bus"]
    )
    assert pipeline.lowest_min_score == 0.2
    assert pipeline(make_scene(), min_score=0.45).names == ["motorbike", "truck"]


@pytest.mark.parametrize(
    ("scores", "expected_message"),
    [
        ("tram=0.2", "no class 'tram'"),
        ("bus", "CLASS=SCORE"),
        ("bus=20", "from 0 to 1"),
        ({"bus": float("nan")}, "from 0 to 1"),
        ("bus=0,2", "CLASS=SCORE"),
        ("bus=0.2,bus=0.3", "twice"),
    ],
)
def test_invalid_class_thresholds_are_rejected(model_path, scores, expected_message):
    with pytest.raises(InputError, match=expected_message):
        Pipeline(model_path, class_min_scores=scores)
