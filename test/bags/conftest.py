import pytest
from support import bags
from support.detectors import write_red_detector


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    return write_red_detector(tmp_path_factory.mktemp("models") / "red.onnx")


@pytest.fixture
def run_replay(dyolo, model_path, tmp_path):
    def run_dyolo_replay(source, *options, output_name="out"):
        result = dyolo("replay", source, "--out", tmp_path / output_name, "--model", model_path, *options)
        result.output_path = tmp_path / output_name
        return result

    return run_dyolo_replay


@pytest.fixture
def source_bag(tmp_path):
    return bags.write_mcap(tmp_path / "drive.mcap", [bags.make_image_record(index) for index in range(5)])
