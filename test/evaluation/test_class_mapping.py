from support.detectors import write_constant_detector
from support.labelled import RED_BOX, write_voc_dataset


def test_class_missing_from_model_is_reported_and_not_scored(run_eval, tmp_path):
    root = write_voc_dataset(tmp_path / "dataset", {"a": [("Van", RED_BOX)], "b": [("Automobile", RED_BOX)]})
    result = run_eval(root)
    assert list(result.accuracy["classes"]) == ["car"]
    assert "'van' is not scored, since red lacks it" in result.err and "a.xml:2" in result.err
    assert result.accuracy["precision"] == 0.5
    for options, expected_box_count in ((("--alias", "VAN=cars"), 2), (("--ignore", "van"), 1)):
        accuracy = run_eval(root, *options).accuracy
        assert (accuracy["boxes"], accuracy["precision"]) == (expected_box_count, 1)
    assert "a class of the labels or of a model, got 'vna'" in run_eval(root, "--alias", "vna=car").err


def test_models_are_compared_on_their_common_classes(run_eval, tmp_path):
    root = write_voc_dataset(tmp_path / "dataset")
    other_model_path = write_constant_detector(
        tmp_path / "other.onnx", [[70, 50, 40, 40, 0.8, 0.1]], ("Pedestrian", "Cars")
    )
    model_results = run_eval(root, "--model", other_model_path).json["results"]
    assert [list(result["accuracy"]["classes"]) for result in model_results] == [["car"], ["car"]]
    single_model_accuracy = run_eval(root, model=other_model_path).accuracy
    assert single_model_accuracy["confusion"] == [[0, 1, 0], [0, 0, 1], [0, 1, 0]]  # car, person, background
    assert (
        "no class is shared" in run_eval(write_voc_dataset(tmp_path / "dogs", {"a": [("dog", RED_BOX)]})).err
    )
