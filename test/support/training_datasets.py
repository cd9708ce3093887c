"""Training datasets for tests. Unlike support.training, this module requires the training package."""

from support.training import (
    TINY_DETECTOR_OVERRIDES,
)

from dyolo_training.engine.task_factory import create_dataset
from dyolo_training.settings.loader import load_recipe


def create_tiny_dataset(name, directory, *overrides):
    """Return the dataset of the recipe `name`, at a tiny input size, with `directory` as its source."""
    return create_dataset(
        load_recipe(name, (*TINY_DETECTOR_OVERRIDES, "epochs=1", "sources=[{path: .}]", *overrides)),
        directory,
    )
