"""The frames for INT8 calibration, and the validation of a quantised graph."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from dyolo_ros.backends.openvino import OpenVinoRunner
from dyolo_ros.errors import ModelError
from dyolo_ros.imaging.image import Image
from dyolo_ros.model_files.loader import Model
from dyolo_training.checkpoint import parse_training_record
from dyolo_training.data.detector_dataset import DetectorDataset
from dyolo_training.data.labels import read_sources
from dyolo_training.settings.detector import DetectorRecipe
from dyolo_training.settings.networks import CompactNetwork

_VALIDATION_FRAME_COUNT = 16
_TOP_SCORE_COUNT = 10  # per frame
_MAX_SCORE_ERROR = 0.15  # the mean change of the top scores, relative to their mean


def generate_calibration_frames(model: Model, data_directory: Path) -> Iterator[Image]:
    """Yield input tensors without end: whole frames with weather, as in the last phase of training.

    Raises:
        ModelError: `model` is not a single-scale export of the default network.
    """
    recipe = parse_training_record(model.metadata.recipe, model.path) if model.metadata.recipe else None
    if not (isinstance(recipe, DetectorRecipe) and isinstance(recipe.network, CompactNetwork)):
        raise ModelError(f"{model.path} is not an export of the default network, so it has no INT8 form")
    if recipe.network.scales:
        raise ModelError(
            f"INT8 requires a single-scale model, but {model.path} has network.scales={recipe.network.scales}"
        )
    dataset, rng = DetectorDataset(*read_sources(recipe, data_directory)), np.random.default_rng(recipe.seed)
    dataset.progress.fill_(1)
    while True:
        yield from dataset.sample_batch(rng).hazy.permute(0, 2, 3, 1).numpy()[:, None]


def validate_scores(graph: bytes, quantised_graph: bytes, frames: Iterator[Image]) -> float:
    """Return the relative change of the top scores of the next `frames`, from `graph` to `quantised_graph`.

    Raises:
        ModelError: The change is above 15%.
    """
    tensors = list(islice(frames, _VALIDATION_FRAME_COUNT))
    runners = OpenVinoRunner(graph, fp32=True), OpenVinoRunner(quantised_graph, tensors[0].shape)
    expected, actual = (np.stack([run(tensor)[0, 4:].flatten() for tensor in tensors]) for run in runners)
    top_indices = np.maximum(expected, actual).argsort(1)[:, -_TOP_SCORE_COUNT:]
    expected, actual = (np.take_along_axis(scores, top_indices, 1) for scores in (expected, actual))
    error = float(np.abs(actual - expected).mean() / expected.mean())
    if not error <= _MAX_SCORE_ERROR:
        raise ModelError(
            f"INT8 changes the highest scores by {error:.0%}, expected at most {_MAX_SCORE_ERROR:.0%}, "
            "so it was not written"
        )
    return error
