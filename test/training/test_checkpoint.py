"""Tests that the files in format_version_1/, which release cde047e wrote, still load.

They are a tiny detector with its weights file, and a dehazer's checkpoint after 3 of 8 steps.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from support.training import make_colourful_image

from dyolo_ros import Pipeline
from dyolo_ros.backends.openvino import OpenVinoRunner
from dyolo_ros.errors import ModelError
from dyolo_ros.model_files.loader import load_model
from dyolo_training.checkpoint import CHECKPOINT_NAME, TrainedModel, read_checkpoint
from dyolo_training.engine.fit import fit
from dyolo_training.networks.factory import ExportWrapper

STORED_DIRECTORY = Path(__file__).with_name("format_version_1")
MODEL_PATH = STORED_DIRECTORY / "detector.onnx"


def test_stored_model_runs_at_its_own_size():
    with Pipeline(MODEL_PATH, backend="openvino", min_score=0) as pipeline:
        assert pipeline.model.metadata.format_version == 1
        assert pipeline.input_sizes == ((64, 96),)
        assert len(pipeline(make_colourful_image(64, 256))) > 0


@pytest.mark.parametrize("suffix", [".onnx", ".safetensors"])
def test_stored_weights_restore_the_network_of_the_stored_graph(suffix):
    image, network = (
        make_colourful_image()[None],
        TrainedModel.load(MODEL_PATH.with_suffix(suffix)).build_network(),
    )
    with torch.no_grad():
        actual = ExportWrapper(network)(torch.from_numpy(image)).numpy()
    expected = OpenVinoRunner(load_model(MODEL_PATH).graph, fp32=True)(image)
    np.testing.assert_allclose(actual[:, :4], expected[:, :4], atol=0.5)
    np.testing.assert_allclose(actual[:, 4:], expected[:, 4:], rtol=0.02)


def test_stored_model_without_its_weights_file_names_that_file(tmp_path):
    with pytest.raises(ModelError, match=r"format version 1.*detector\.safetensors, which is missing"):
        TrainedModel.load(shutil.copy(MODEL_PATH, tmp_path))


@pytest.mark.filterwarnings("ignore:The dirpath has changed")
def test_stored_checkpoint_resumes(reside_directory, tmp_path):
    shutil.copy(STORED_DIRECTORY / CHECKPOINT_NAME, tmp_path)
    stored_model = TrainedModel.load(tmp_path)
    assert stored_model.sample_count == 12
    assert fit(stored_model.recipe, reside_directory, tmp_path, precision="32-true").sample_count == 32
    assert read_checkpoint(tmp_path / CHECKPOINT_NAME)["optimizer_states"][0]["state"][0]["step"] == 8
