import cv2
import numpy as np
import pytest
import torch
from support.photographs import read_photograph
from typer.testing import CliRunner

from dyolo_ros.perception.visibility.frame_classifier import WEIGHTS_PATH, Content, Network
from dyolo_training.frame_classifier.__main__ import app
from dyolo_training.frame_classifier.fit import fit_classifier


@pytest.fixture(scope="module")
def sample_path(tmp_path_factory):
    directory = tmp_path_factory.mktemp("photographs")
    cv2.imwrite(str(directory / "road.jpg"), read_photograph())
    arguments = [
        "synthesise",
        str(directory),
        "--foggy",
        "--repeat",
        "50",
        "--out",
        str(directory / "samples.npz"),
    ]
    assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0
    return directory / "samples.npz"


def test_synthesised_samples_have_every_label(sample_path):
    samples = np.load(sample_path)
    assert np.isfinite(samples["features"]).all()
    assert set(samples["labels"][:, 0]) == set(Content)
    assert (samples["labels"][:, 1:] == 1).any(axis=0).all()


def test_runtime_reproduces_the_trained_network(sample_path):
    features, labels = (torch.from_numpy(np.load(sample_path)[key]) for key in ("features", "labels"))
    network = fit_classifier(features, labels, epoch_count=20)
    expected_logits = network(features.float()).detach().numpy()
    assert (expected_logits[:, : len(Content)].argmax(1) == labels[:, 0].numpy()).mean() > 0.8
    runtime_network = Network(network.export_weights())
    logits = [runtime_network.compute_logits(sample) for sample in features.float().numpy()]
    np.testing.assert_allclose(logits, expected_logits, atol=0.1)


def test_fit_command_writes_arrays_of_the_shipped_shapes(sample_path, tmp_path):
    arguments = ["fit", str(sample_path), "--epochs", "2", "--out", str(tmp_path / "weights.npz")]
    assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0
    weight_shapes, expected_shapes = (
        {name: array.shape for name, array in np.load(path).items()}
        for path in (tmp_path / "weights.npz", WEIGHTS_PATH)
    )
    assert weight_shapes == expected_shapes
