"""The COCO, BDD100K and Label Studio JSON formats, and the image directories that are used with them."""

import os
import re
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

from dyolo_ros.errors import InputError
from dyolo_ros.evaluation.datasets import label_studio
from dyolo_ros.evaluation.datasets.dataset import Dataset, SplitReaders
from dyolo_ros.evaluation.datasets.file_discovery import (
    find_entry,
    list_entries,
    list_files,
    list_subdirectories,
)
from dyolo_ros.evaluation.datasets.image_sizes import parse_declared_size, validate_image_file_size
from dyolo_ros.evaluation.datasets.json_labels import JsonLabelFile
from dyolo_ros.evaluation.datasets.labels import (
    ImageRecord,
    LabelBox,
    build_dataset,
    parse_box,
    parse_class_name,
    parse_floats,
    read_items,
)

_FILE_PREFIX_PATTERN = re.compile(r"^(instances|det|bdd100k_labels_images)_")
_NON_DETECTION_PREFIXES = ("captions_", "person_keypoints_", "image_info_", "panoptic_", "stuff_")
_LABEL_KEY_PATTERN = re.compile(rb'"(images|annotations|categories|box2d)"\s*:')


def find_splits(path: Path) -> SplitReaders:
    """Find the splits of `path`, which is a JSON file or a directory with one JSON file per split."""
    if path.is_file():
        label_paths = [path] if path.suffix.lower() == ".json" else []
    else:
        label_paths = list(filter(_is_detection_label_file, _list_json_files(path)))
    split_names = list(map(_get_split_name, label_paths))
    if len(set(split_names)) < len(split_names):
        split_names = [label_path.relative_to(path).as_posix() for label_path in label_paths]
    return {
        name: partial(_read_split, label_path)
        for name, label_path in zip(split_names, label_paths, strict=True)
    }


def read_label_file(path: Path) -> tuple[list[ImageRecord], list[str]]:
    """Read the COCO, BDD100K or Label Studio file at `path`.

    Returns:
        The image records with their boxes, and the class names that the file declares.

    Raises:
        InputError: The file is malformed.
    """
    label_file = JsonLabelFile(path)
    if isinstance(label_file.content, list):
        return list(filter(None, label_file.read_list("", _parse_list_entry))), []
    names_by_id = _index_entries_by_id(
        label_file, "categories", lambda entry, location: parse_class_name(entry["name"], location)
    )
    records_by_id = _index_entries_by_id(label_file, "images", _parse_coco_image)

    def add_box(entry: Any, location: object) -> None:
        for key, valid_ids in (("image_id", records_by_id), ("category_id", names_by_id)):
            if _normalise_id(entry[key]) not in valid_ids:
                raise InputError(f"{location}: unknown {key} {entry[key]!r}")
        if not isinstance(entry["bbox"], list) or len(entry["bbox"]) != 4:
            raise InputError(f"{location}: bbox must be [x, y, width, height], got {entry['bbox']!r}")
        x, y, width, height = parse_floats(entry["bbox"], location)
        ignored = any(parse_floats((entry.get(key) or 0 for key in ("iscrowd", "ignore")), location))
        class_name = names_by_id[_normalise_id(entry["category_id"])]
        attributes = entry["attributes"] if isinstance(entry.get("attributes"), dict) else {}
        rotation = attributes.get("rotation") or entry.get("rotation")
        box = parse_box(
            class_name, [x, y, x + width, y + height], location, ignored=ignored, rotation=rotation
        )
        if isinstance(score := entry.get("score"), int | float) and 0 < score < 1:
            box = box._replace(score=score)
        records_by_id[_normalise_id(entry["image_id"])].boxes.append(box)

    label_file.read_list("annotations", add_box)
    return list(records_by_id.values()), list(names_by_id.values())


def _normalise_id(value: object) -> str:
    """Convert `value` to a string, so that 7, 7.0 and "7" are the same id."""
    return str(value).removesuffix(".0")


