"""Reads a recipe's datasets, and reports or rejects every label that is not used."""

import logging
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from dyolo_ros.errors import InputError
from dyolo_ros.evaluation.datasets.dataset import Dataset, LabelledImage
from dyolo_ros.evaluation.datasets.layouts import read_dataset
from dyolo_ros.imaging.media_files import IMAGE_SUFFIXES
from dyolo_training.settings.detector import DetectorRecipe, Source

logger = logging.getLogger(__name__)


def read_sources(recipe: DetectorRecipe, data_directory: Path) -> tuple[DetectorRecipe, list[Dataset]]:
    """Return the recipe, with the sources' classes if it names none, and each source's images."""
    datasets = [
        read_dataset(data_directory / source.path, source.split)
        if source.labelled
        else _read_unlabelled_dataset(data_directory / source.path)
        for source in recipe.sources
    ]
    labelled_classes = tuple(dict.fromkeys(name for dataset in datasets for name in dataset.classes))
    recipe = recipe.model_copy(update={"classes": recipe.classes or labelled_classes})
    if missing_classes := [name for name in recipe.classes if name not in labelled_classes]:
        logger.warning("no source labels %s, so it is not trained", ", ".join(missing_classes))
    return recipe, [
        _filter_dataset_classes(dataset, source, data_directory / source.path, recipe.classes)
        if source.labelled
        else dataset
        for dataset, source in zip(datasets, recipe.sources, strict=True)
    ]


def _read_unlabelled_dataset(directory: Path) -> Dataset:
    """Return the images under `directory` as a dataset that labels no class."""
    paths = sorted(path for path in directory.rglob("*") if path.suffix.lower() in IMAGE_SUFFIXES)
    if not paths:
        raise InputError(f"{directory}: expected a directory with images, found none")
    no_boxes, no_flags = np.zeros((0, 4), np.float32), np.zeros(0, bool)
    return Dataset([LabelledImage(path, no_boxes, (), no_flags) for path in paths], ())


def _filter_dataset_classes(
    dataset: Dataset, source: Source, path: Path, classes: tuple[str, ...]
) -> Dataset:
    other_class_counts = Counter(
        name for image in dataset.images for name in image.names if name not in classes
    )
    if other_class_counts and source.other_classes == "refuse":
        name = next(iter(other_class_counts))
        raise InputError(
            f"{dataset.origins.get(name, path)}: the recipe has no class {name!r}: add it to `classes`, "
            "or give the source `other_classes: skip`"
        )
    if other_class_counts:
        logger.info(
            "%s: skipping %s",
            path,
            ", ".join(f"{name} {box_count}" for name, box_count in other_class_counts.most_common()),
        )
    images = [
        _filter_image_classes(image, classes)
        for image in dataset.images
        if not image.names or set(image.names) & set(classes)
    ]
    if not any((~image.ignored).any() for image in images):
        raise InputError(f"{path} has no objects to learn from")
    return replace(dataset, images=images)


def _filter_image_classes(image: LabelledImage, classes: tuple[str, ...]) -> LabelledImage:
    class_mask = np.array([name in classes for name in image.names], bool)
    names = tuple(name for name in image.names if name in classes)
    scores = None if image.scores is None else image.scores[class_mask]
    return LabelledImage(image.path, image.xyxy[class_mask], names, image.ignored[class_mask], scores)
