"""The Cityscapes layout, with its Foggy and Rainy variants. All variants share the polygons in `gtFine`."""

import re
from functools import partial
from pathlib import Path
from typing import Any

from dyolo_ros.errors import InputError
from dyolo_ros.evaluation.datasets.dataset import Dataset, SplitReaders
from dyolo_ros.evaluation.datasets.file_discovery import (
    FileStemIndex,
    find_entry,
    list_files,
    list_subdirectories,
)
from dyolo_ros.evaluation.datasets.image_sizes import parse_declared_size, validate_image_file_size
from dyolo_ros.evaluation.datasets.json_labels import JsonLabelFile
from dyolo_ros.evaluation.datasets.labels import (
    LabelBox,
    build_dataset,
    compute_polygon_bounds,
    parse_box,
    parse_floats,
    read_items,
)
from dyolo_ros.imaging.image import ImageSize
from dyolo_ros.imaging.media_files import IMAGE_SUFFIXES

_OBJECT_CLASSES = ("person", "rider", "car", "truck", "bus", "train", "motorcycle", "bicycle")
_EXCLUDED_CLASS_PATTERN = re.compile(
    "unlabeled|ego vehicle|rectification border|out of roi|static|dynamic|ground|road|sidewalk|parking|"
    "rail track|building|wall|fence|guard rail|bridge|tunnel|pole|traffic light|traffic sign|vegetation|"
    "terrain|sky|caravan|trailer|license plate"
)
_FOG_DENSITY_PATTERN = re.compile(r"_foggy(_beta_[\d.]+)$", re.IGNORECASE)


def get_scene_name(path: Path) -> str:
    """Return the prefix of `path`'s file name that a scene's image files and label files share."""
    return re.split("_leftImg8bit|_gtFine", path.stem, flags=re.IGNORECASE)[0]


def find_splits(path: Path) -> SplitReaders:
    """Find `train`, `val` and a split for each fog density, such as `val_beta_0.02`.

    `test` has no public labels. If there are several image directories, each split name is prefixed
    with its directory's name.

    Args:
        path: The dataset root, or one of its image directories.
    """
    is_image_directory = _is_image_directory(path)
    label_directory = find_entry(path.resolve().parent if is_image_directory else path, "gtFine")
    if not label_directory:
        return {}
    image_directories = (
        [path] if is_image_directory else list(filter(_is_image_directory, list_subdirectories(path)))
    )
    readers: SplitReaders = {}
    for image_directory in image_directories:
        for split in ("train", "val"):
            base_name = f"{image_directory.name}/{split}" if image_directories[1:] else split
            paths_by_split: dict[str, list[Path]] = {}
            for image_path in list_files(find_entry(image_directory, split), IMAGE_SUFFIXES, depth=1):
                for density_suffix in ("", *_FOG_DENSITY_PATTERN.findall(image_path.stem)):
                    paths_by_split.setdefault(base_name + density_suffix, []).append(image_path)
            readers |= {
                name: partial(_read_split, image_paths, find_entry(label_directory, split))
                for name, image_paths in paths_by_split.items()
                if name == base_name or image_paths != paths_by_split[base_name]
            }
    return readers


def _is_image_directory(path: Path) -> bool:
    return path.name.lower().startswith("leftimg8bit")


def _read_split(image_paths: list[Path], label_directory: Path | None) -> Dataset:
    label_index = FileStemIndex(list_files(label_directory, {".json"}, depth=1), get_scene_name)
    label_paths = read_items(
        image_paths, lambda path: label_index.require_file(get_scene_name(path), path, "polygon file")
    )
    labels_by_path = dict(read_items(dict.fromkeys(label_paths), lambda path: (path, _read_labels(path))))

    def pair_image(paths: tuple[Path, Path]) -> tuple[Path, list[LabelBox]]:
        image_path, label_path = paths
        declared_size, boxes = labels_by_path[label_path]
        validate_image_file_size(declared_size, image_path, label_path)
        return image_path, boxes

    return build_dataset(read_items(zip(image_paths, label_paths, strict=True), pair_image), _OBJECT_CLASSES)


def _read_labels(path: Path) -> tuple[ImageSize | None, list[LabelBox]]:
    """Return the image size and each object polygon's bounds in `path`. Groups become ignore regions."""
    label_file = JsonLabelFile(path)

    def parse_object(entry: Any, location: object) -> LabelBox | None:
        label = entry["label"].strip().lower()
        class_name = label.removesuffix("group")
        if entry.get("deleted") or _EXCLUDED_CLASS_PATTERN.fullmatch(class_name):
            return None
        if class_name not in _OBJECT_CLASSES:
            raise InputError(f"{location}: expected a Cityscapes class as label, got {entry['label']!r}")
        coordinates = parse_floats((value for x, y in entry["polygon"] for value in (x, y)), location)
        corners = compute_polygon_bounds(coordinates)
        limits = [label_file.content["imgWidth"], label_file.content["imgHeight"]] * 2
        clipped_corners = [min(max(value, 0), limit) for value, limit in zip(corners, limits, strict=True)]
        return parse_box(class_name, clipped_corners, location, ignored=class_name != label)

    boxes, content = list(filter(None, label_file.read_list("objects", parse_object))), label_file.content
    return parse_declared_size(content.get("imgWidth"), content.get("imgHeight"), path), boxes
