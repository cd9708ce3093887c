"""The PASCAL VOC layout, which RTTS and DAWN also use: one XML file per image."""

import codecs
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from dyolo_ros.errors import InputError
from dyolo_ros.evaluation.datasets.dataset import Dataset, SplitReaders
from dyolo_ros.evaluation.datasets.file_discovery import (
    FileStemIndex,
    find_entry,
    list_files,
    list_subdirectories,
    log_unlabelled_images,
    pair_labels_with_images,
)
from dyolo_ros.evaluation.datasets.image_sizes import parse_declared_size, validate_image_file_size
from dyolo_ros.evaluation.datasets.labels import (
    LabelBox,
    build_dataset,
    parse_box,
    parse_floats,
    read_items,
    read_lines,
)
from dyolo_ros.imaging.media_files import IMAGE_SUFFIXES

_CORNER_TAGS = ("xmin", "ymin", "xmax", "ymax")
_BOOLEAN_VALUES = {"": False, "0": False, "false": False, "unspecified": False, "1": True, "true": True}


def find_splits(root: Path) -> SplitReaders:
    """Find one split for each list file in ImageSets/Main under `root`, and the split `all`."""
    image_paths = list_files(find_entry(root, "JPEGImages", "images") or root, IMAGE_SUFFIXES)
    directories = [find_entry(root, "Annotations"), root, *list_subdirectories(root)] if image_paths else []
    label_paths = next(filter(None, (list_files(directory, {".xml"}) for directory in directories)), [])
    if not label_paths:
        return {}
    split_paths = list_files(find_entry(find_entry(root, "ImageSets"), "Main"), {".txt"})
    split_paths = [
        path for path in split_paths if "_" not in path.stem
    ]  # car_train.txt is for classification
    return {
        **{path.stem.lower(): partial(_read_split, label_paths, image_paths, path) for path in split_paths},
        "all": partial(_read_split, label_paths, image_paths, None),
    }


def _read_split(label_paths: list[Path], image_paths: list[Path], split_path: Path | None) -> Dataset:
    """Read the `label_paths` whose stems the file `split_path` lists, or all if it is None."""
    if split_path:
        label_index = FileStemIndex(label_paths)
        listed_paths = read_items(
            read_lines(split_path), lambda line: label_index.require_file(line[1], line[0], "XML file")
        )
        label_paths = list(dict.fromkeys(listed_paths))
    else:
        log_unlabelled_images(image_paths, label_paths)
    return build_dataset(pair_labels_with_images(label_paths, image_paths, _read_boxes))


def _read_boxes(path: Path, image_path: Path) -> list[LabelBox]:
    root = _parse_xml(path)
    if root.tag != "annotation":
        raise InputError(f"{root.get('location')}: expected the root element <annotation>, got <{root.tag}>")
    declared_size = parse_declared_size(root.findtext("size/width"), root.findtext("size/height"), path)
    validate_image_file_size(declared_size, image_path, path)
    return [_parse_object(element) for element in root.iter("object")]


def _parse_object(element: Element) -> LabelBox:
    location, corners = element.get("location"), []
    for tag in _CORNER_TAGS:
        corner_element = element.find(f"bndbox/{tag}")
        if corner_element is None:
            raise InputError(f"{location}: the object has no <bndbox> with <{tag}>")
        corners += parse_floats([corner_element.text or ""], corner_element.get("location"))
    difficult_text = element.findtext("difficult", "").strip().lower()
    if difficult_text not in _BOOLEAN_VALUES:
        raise InputError(f"{location}: <difficult> must be 0 or 1, got {difficult_text!r}")
    rotation = element.findtext("attributes/attribute[name='rotation']/value")  # as CVAT writes it
    class_name, ignored = element.findtext("name", ""), _BOOLEAN_VALUES[difficult_text]
    return parse_box(class_name, corners, location, ignored=ignored, rotation=rotation)


def _parse_xml(path: Path) -> Element:
    """Parse `path` into a tree with lower-case tags, and "file:line" in each `location` attribute."""
    content = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    stripped_content = content.lstrip()  # XML allows no whitespace before its declaration
    line_offset = content.count(b"\n", 0, len(content) - len(stripped_content))
    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler = lambda tag, _: builder.start(
        tag.lower(), {"location": f"{path}:{line_offset + parser.CurrentLineNumber}"}
    )
    parser.EndElementHandler = lambda tag: builder.end(tag.lower())
    parser.CharacterDataHandler = builder.data
    try:
        parser.Parse(stripped_content, True)
    except (expat.ExpatError, ValueError, LookupError) as error:
        line_number = line_offset + parser.CurrentLineNumber
        raise InputError(f"{path}:{line_number}: not valid XML: {error}") from error
    return builder.close()
