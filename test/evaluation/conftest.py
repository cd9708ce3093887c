import json

import pytest
from support import bags, labelled
from support.detectors import write_red_detector
from support.labelled import RED_BOX


@pytest.fixture(scope="session")
def red_model_path(tmp_path_factory):
    """Write a model that detects the red rectangle of `make_scene` as a car."""
    return write_red_detector(tmp_path_factory.mktemp("models") / "red.onnx")


@pytest.fixture
def run_eval(dyolo, red_model_path, tmp_path):
    """Return a function that runs `dyolo eval --json`, and adds `json` and `accuracy` to the result."""

    def run_command(source, *options, model=red_model_path):
        json_path = tmp_path / "metrics.json"
        json_path.unlink(missing_ok=True)
        result = dyolo("eval", source, "--json", json_path, "--model", model, *options)
        if json_path.exists():
            result.json = json.loads(json_path.read_text())
            result.accuracy = result.json["results"][0]["accuracy"]
        return result

    return run_command


@pytest.fixture
def car_dataset(tmp_path):
    """Write four images with one car each. The red model has three true positives and one false positive."""
    boxes_by_stem = {stem: [("Car", RED_BOX)] for stem in "abc"} | {"d": [("car", (0, 0, 20, 20))]}
    return labelled.write_voc_dataset(tmp_path / "dataset", boxes_by_stem)


@pytest.fixture
def write_bag(tmp_path):
    """Return a function that writes a bag with the frames 0, 25 and 50, followed by `extra_records`.

    The red rectangle moves far between these frames, so a label matches only the detection in its own frame.
    """

    def write_records(*extra_records):
        image_records = [bags.make_image_record(index) for index in (0, 25, 50)]
        return bags.write_mcap(tmp_path / "drive.mcap", [*image_records, *extra_records])

    return write_records
