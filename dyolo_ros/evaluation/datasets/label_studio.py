"""Label Studio's JSON export, and the image references in all of its exports."""

import re
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote

from dyolo_ros.errors import InputError
from dyolo_ros.evaluation.datasets.image_sizes import parse_declared_size
from dyolo_ros.evaluation.datasets.labels import ImageRecord, LabelBox, parse_box, parse_floats

_UPLOAD_PREFIX_PATTERN = re.compile(r"^[0-9a-f]{8}(-|__)")  # added to the name of an uploaded file


def list_local_names(file_name: str) -> list[str]:
    """Return the relative paths that a labelling tool's path or URL may refer to, the longest first."""
    path = file_name.replace("\\", "/")
    decoded_path = unquote(path.replace("?d=", "/").partition("?")[0])
    names = [
        "/".join(path_parts[index:])
        for path_parts in (PurePosixPath(text.lstrip("/")).parts for text in (path, decoded_path))
        for index in range(len(path_parts))
    ]
    return list(dict.fromkeys([*names, _UPLOAD_PREFIX_PATTERN.sub("", PurePosixPath(decoded_path).name)]))


def parse_task(task: Any, location: object) -> ImageRecord | None:
    """Return the image and boxes of the last annotation of `task`, or None if nobody has annotated it."""
    annotations = [entry for entry in task.get("annotations") or [] if not entry.get("was_cancelled")]
    if not annotations:
        return None
    values = list(task["data"].values())
    file_name = str(values[0] if len(values) == 1 else task["data"]["image"])
    regions = [region for region in annotations[-1]["result"] if "original_width" in region]
    size = None
    if regions:
        size = parse_declared_size(regions[0]["original_width"], regions[0]["original_height"], location)
    return ImageRecord(file_name, location, task, size, [_parse_region(entry, location) for entry in regions])


def _parse_region(region: Any, location: object) -> LabelBox:
    """Convert a rectangle in percent, which is rotated about its top left corner."""
    if region["type"] != "rectanglelabels":
        raise InputError(f"{location}: expected the type 'rectanglelabels', got {region['type']!r}")
    value, scales = region["value"], [region["original_width"] / 100, region["original_height"] / 100] * 2
    percentages = parse_floats((value[key] for key in ("x", "y", "width", "height")), location)
    x, y, width, height = (percentage * scale for percentage, scale in zip(percentages, scales, strict=True))
    class_name, rotation = next(iter(value["rectanglelabels"]), ""), value.get("rotation")
    return parse_box(class_name, [x, y, x + width, y + height], location, rotation=rotation, pivot=(x, y))
