"""Decoding of compressed images, at reduced resolution where the network input allows it."""

import io
import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import cv2
import numpy as np
import PIL.Image
from numpy.typing import NDArray

from dyolo_ros.errors import FrameError
from dyolo_ros.imaging.image import (
    MAX_PIXELS,
    Image,
    ImageSize,
    convert_to_bgr,
    convert_uint16_to_uint8,
    validate_image_size,
)
from dyolo_ros.imaging.jpeg_integrity import has_lost_restart_interval, has_unfilled_blocks
from dyolo_ros.imaging.letterbox import TargetSize, compute_fitted_size
from dyolo_ros.imaging.memory_errors import convert_memory_errors

_SUPPORTED_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "PPM")
_JPEG_FORMATS = ("JPEG", "MPO")
_JPEG_START_MARKER, _JPEG_END_MARKER = b"\xff\xd8", b"\xff\xd9"
_CORRUPT_IMAGE_MESSAGE = "the image is corrupt or truncated"
_WARNING_FILTERS_LOCK = threading.Lock()  # concurrent `catch_warnings` blocks can leak their filters
_IMREAD_FLAGS_BY_DOWNSCALE_FACTOR = {
    8: cv2.IMREAD_REDUCED_COLOR_8,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    2: cv2.IMREAD_REDUCED_COLOR_2,
}


@dataclass(frozen=True, eq=False)
class DecodedImage:
    """A frame that may have been decoded below its source resolution.

    Attributes:
        image: The full field of view, possibly downscaled.
        source_size: The size of the source image, to which box coordinates refer.
        decode_full_resolution: Returns the image at `source_size`.
    """

    image: Image
    source_size: ImageSize
    decode_full_resolution: Callable[[], Image]

    @classmethod
    def from_frame(cls, frame: "NDArray[Any] | DecodedImage") -> "DecodedImage":
        """Wrap `frame` if it is an array, or return it unchanged. Raise `FrameError` if it is invalid."""
        if isinstance(frame, DecodedImage):
            return frame
        image = convert_to_bgr(frame)
        return cls(image, ImageSize.from_image(image), lambda: image)


def decode_image_bytes(data: bytes | memoryview, target_size: TargetSize | None) -> DecodedImage:
    """Decode an image and apply its EXIF orientation. The size is validated before decoding.

    Args:
        data: The content of a JPEG, PNG, BMP, TIFF, WebP or PPM file.
        target_size: The network input size. A JPEG is decoded at the lowest resolution that needs no
            upscaling to fit it. None selects full resolution.

    Raises:
        FrameError: `data` is not an image, is corrupt or truncated, or exceeds `MAX_PIXELS`.
    """
    header = _read_header(data)
    height, width = header.height, header.width
    stored_size, rotated_size = ImageSize(height, width), ImageSize(height=width, width=height)
    downscale_factor = 1
    if target_size is not None and header.format in _JPEG_FORMATS:
        # The EXIF orientation may swap the axes, so allow for both.
        required_length = max(
            *compute_fitted_size(stored_size, target_size), *compute_fitted_size(rotated_size, target_size)
        )
        max_factor = max(stored_size) // required_length
        downscale_factor = next(
            (factor for factor in _IMREAD_FLAGS_BY_DOWNSCALE_FACTOR if factor <= max_factor), 1
        )
    decode_full_resolution = partial(_decode_pixels, data, cv2.IMREAD_COLOR)
    # If the image is almost square, the downscaled shape does not show whether the axes were swapped.
    if downscale_factor == 1 or 0 < abs(height - width) < downscale_factor:
        return DecodedImage.from_frame(decode_full_resolution())
    image = _decode_pixels(data, _IMREAD_FLAGS_BY_DOWNSCALE_FACTOR[downscale_factor])
    is_rotated = image.shape[:2] != (-(-height // downscale_factor), -(-width // downscale_factor))
    return DecodedImage(image, rotated_size if is_rotated else stored_size, decode_full_resolution)


def _read_header(data: bytes | memoryview) -> PIL.Image.Image:
    """Parse the format and size of `data`. Raise `FrameError` if it is invalid, truncated or too large."""
    file = io.BytesIO(data)
    try:
        with _WARNING_FILTERS_LOCK, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Pillow warns at its own size limit, which exceeds MAX_PIXELS
            header = PIL.Image.open(file, formats=_SUPPORTED_FORMATS)
    except PIL.Image.DecompressionBombError as error:
        raise FrameError(f"the frame size is above the limit of {MAX_PIXELS:,} pixels") from error
    except (OSError, ValueError) as error:
        if not len(data):
            raise FrameError("the image has 0 bytes") from error
        raise FrameError(f"not an image: expected one of {', '.join(_SUPPORTED_FORMATS)}") from error
    validate_image_size(ImageSize(header.height, header.width))
    if not _is_file_complete(header, file):
        raise FrameError(_CORRUPT_IMAGE_MESSAGE)
    return header


@convert_memory_errors()
def _decode_pixels(data: bytes | memoryview, imread_flags: int) -> Image:
    """Decode `data`, which `_read_header` has validated, with OpenCV's colour mode `imread_flags`."""
    image = cv2.imdecode(np.frombuffer(data, np.uint8), imread_flags | cv2.IMREAD_ANYDEPTH)
    if image is None or (bytes(data[:2]) == _JPEG_START_MARKER and has_unfilled_blocks(data, image)):
        raise FrameError(_CORRUPT_IMAGE_MESSAGE)
    return convert_to_bgr(convert_uint16_to_uint8(np.asarray(image)) if image.dtype == np.uint16 else image)


def _is_file_complete(header: PIL.Image.Image, file: io.BytesIO) -> bool:
    """Check `file` for truncation. OpenCV 4.5 silently pads a truncated JPEG, which would hide objects."""
    if header.format in _JPEG_FORMATS:
        data, scan_offset = file.getvalue(), file.tell()
        return data.rfind(_JPEG_END_MARKER, scan_offset) >= 0 and not has_lost_restart_interval(
            data, scan_offset
        )
    try:
        header.verify()
    except (OSError, SyntaxError):
        return False
    return True