def _index_entries_by_id(
    label_file: JsonLabelFile, key: str, parse_entry: Callable[[Any, object], Any]
) -> dict[str, Any]:
    entries_by_id: dict[str, Any] = {}

    def add_entry(entry: Any, location: object) -> None:
        entry_id = _normalise_id(entry["id"])
        if entry_id in entries_by_id:
            raise InputError(f"{location}: id must be unique, got {entry['id']!r} twice")
        entries_by_id[entry_id] = parse_entry(entry, location)

    label_file.read_list(key, add_entry)
    return entries_by_id


def _parse_coco_image(entry: Any, location: object) -> ImageRecord:
    declared_size = parse_declared_size(entry.get("width"), entry.get("height"), location)
    return ImageRecord(str(entry["file_name"]), location, entry, declared_size, [])


def _parse_list_entry(entry: Any, location: object) -> ImageRecord | None:
    """Parse a Label Studio task or a BDD100K image."""
    if "data" in entry:
        return label_studio.parse_task(entry, location)
    if "bbox" in entry:
        raise InputError(f"{location}: expected an annotation file, got a list of detection results")
    boxes = [
        parse_box(
            label["category"],
            [label["box2d"][key] for key in ("x1", "y1", "x2", "y2")],
            location,
            ignored=bool((label.get("attributes") or {}).get("crowd")),
        )
        for label in entry.get("labels") or []
        if label.get("box2d")  # lanes and drivable areas have no box2d
    ]
    return ImageRecord(str(entry["name"]), location, entry, None, boxes)


def _get_split_name(label_path: Path) -> str:
    return _FILE_PREFIX_PATTERN.sub("", label_path.stem.lower())


def _list_json_files(root: Path) -> list[Path]:
    label_directory = find_entry(root, "annotations", "labels")
    directories = (root, label_directory, find_entry(label_directory, "det_20"))
    return [path for directory in directories for path in list_files(directory, {".json"})]


def _is_detection_label_file(path: Path) -> bool:
    with path.open("rb") as file:
        has_label_key = bool(_LABEL_KEY_PATTERN.search(file.read(1 << 16)))
    return has_label_key and not path.name.lower().startswith(_NON_DETECTION_PREFIXES)


def _list_image_directories(label_path: Path) -> list[Path]:
    """Return the directories that may contain the images of `label_path`, in search order."""
    split, label_directory = _get_split_name(label_path), Path(os.path.normpath(label_path.parent))
    directories: list[Path | None] = []
    for root in (label_directory, *label_directory.resolve().parents[:2]):
        image_root = find_entry(root, "images", "JPEGImages", "data")
        directories += [
            find_entry(parent, split) for parent in (root, image_root, *list_subdirectories(image_root))
        ]
        directories += [image_root, root]
    return list(filter(None, directories))


def _read_split(label_path: Path) -> Dataset:
    records, class_names = read_label_file(label_path)
    get_entries = cache(lambda directory: {path.name.casefold(): path for path in list_entries(directory)})

    def find_image(names: list[str], directory: Path) -> Path | None:
        for path in (directory / name for name in names):
            if match := path if path.is_file() else get_entries(path.parent).get(path.name.casefold()):
                return match
        return None

    directories = _list_image_directories(label_path)
    # A labelling tool's own paths are shortened only if no directory has an image under its full path.
    image_directory, list_names = next(
        (
            (directory, list_names)
            for list_names in (_list_exact_name, label_studio.list_local_names)
            for record in records[:10]
            for directory in directories
            if find_image(list_names(record.file_name), directory)
        ),
        (directories[0], _list_exact_name),
    )
    file_names_by_path: dict[Path, str] = {}

    def resolve_record(record: ImageRecord) -> tuple[Path, list[LabelBox]]:
        file_name, location = record.file_name, record.location
        if not (image_path := find_image(list_names(file_name), image_directory)):
            raise InputError(f"{location}: found no image named {file_name!r} in {image_directory}")
        if (other_name := file_names_by_path.setdefault(image_path, file_name)) != file_name:
            raise InputError(f"{location}: both {other_name!r} and {file_name!r} match {image_path}")
        validate_image_file_size(record.declared_size, image_path, location)
        return image_path, record.boxes

    return build_dataset(read_items(records, resolve_record), class_names)


def _list_exact_name(file_name: str) -> list[str]:
    return [file_name.replace("\\", "/")]
