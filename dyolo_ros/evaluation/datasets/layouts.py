"""Dataset layout detection and split selection."""

import logging
from collections.abc import Sequence
from pathlib import Path

from dyolo_ros.errors import InputError
from dyolo_ros.evaluation.datasets import cityscapes, coco, foggy_driving, kitti, voc, yolo
from dyolo_ros.evaluation.datasets.dataset import Dataset, SplitReaders
from dyolo_ros.evaluation.datasets.file_discovery import list_subdirectories

TRAINING_SPLITS = ("train",)
EVALUATION_SPLITS = ("val", "test")
_LAYOUT_MODULES = (foggy_driving, cityscapes, kitti, voc, yolo, coco)
_MAX_SEARCH_DEPTH = 2  # an extracted archive nests the dataset in directories, as in VOCdevkit/VOC2007
_MAX_SUBDIRECTORY_COUNT = 12

logger = logging.getLogger(__name__)


def read_dataset(path: Path, split: str | None = None, *, prefer: Sequence[str] = TRAINING_SPLITS) -> Dataset:
    """Detect the layout of a dataset and read one split, with normalised class names.

    Args:
        path: The dataset's directory or label file.
        split: The split's name, or "all" to merge every split. None selects by `prefer`, or else the
            only split.
        prefer: Split name prefixes, in order of priority.

    Raises:
        InputError: There is no dataset at `path`, the split is unknown, ambiguous or empty, or a label
            is malformed. For a label, the message names the file and line.
    """
    if not path.exists():
        raise InputError(f"{path}: no such file or directory")
    readers = _find_splits(path, _MAX_SEARCH_DEPTH)
    if not readers:
        raise InputError(
            f"{path}: found no labelled images: expected a VOC, KITTI, Cityscapes, Foggy Driving, COCO or "
            "BDD100K layout, or a YOLO layout with a data.yaml or classes.txt"
        )
    if split == "all" and split not in readers:
        dataset = _merge_datasets([read_split() for read_split in readers.values()])
    else:
        dataset = readers[_select_split(path, list(readers), split, prefer)]()
    if not dataset.images:
        raise InputError(f"{path}: the split has no images")
    return dataset


def _find_splits(path: Path, depth: int) -> SplitReaders:
    """Return the splits of the first layout that matches `path`, or search `depth` levels below it."""
    if readers := next(filter(None, (layout.find_splits(path) for layout in _LAYOUT_MODULES)), None):
        return readers
    subdirectories = list_subdirectories(path)
    if not depth or len(subdirectories) > _MAX_SUBDIRECTORY_COUNT:
        return {}
    readers_by_directory = {
        directory.name: nested_readers
        for directory in subdirectories
        if (nested_readers := _find_splits(directory, depth - 1))
    }
    if len(readers_by_directory) == 1:
        return readers_by_directory.popitem()[1]
    return {
        directory_name if len(nested_readers) == 1 else f"{directory_name}/{split_name}": read_split
        for directory_name, nested_readers in readers_by_directory.items()
        for split_name, read_split in nested_readers.items()
    }


def _select_split(path: Path, split_names: list[str], split: str | None, prefer: Sequence[str]) -> str:
    requested_names = [split] if split else prefer
    matches = next(filter(None, (_match_split_names(split_names, name) for name in requested_names)), [])
    if not matches and not split:
        matches = [name for name in split_names if name != "all"] or split_names
    if len(matches) != 1:
        choices = ", ".join(dict.fromkeys([*split_names, "all"]))
        raise InputError(
            f"{path}: choose one of its splits: {choices}" + (f"; got {split!r}" if split else "")
        )
    if len(split_names) > 1:
        logger.info("%s: reading the split %s, of %s", path, matches[0], ", ".join(split_names))
    return matches[0]


def _match_split_names(split_names: list[str], requested_name: str) -> list[str]:
    """Return the `split_names` that equal `requested_name`, or else start with it, ignoring case."""
    exact_matches = [name for name in split_names if name.lower() == requested_name.lower()]
    return exact_matches or [name for name in split_names if name.lower().startswith(requested_name.lower())]


def _merge_datasets(datasets: list[Dataset]) -> Dataset:
    return Dataset(
        list({image.path: image for dataset in datasets for image in dataset.images}.values()),
        tuple(dict.fromkeys(name for dataset in datasets for name in dataset.classes)),
        {name: location for dataset in reversed(datasets) for name, location in dataset.origins.items()},
    )
