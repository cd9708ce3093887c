"""Label parsing shared by all layouts: box validation, error locations and `Dataset` construction.

A `location` parameter is any object whose `str()` is "file:line". It prefixes the error messages.
"""

import cmath
import logging
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from dyolo_ros.errors import InputError
from dyolo_ros.evaluation.datasets.dataset import Dataset, LabelledImage
from dyolo_ros.imaging.image import ImageSize
from dyolo_ros.model_files.class_names import normalise_class_name

ANY_CLASS = "*"  # the class name of an ignore region that applies to every class
_MAX_LOGGED_ERRORS = 20
_MAX_COORDINATE_PIXELS = 1e6

logger = logging.getLogger(__name__)
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class LabelBox(NamedTuple):
    """A validated ground-truth box and its location in the label file."""

    class_name: str
    xyxy: Sequence[float]
    ignored: bool
    location: object
    score: float = 1.0  # below 1 if a model labelled the box


class ImageRecord(NamedTuple):
    """An entry of a JSON label file's image list, with its boxes."""

    file_name: str
    location: object
    json_entry: dict[str, Any]
    declared_size: ImageSize | None
    boxes: list[LabelBox]


def read_text(path: Path) -> str:
    """Read `path` as UTF-8, with or without a BOM."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text: save it as UTF-8") from error


def read_lines(path: Path) -> Iterator[tuple[str, str]]:
    """Yield the location and stripped text of each line of `path` that is neither blank nor a comment."""
    for line_number, line in enumerate(read_text(path).split("\n"), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            yield f"{path}:{line_number}", line.strip()


def parse_floats(values: Iterable[Any], location: object) -> list[float]:
    """Convert `values` to floats, and raise `InputError` if one is not a finite number."""
    floats = []
    for value in values:
        try:
            floats.append(float(value))
        except (TypeError, ValueError, OverflowError):
            floats.append(math.nan)
        if not math.isfinite(floats[-1]):
            raise InputError(f"{location}: expected a number such as 12.5, got {value!r}")
    return floats


def parse_class_name(name: object, location: object) -> str:
    """Return the normalised form of `name`, and raise `InputError` if it is None or empty."""
    if name is None or not (normalised_name := normalise_class_name(str(name))):
        raise InputError(f"{location}: the class name is missing")
    return normalised_name


def get_class_name(class_id: str, names_by_id: dict[int, str], location: object) -> str:
    """Return the name of `class_id`, the text of a numeric field in a label file."""
    (parsed_id,) = parse_floats([class_id], location)
    if not parsed_id.is_integer() or int(parsed_id) not in names_by_id:
        raise InputError(
            f"{location}: unknown class {class_id}: "
            f"expected an id from {min(names_by_id)} to {max(names_by_id)}"
        )
    return names_by_id[int(parsed_id)]


def parse_box(
    class_name: str,
    corners: Iterable[Any],
    location: object,
    *,
    ignored: bool = False,
    rotation: Any = 0,
    pivot: tuple[float, float] | None = None,
) -> LabelBox:
    """Validate a box. A box with zero area is logged and becomes an ignore region.

    Args:
        class_name: The class name, in any spelling.
        corners: Left, top, right and bottom, in pixels.
        location: The box's location in its label file.
        ignored: Whether the box is an ignore region.
        rotation: Degrees clockwise. A rotated box is replaced by its axis-aligned bounds.
        pivot: The centre of the rotation. None is the centre of the box.

    Raises:
        InputError: `corners` is invalid, or `class_name` is empty.
    """
    left, top, right, bottom = xyxy = parse_floats(corners, location)
    if right < left or bottom < top or max(map(abs, xyxy)) > _MAX_COORDINATE_PIXELS:
        raise InputError(
            f"{location}: invalid box: expected left <= right, top <= bottom and coordinates within "
            f"{_MAX_COORDINATE_PIXELS:.0f} pixels, got ({left:g}, {top:g}) to ({right:g}, {bottom:g})"
        )
    if (right == left or bottom == top) and not ignored:
        logger.warning("%s: the box has zero area, so it is ignored", location)
        ignored = True
    if degrees := parse_floats([rotation or 0], location)[0]:
        centre = complex(*pivot) if pivot else complex(left + right, top + bottom) / 2
        factor = cmath.rect(1, math.radians(degrees))
        points = [centre + factor * (complex(x, y) - centre) for x in (left, right) for y in (top, bottom)]
        xyxy = compute_polygon_bounds([value for point in points for value in (point.real, point.imag)])
    return LabelBox(parse_class_name(class_name, location), xyxy, ignored, location)


def compute_polygon_bounds(coordinates: Sequence[float]) -> list[float]:
    """Return the xyxy bounding box of a polygon whose `coordinates` alternate between x and y."""
    x_values, y_values = coordinates[::2], coordinates[1::2]
    return [min(x_values), min(y_values), max(x_values), max(y_values)]


def read_items(items: Iterable[_Item], read_item: Callable[[_Item], _Result]) -> list[_Result]:
    """Call `read_item` on all `items`, even after an `InputError`, so that one run reports every error.

    Raises:
        InputError: The first error. The following ones are logged, up to `_MAX_LOGGED_ERRORS`.
    """
    results, error_messages = [], []
    for item in items:
        try:
            results.append(read_item(item))
        except InputError as error:
            error_messages.append(str(error))
    for message in error_messages[1 : 1 + _MAX_LOGGED_ERRORS]:
        logger.error("%s", message)
    if error_messages:
        suffix = f" (the first of {len(error_messages)} errors)" if error_messages[1:] else ""
        raise InputError(error_messages[0] + suffix)
    return results


def build_dataset(
    image_boxes: Sequence[tuple[Path, Sequence[LabelBox]]], declared_classes: Iterable[str] = ()
) -> Dataset:
    """Build a `Dataset` whose classes are `declared_classes`, followed by any other class with a box."""
    first_locations: dict[str, object] = {}
    for _, boxes in image_boxes:
        for box in boxes:
            first_locations.setdefault(box.class_name, box.location)
    first_locations.pop(ANY_CLASS, None)
    classes = tuple(dict.fromkeys([*map(normalise_class_name, declared_classes), *sorted(first_locations)]))
    images = [_build_labelled_image(path, boxes, classes) for path, boxes in image_boxes]
    return Dataset(images, classes, {name: str(location) for name, location in first_locations.items()})


def _build_labelled_image(path: Path, boxes: Sequence[LabelBox], classes: Sequence[str]) -> LabelledImage:
    """Convert `boxes` to arrays, repeating each `ANY_CLASS` box once for each of `classes`."""
    rows = [
        (box, name)
        for box in boxes
        for name in (classes if box.class_name == ANY_CLASS else [box.class_name])
    ]
    scores = np.array([box.score for box, _ in rows], np.float32)
    return LabelledImage(
        path,
        np.array([box.xyxy for box, _ in rows], np.float32).reshape(-1, 4),
        tuple(name for _, name in rows),
        np.array([box.ignored for box, _ in rows], bool),
        scores if (scores < 1).any() else None,
    )
