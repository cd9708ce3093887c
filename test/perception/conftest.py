import pytest
from support.detectors import write_constant_detector, write_red_detector

from dyolo_ros import Pipeline


@pytest.fixture(scope="module")
def red_pipeline(tmp_path_factory):
    """Yield a pipeline that detects a frame's red rectangle as one car."""
    with Pipeline(write_red_detector(tmp_path_factory.mktemp("models") / "red.onnx")) as pipeline:
        yield pipeline


@pytest.fixture
def make_constant_pipeline(tmp_path):
    """Return a factory for pipelines whose network always outputs `cells`."""
    return lambda cells, **options: Pipeline(
        write_constant_detector(tmp_path / "model.onnx", cells), **options
    )
