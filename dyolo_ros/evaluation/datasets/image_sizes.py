"""Comparison of the image size that a label file declares with the size of the image."""

from pathlib import Path
from typing import Any

import PIL.Image

from dyolo_ros.errors import InputError
from dyolo_ros.evaluation.datasets.labels import parse_floats
from dyolo_ros.imaging.image import ImageSize

_EXIF_ORIENTATION_TAG = 0x0112
_TRANSPOSED_ORIENTATIONS = (5, 6, 7, 8)
_SIZE_TOLERANCE_PIXELS = 1


def read_image_size(path: Path) -> ImageSize:
    """Return the size of the image at `path` after EXIF rotation, reading only its header."""
    try:
        with PIL.Image.open(path) as image:
            orientation = image.getexif().get(_EXIF_ORIENTATION_TAG) if "exif" in image.info else None
            if orientation in _TRANSPOSED_ORIENTATIONS:
                return ImageSize(height=image.width, width=image.height)
            return ImageSize(height=image.height, width=image.width)
    except (OSError, ValueError, PIL.Image.DecompressionBombError) as error:
        raise InputError(f"{path}: missing, or not a readable image") from error


def parse_declared_size(width: Any, height: Any, location: object) -> ImageSize | None:
    """Return the size in a label file, or None if it is missing, blank or not positive."""
    width, height = parse_floats([str(value or 0).strip() or 0 for value in (width, height)], location)
    return ImageSize(height=round(height), width=round(width)) if min(width, height) >= 1 else None


def validate_declared_size(declared_size: ImageSize, size: ImageSize, name: str, location: object) -> None:
    """Raise `InputError` at `location` if the image `name` has a `size` other than `declared_size`."""
    if (
        max(
            abs(declared_length - length) for declared_length, length in zip(declared_size, size, strict=True)
        )
        <= _SIZE_TOLERANCE_PIXELS
    ):
        return
    cause = (
        "the labels were made before a rotation, such as the image's EXIF orientation"
        if declared_size[::-1] == size
        else "the image was resized or cropped after labelling"
    )
    raise InputError(
        f"{location}: the labels declare the size {declared_size.width}x{declared_size.height}, but {name} "
        f"is {size.width}x{size.height}: either {cause}, or the declared size is wrong"
    )


def validate_image_file_size(declared_size: ImageSize | None, path: Path, location: object) -> None:
    """Apply `validate_declared_size` to the file `path`. An unreadable file is reported on decoding."""
    if declared_size is None:
        return
    try:
        size = read_image_size(path)
    except InputError:
        return
    validate_declared_size(declared_size, size, str(path), location)
