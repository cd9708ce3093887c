"""The KITTI object detection layout: the directories `label_2` and `image_2`, with one line per object."""

from pathlib import Path

from dyolo_ros.errors import InputError
from dyolo_ros.evaluation.datasets.dataset import Dataset, SplitReaders
from dyolo_ros.evaluation.datasets.file_discovery import (
    find_entry,
    list_files,
    log_unlabelled_images,
    pair_labels_with_images,
)
from dyolo_ros.evaluation.datasets.labels import ANY_CLASS, LabelBox, build_dataset, parse_box, read_lines
from dyolo_ros.imaging.media_files import IMAGE_SUFFIXES


def find_splits(root: Path) -> SplitReaders:
    """Find the `training` split under `root`. It is the only split with labels."""
    split_directory = find_entry(root, "training") or root
    label_directory = find_entry(split_directory, "label_2")
    if not label_directory:
        return {}
    return {"training": lambda: _read_split(label_directory, find_entry(split_directory, "image_2"))}


def _read_split(label_directory: Path, image_directory: Path | None) -> Dataset:
    label_paths = list_files(label_directory, {".txt"})
    image_paths = list_files(image_directory, IMAGE_SUFFIXES)
    log_unlabelled_images(image_paths, label_paths)
    return build_dataset(pair_labels_with_images(label_paths, image_paths, lambda path, _: _read_boxes(path)))


def _read_boxes(path: Path) -> list[LabelBox]:
    return [_parse_line(location, line) for location, line in read_lines(path)]


def _parse_line(location: str, line: str) -> LabelBox:
    fields = line.split()
    if len(fields) not in (15, 16):
        raise InputError(f"{location}: expected 15 or 16 fields in a KITTI label, got {len(fields)}")
    is_dont_care = fields[0].lower() == "dontcare"
    return parse_box(ANY_CLASS if is_dont_care else fields[0], fields[4:8], location, ignored=is_dont_care)
