"""The Foggy Driving layout: the directories `bboxGt` and `leftImg8bit`, with one line per object."""

from functools import partial
from pathlib import Path

from dyolo_ros.errors import InputError
from dyolo_ros.evaluation.datasets.cityscapes import get_scene_name
from dyolo_ros.evaluation.datasets.dataset import Dataset, SplitReaders
from dyolo_ros.evaluation.datasets.file_discovery import (
    FileStemIndex,
    find_entry,
    list_files,
    list_subdirectories,
)
from dyolo_ros.evaluation.datasets.labels import (
    LabelBox,
    build_dataset,
    get_class_name,
    parse_box,
    parse_floats,
    read_items,
    read_lines,
)
from dyolo_ros.imaging.media_files import IMAGE_SUFFIXES

_NAMES_BY_ID = dict(enumerate(["car", "person", "bicycle", "bus", "truck", "train", "motorcycle", "rider"]))


def find_splits(root: Path) -> SplitReaders:
    """Find the splits under `root`: `test` has fine labels, and `test_extra` has coarse labels."""
    return {
        label_directory.name.lower(): partial(
            _read_split, label_directory, find_entry(find_entry(root, "leftImg8bit"), label_directory.name)
        )
        for label_directory in list_subdirectories(find_entry(root, "bboxGt"))
    }


def _read_split(label_directory: Path, image_directory: Path | None) -> Dataset:
    image_index = FileStemIndex(list_files(image_directory, IMAGE_SUFFIXES, depth=1), get_scene_name)

    def read_label_file(path: Path) -> tuple[Path, list[LabelBox]]:
        image_path = image_index.require_file(get_scene_name(path), path, "image")
        return image_path, [_parse_line(location, line) for location, line in read_lines(path)]

    image_boxes = read_items(list_files(label_directory, {".txt"}, depth=1), read_label_file)
    return build_dataset(image_boxes, _NAMES_BY_ID.values())


def _parse_line(location: str, line: str) -> LabelBox:
    class_id, *corners = line.split()
    if len(corners) != 4:
        raise InputError(f"{location}: expected a class id, xmin, ymin, xmax and ymax, got {line!r}")
    left, top, right, bottom = parse_floats(corners, location)  # inclusive and 1-based
    class_name = get_class_name(class_id, _NAMES_BY_ID, location)
    return parse_box(class_name, [left - 1, top - 1, right, bottom], location)
