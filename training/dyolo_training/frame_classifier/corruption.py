"""Synthesis of corrupt frames: noise, wrong strides, wrong encodings and unfilled rows."""

from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from dyolo_ros.imaging.image import Image
from dyolo_training.frame_classifier.camera import add_noise, compress_jpeg, sample_log_uniform

# The bytes per pixel, and OpenCV's codes for the conversion from BGR and to BGR.
_ENCODINGS = {
    "rgb8": (3, cv2.COLOR_BGR2RGB, cv2.COLOR_RGB2BGR),
    "bgra8": (4, cv2.COLOR_BGR2BGRA, cv2.COLOR_BGRA2BGR),
    "yuyv": (2, cv2.COLOR_BGR2YUV_YUY2, cv2.COLOR_YUV2BGR_YUY2),
    "uyvy": (2, cv2.COLOR_BGR2YUV_UYVY, cv2.COLOR_YUV2BGR_UYVY),
    "mono8": (1, cv2.COLOR_BGR2GRAY, cv2.COLOR_GRAY2BGR),
}
_COLOUR_ENCODINGS = ("rgb8", "bgra8", "yuyv", "uyvy")
_ZERO_YUV_COLOUR = (0, 154, 0)


def replace_with_noise(image: Image, rng: Generator) -> Image:
    """Return random pixels, or the low byte of a 10 to 16-bit form of `image`, as after a byte swap."""
    if rng.random() < 0.45:
        pixels = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)[..., None] if rng.random() < 0.7 else image
        gain = int(rng.choice([4, 16, 16, 64, 256] if pixels.std() > 45 else [64, 256]))
        low_bits = rng.integers(0, gain, pixels.shape, np.uint8) * np.uint8(gain == 256 or rng.random() < 0.5)
        low_bytes = pixels * np.uint8(gain % 256) + low_bits
        return _resample(np.broadcast_to(low_bytes, image.shape).copy(), rng)
    scale = min(1, sample_log_uniform(0.2, 3, rng))
    shape = (round(image.shape[0] * scale), round(image.shape[1] * scale), 3)
    noise = add_noise(np.full(shape, rng.uniform(20, 200), np.uint8), sample_log_uniform(18, 150, rng), rng)
    if rng.random() < 0.1:  # interference that is constant along each row
        noise = noise[:, :1]
    elif rng.random() < 0.1:  # a test pattern of colour bars
        noise = rng.choice([0, 191, 255], (1, rng.integers(7, 10), 3)).astype(np.uint8).repeat(64, 1)
    return np.asarray(cv2.resize(noise, image.shape[1::-1], interpolation=int(rng.integers(2))))


def read_with_wrong_stride(image: Image, rng: Generator) -> Image:
    """Return `image` read with a step that is too long or too short, in pixels or in bytes."""
    encoding = str(rng.choice(["rgb8", "rgb8", "yuyv", "mono8"]))
    rows = _encode_rows(image, encoding)
    unit = 1 if encoding == "rgb8" and rng.random() < 0.3 else _ENCODINGS[encoding][0]
    step_error = round(sample_log_uniform(1, 0.45 * image.shape[1], rng)) * unit * int(rng.choice([-1, 1]))
    return _resample(_decode_rows(rows, encoding, image, rows.shape[1] + step_error), rng)


def read_with_wrong_encoding(image: Image, rng: Generator) -> Image:
    """Return `image` in one colour encoding, or as a JPEG, read as another encoding."""
    if rng.random() < 0.25:
        encoding = str(rng.choice(list(_ENCODINGS)))
        step = image.shape[1] * _ENCODINGS[encoding][0]
        data = np.zeros(len(image) * step, np.uint8)
        jpeg = np.tile(compress_jpeg(image, rng), rng.choice([1, 1, 2, 4]))[: len(data)]
        data[: len(jpeg)] = jpeg
        return _resample(_decode_rows(data, encoding, image, step), rng)
    actual_encoding, declared_encoding = rng.permutation(
        _COLOUR_ENCODINGS[2:] if rng.random() < 0.4 else _COLOUR_ENCODINGS
    )[:2]
    rows = _encode_rows(image, actual_encoding)
    step = rows.shape[1] if rng.random() < 0.5 else image.shape[1] * _ENCODINGS[declared_encoding][0]
    return _resample(_decode_rows(rows, declared_encoding, image, step), rng)


def erase_rows(image: Image, rng: Generator) -> Image:
    """Return `image` with 20% to 97% of its rows unfilled, usually the last ones."""
    image, row_count = image.copy(), round(len(image) * rng.uniform(0.2, rng.choice([0.6, 0.97])))
    spare_count = len(image) - row_count
    first_row = rng.choice([spare_count, 0, rng.integers(spare_count + 1)], p=[0.8, 0.08, 0.12])
    rows = image[first_row : first_row + row_count]
    fill = rng.choice(
        ["black", "green", "grey", "white", "noise", "chroma"], p=[0.5, 0.15, 0.13, 0.06, 0.1, 0.06]
    )
    if fill == "noise":
        rows[:] = add_noise(np.full_like(rows, 128), rng.uniform(35, 90), rng)
    elif fill == "chroma":  # a planar frame that ends after its luma plane
        luma = cv2.cvtColor(rows, cv2.COLOR_BGR2GRAY)
        rows[:] = cv2.cvtColor(np.dstack([luma, np.zeros_like(luma)]), cv2.COLOR_YUV2BGR_YUY2)
    else:
        is_last = first_row == spare_count  # white rows at the top are a saturated sky
        rows[:] = {"green": _ZERO_YUV_COLOUR, "grey": 128, "white": 255 * is_last}.get(str(fill), 0)
    return image


def _encode_rows(image: Image, encoding: str) -> NDArray[Any]:
    return cv2.cvtColor(image, _ENCODINGS[encoding][1]).reshape(len(image), -1)


def _decode_rows(data: NDArray[Any], encoding: str, image: Image, step: int) -> Image:
    """Read `data`, repeated as needed, as a frame of the size of `image` with `encoding` and `step`."""
    (height, width), (pixel_bytes, _, code) = image.shape[:2], _ENCODINGS[encoding]
    data = np.resize(data, height * step + width * pixel_bytes)
    pixels = np.ndarray((height, width, pixel_bytes), np.uint8, data, 0, (step, pixel_bytes, 1))
    return np.asarray(cv2.cvtColor(pixels.copy(), code))


def _resample(image: Image, rng: Generator) -> Image:
    """Resize `image` by a random factor, because the aliasing of stripes depends on the camera's size."""
    scale = float(rng.choice([1, 0.5, rng.uniform(0.5, 1)]))
    return np.asarray(cv2.resize(image, None, fx=scale, fy=scale))
