import copy
import functools
from functools import partial
from unittest import mock

import cv2
import pytest
import torch
from support.training import TINY_DETECTOR_OVERRIDES, WHOLE_IMAGE_OVERRIDES, write_reside, write_voc

from dyolo_training import export
from dyolo_training.commands.main import main
from dyolo_training.commands.train import train_and_export
from dyolo_training.settings.loader import load_recipe


@pytest.fixture(autouse=True)
def restore_process_settings():
    thread_count = cv2.getNumThreads()
    yield
    torch.set_flush_denormal(False)
    cv2.setNumThreads(thread_count)


@pytest.fixture(scope="session")
def voc_directory(tmp_path_factory):
    return write_voc(tmp_path_factory.mktemp("shapes"))


@pytest.fixture(scope="session")
def reside_directory(tmp_path_factory):
    return write_reside(tmp_path_factory.mktemp("pairs"))


@pytest.fixture(scope="session")
def reuse_traces():
    """Return a context manager in which exports of the same network share one trace, which is slow."""
    trace_wrapper, traces = export._trace_wrapper, {}

    def trace_once(wrapper, recipe):
        key = recipe.model_dump_json(include={"network", "classes", "input_size"})
        if key not in traces:
            traces[key] = trace_wrapper(wrapper, recipe)
        return copy.deepcopy(traces[key])

    return partial(mock.patch.object, export, "_trace_wrapper", trace_once)


@pytest.fixture(scope="session")
def train_overfitted_model(voc_directory, tmp_path_factory, reuse_traces):
    """Return a function that overfits a shipped recipe on `voc_directory`, and returns the ONNX path."""

    @functools.cache
    def train_model(name):
        overrides = ("epochs=100", "teacher=null", "weather={fog: 0, monochrome: 0}", "dehaze_up_to=0")
        optimiser_override = (
            "optimiser={rate: 0.003, backbone_rate: 0.003, warm_up: 0.05, averaging: 0.8, frozen: []}"
        )
        recipe = load_recipe(
            name, (*TINY_DETECTOR_OVERRIDES, *WHOLE_IMAGE_OVERRIDES, *overrides, optimiser_override)
        )
        run_directory = tmp_path_factory.mktemp(name)
        with reuse_traces():
            train_and_export(recipe, voc_directory, run_directory, precision="32-true")
        return run_directory / f"{name}.onnx"

    return train_model


@pytest.fixture
def run_dyolo_train(run_command, monkeypatch, tmp_path):
    """Return a function that runs `dyolo-train` in an empty working directory."""
    monkeypatch.chdir(tmp_path)
    return partial(run_command, main, "dyolo-train")
