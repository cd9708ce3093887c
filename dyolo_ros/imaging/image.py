"""The image and size types, with validation, BGR conversion and resizing."""

import re
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from dyolo_ros.errors import FrameError, InputError

Image = NDArray[np.uint8]  # shape (height, width, 3), BGR channel order

MAX_PIXELS = 8192 * 8192
_MAX_DEFECT_SIZE = 4  # pixels; the width of a cluster of hot pixels, after demosaicing


class ImageSize(NamedTuple):
    """Image dimensions in pixels, in NumPy's axis order: equal to `image.shape[:2]`."""

    height: int
    width: int

    @classmethod
    def from_image(cls, image: NDArray[Any]) -> "ImageSize":
        """Return the size of `image`, an array of shape (height, width, ...)."""
        return cls(image.shape[0], image.shape[1])

    def to_opencv(self) -> tuple[int, int]:
        """Return (width, height), the order of OpenCV's size arguments."""
        return self.width, self.height

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"


def parse_image_size(parameter_name: str, text: str) -> ImageSize:
    """Parse `text` as WIDTHxHEIGHT, or raise an `InputError` that names `parameter_name`."""
    if not (match := re.fullmatch(r"\s*(\d{1,9})\s*[xX\u00d7]\s*(\d{1,9})\s*", text)):
        raise InputError(f"{parameter_name} must be WIDTHxHEIGHT, as in 640x384, got {text!r}")
    return ImageSize(height=int(match[2]), width=int(match[1]))


def validate_image_size(size: ImageSize) -> None:
    """Raise `FrameError` if `size` is empty or exceeds `MAX_PIXELS`. Call this before allocating."""
    height, width = size
    if width < 1 or height < 1:
        raise FrameError(f"the frame is empty: expected width and height >= 1, got {width}x{height}")
    if width * height > MAX_PIXELS:
        raise FrameError(f"the frame size {width}x{height} is above the limit of {MAX_PIXELS:,} pixels")


def convert_to_bgr(frame: NDArray[Any]) -> Image:
    """Validate a greyscale, BGR or BGRA uint8 array and return it as BGR. Only BGRA input is copied.

    Raises:
        FrameError: `frame` has an unsupported type, dtype, shape or size.
    """
    if not isinstance(frame, np.ndarray):
        raise FrameError(f"invalid frame: expected a NumPy array, got {type(frame).__name__}")
    channel_count = frame.shape[2] if frame.ndim == 3 else 1
    if frame.dtype != np.uint8 or frame.ndim not in (2, 3) or channel_count not in (1, 3, 4):
        raise FrameError(
            "invalid frame: expected BGR uint8 of shape (height, width, 3), "
            f"got {frame.dtype} of shape {frame.shape}"
        )
    validate_image_size(ImageSize.from_image(frame))
    return view_as_bgr(frame.reshape(*frame.shape[:2], channel_count))


def view_as_bgr(pixels: NDArray[np.uint8], *, rgb: bool = False) -> Image:
    """Return `pixels` as BGR, without a copy unless there is an alpha channel.

    Greyscale and RGB input give strided views, which `resize_image` converts after resizing.

    Args:
        pixels: An array of shape (height, width, channels), with 1, 3 or 4 channels.
        rgb: Whether the channel order of `pixels` is RGB or RGBA.
    """
    if pixels.shape[2] == 4:
        return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGBA2BGR if rgb else cv2.COLOR_BGRA2BGR))
    if pixels.shape[2] == 1:
        return np.broadcast_to(pixels, (*pixels.shape[:2], 3))
    return pixels[..., ::-1] if rgb else pixels


def resize_image(image: Image, size: ImageSize) -> Image:
    """Resize `image` to `size` with bilinear interpolation.

    An image that already has that size and is stored in BGR order is returned without a copy.
    """
    if image.shape[:2] == (1, 1):  # OpenCV 4.5 rejects a 1x1 input
        return np.tile(image, (size.height, size.width, 1))
    pixels, conversion_code = _unwrap_bgr_view(image)
    if image.shape[:2] != size:
        # At a scale of exactly 1/3, as from 1080p, nearest-neighbour and bilinear give identical pixels.
        is_one_third_scale = image.shape[:2] == (3 * size.height, 3 * size.width)
        interpolation = cv2.INTER_NEAREST_EXACT if is_one_third_scale else cv2.INTER_LINEAR
        pixels = np.asarray(cv2.resize(pixels, size.to_opencv(), interpolation=interpolation))
    return pixels if conversion_code is None else np.asarray(cv2.cvtColor(pixels, conversion_code))


def materialise_bgr(image: Image) -> Image:
    """Return `image` stored in BGR order. NumPy copies a `view_as_bgr` result ten times more slowly."""
    return resize_image(image, ImageSize.from_image(image))


def _unwrap_bgr_view(image: Image) -> tuple[NDArray[np.uint8], int | None]:
    """Return the array underlying a `view_as_bgr` result, and its OpenCV conversion code to BGR, if any."""
    pixel_stride, channel_stride = image.strides[1], image.strides[-1]
    if image.shape[2:] != (3,):
        return image, None
    if channel_stride == 0:
        return image[..., 0], cv2.COLOR_GRAY2BGR
    if (pixel_stride, channel_stride) == (3, -1):
        return image[..., ::-1], cv2.COLOR_RGB2BGR
    return image, None


def convert_uint16_to_uint8(pixels: NDArray[np.uint16]) -> NDArray[np.uint8]:
    """Scale `pixels` to 8 bits, inferring a sensor bit depth of 10, 12, 14 or 16 from the maximum value.

    The maximum ignores hot pixels, defective columns and rows of metadata, which saturate in the result.
    """
    samples = pixels
    if min(pixels.shape[:2]) >= 16 * _MAX_DEFECT_SIZE:
        samples = pixels[::_MAX_DEFECT_SIZE, ::_MAX_DEFECT_SIZE]
        samples = np.minimum(samples[:, 1:], samples[:, :-1])
        samples = np.minimum(samples[1:], samples[:-1])
    max_value = int(samples.max())
    bit_depth = next(depth for depth in (10, 12, 14, 16) if max_value < 1 << depth)
    return np.asarray(cv2.convertScaleAbs(pixels, alpha=255 / ((1 << bit_depth) - 1)))
