"""The YOLO layout: one text file per image, with class ids and coordinates normalised to [0, 1]."""

import logging
from functools import cache, partial
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from dyolo_ros.errors import InputError
from dyolo_ros.evaluation.datasets.dataset import Dataset, SplitReaders
from dyolo_ros.evaluation.datasets.file_discovery import (
    FileStemIndex,
    find_entry,
    list_files,
    list_subdirectories,
)
from dyolo_ros.evaluation.datasets.image_sizes import read_image_size
from dyolo_ros.evaluation.datasets.labels import (
    LabelBox,
    build_dataset,
    compute_polygon_bounds,
    get_class_name,
    parse_box,
    parse_class_name,
    parse_floats,
    read_items,
    read_lines,
    read_text,
)
from dyolo_ros.imaging.image import ImageSize
from dyolo_ros.imaging.media_files import IMAGE_SUFFIXES

_YAML_SUFFIXES = (".yaml", ".yml")
_CLASS_FILE_NAMES = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")
_COORDINATE_TOLERANCE = 0.1  # a coordinate further than this outside [0, 1] is an error

logger = logging.getLogger(__name__)


def find_splits(path: Path) -> SplitReaders:
    """Find the splits of `path`: a data.yaml, its directory, or a directory with a classes.txt."""
    is_yaml_file = path.suffix.lower() in _YAML_SUFFIXES and path.is_file()
    for config_path in [path] if is_yaml_file else list_files(path, _YAML_SUFFIXES):
        if isinstance(config := _load_yaml(config_path), dict) and "names" in config:
            names_by_id = _parse_class_names(config["names"], config_path)
            root = str(config.get("path") or "")
            return {
                split: partial(_read_configured_split, config[split], config_path, root, names_by_id)
                for split in ("train", "val", "test")
                if config.get(split)
            } or _find_directory_splits(config_path.parent, names_by_id)
    for directory in (path, find_entry(path, "labels")):
        if class_file := find_entry(directory, *_CLASS_FILE_NAMES):
            class_names = [line for _, line in read_lines(class_file)]
            return _find_directory_splits(path, _parse_class_names(class_names, class_file))
    return {}


def _load_yaml(path: Path) -> Any:
    try:
        return YAML(typ="safe").load(read_text(path))
    except YAMLError as error:
        raise InputError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from error


def _parse_class_names(names: Any, path: Path) -> dict[int, str]:
    pairs = list(enumerate(names)) if isinstance(names, list) else isinstance(names, dict) and names.items()
    if not pairs or not all(str(class_id).isdecimal() for class_id, _ in pairs):
        raise InputError(f"{path}: expected the class names as a non-empty list, or as a mapping from ids")
    return {int(class_id): parse_class_name(name, f"{path}, class {class_id}") for class_id, name in pairs}


def _find_directory_splits(root: Path, names_by_id: dict[int, str]) -> SplitReaders:
    """Find one split per image subdirectory of `root`, or `all` if the images are not in subdirectories."""
    image_root = find_entry(root, "images", "obj_train_data") or root
    if list_files(image_root, IMAGE_SUFFIXES):
        directories = {"all": image_root}
    else:
        directories = {directory.name.lower(): directory for directory in list_subdirectories(image_root)}
    return {
        split: partial(_read_split, image_paths, names_by_id)
        for split, directory in directories.items()
        if (image_paths := list_files(directory, IMAGE_SUFFIXES, depth=3))
    }


def _read_configured_split(
    entries: Any, config_path: Path, root: str, names_by_id: dict[int, str]
) -> Dataset:
    """Read a split whose `entries` in data.yaml are directories, or text files that list images."""
    image_paths = []
    for entry in entries if isinstance(entries, list) else [entries]:
        relative_path = str(entry).replace("\\", "/")
        # `root` is often valid only on the author's machine, and Roboflow writes ../train/images for
        # train/images.
        candidate_paths = [
            config_path.parent / root / relative_path,
            config_path.parent / relative_path.removeprefix("../"),
        ]
        entry_path = next((path for path in candidate_paths if path.exists()), None)
        if not entry_path:
            raise InputError(f"{config_path}: {entry!r} does not exist: expected it at {candidate_paths[0]}")
        if entry_path.is_dir():
            image_paths += list_files(entry_path, IMAGE_SUFFIXES, depth=3)
        else:
            image_paths += [entry_path.parent / line.replace("\\", "/") for _, line in read_lines(entry_path)]
    return _read_split(list(dict.fromkeys(image_paths)), names_by_id)


def _find_label_directory(image_directory: Path) -> Path:
    """Replace the last `images` in `image_directory` by `labels`, or else return it unchanged."""
    for directory in (image_directory.absolute(), *image_directory.absolute().parents):
        if directory.name.lower() == "images" and (label_root := find_entry(directory.parent, "labels")):
            return label_root / image_directory.absolute().relative_to(directory)
    return image_directory


def _read_split(image_paths: list[Path], names_by_id: dict[int, str]) -> Dataset:
    get_label_index = cache(
        lambda directory: FileStemIndex(list_files(_find_label_directory(directory), {".txt"}))
    )
    label_paths = {path: get_label_index(path.parent).find_file(path.stem, path) for path in image_paths}
    if unlabelled_paths := [path for path, label_path in label_paths.items() if not label_path]:
        if len(unlabelled_paths) == len(image_paths):
            raise InputError(
                f"found no label file for {image_paths[0]} or any other image: expected them in labels/"
            )
        logger.warning(
            "images without a label file count as empty: %d, first: %s",
            len(unlabelled_paths),
            unlabelled_paths[0],
        )
    image_boxes = read_items(
        image_paths, lambda path: (path, _read_boxes(label_paths[path], read_image_size(path), names_by_id))
    )
    return build_dataset(image_boxes, names_by_id.values())


def _read_boxes(
    label_path: Path | None, image_size: ImageSize, names_by_id: dict[int, str]
) -> list[LabelBox]:
    boxes, scales = [], (image_size.width, image_size.height) * 2
    for location, line in read_lines(label_path) if label_path else []:
        class_id, *fields = line.split()
        if len(fields) < 4 or len(fields) % 2:
            raise InputError(
                f"{location}: expected a class id with x, y, width and height, or with a polygon, "
                f"got {len(fields)} values after the id"
            )
        values = parse_floats(fields, location)
        for value in values:
            if not -_COORDINATE_TOLERANCE <= value <= 1 + _COORDINATE_TOLERANCE:
                raise InputError(
                    f"{location}: coordinates must be from 0 to 1, relative to the image size, got {value:g}"
                )
        if values[4:]:
            corners = compute_polygon_bounds(values)
        else:
            x, y, width, height = values
            corners = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
        pixel_corners = [corner * scale for corner, scale in zip(corners, scales, strict=True)]
        boxes.append(parse_box(get_class_name(class_id, names_by_id, location), pixel_corners, location))
    return boxes
