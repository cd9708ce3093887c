"""Random camera effects. Scenes and covered lenses get the same ones, so that no effect implies a label."""

from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from dyolo_ros.imaging.image import Image

_NOISE_TABLE_SIZE = 1024
_NOISE_TABLE_STD = 24


def sample_log_uniform(low: float, high: float, rng: Generator) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def sample_smooth_field(shape: tuple[int, ...], knot_count: int, rng: Generator) -> NDArray[Any]:
    """Return values from about 0 to 1 of `shape[:2]`, interpolated between `knot_count` knots per side."""
    knots = rng.random((knot_count, knot_count), np.float32)
    return cv2.resize(knots, shape[1::-1], interpolation=cv2.INTER_CUBIC)


def sample_ramp(shape: tuple[int, ...], angle: float) -> NDArray[Any]:
    """Return values of `shape[:2]` that rise linearly from 0 to 1 towards `angle`: 0 is right, pi/2 down."""
    y, x = (np.linspace(0, 1, length, dtype=np.float32) for length in shape[:2])
    ramp = x * np.float32(np.cos(angle)) + y[:, None] * np.float32(np.sin(angle))
    return (ramp - ramp.min()) / np.ptp(ramp)


def add_noise(image: Image, std: float, rng: Generator) -> Image:
    """Add Gaussian noise of `std` grey levels, in colour or in grey."""
    top, left = rng.integers(0, _NOISE_TABLE_SIZE - np.array(image.shape[:2]))
    noise = _create_noise_table(rng.random() < 0.5)[top : top + image.shape[0], left : left + image.shape[1]]
    gain = std / _NOISE_TABLE_STD
    return np.asarray(cv2.addWeighted(image, 1, noise, gain, -128 * gain))


def compress_jpeg(image: Image, rng: Generator) -> NDArray[Any]:
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(30, 96))])[1].ravel()


def apply_camera_effects(image: Image, rng: Generator) -> Image:
    """Return a copy of `image` with a random subset of lens, sensor, overlay and compression effects."""
    image = image.copy()
    if rng.random() < 0.15:
        image = apply_vignetting(image, rng)
    if rng.random() < 0.1:
        _draw_fisheye_ring(image, rng)
    if rng.random() < 0.5:
        image = add_noise(image, sample_log_uniform(0.7, 16, rng), rng)
    if rng.random() < 0.05:  # hot pixels
        image[tuple(rng.integers(0, length, 40) for length in image.shape[:2])] = 255
    if rng.random() < 0.15:
        image = np.asarray(cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR))
    if rng.random() < 0.12:  # a bar on each side, or at the top and the bottom
        rows = image if rng.random() < 0.5 else image.swapaxes(0, 1)
        bar_size = round(len(rows) * rng.uniform(0.04, 0.23))
        rows[:bar_size] = rows[-bar_size:] = rng.choice([0, 0, 0, 16, 114])
    while rng.random() < 0.22:
        _draw_text(image, rng)
    if rng.random() < 0.15:
        image = np.asarray(cv2.imdecode(compress_jpeg(image, rng), cv2.IMREAD_COLOR))
    return image


@cache
def _create_noise_table(is_grey: bool) -> Image:
    shape = (_NOISE_TABLE_SIZE, _NOISE_TABLE_SIZE, 1 if is_grey else 3)
    noise = np.random.default_rng(0).normal(128, _NOISE_TABLE_STD, shape).round().clip(0, 255)
    return np.broadcast_to(noise, (*shape[:2], 3)).astype(np.uint8, order="C")


def apply_vignetting(image: Image, rng: Generator) -> Image:
    y, x = (np.linspace(-1, 1, length, dtype=np.float32) + rng.normal(0, 0.05) for length in image.shape[:2])
    gain = 1 / (1 + rng.uniform(0.05, 0.5) * (x**2 + y[:, None] ** 2)) ** 2
    return np.asarray(cv2.blendLinear(image, np.zeros_like(image), gain, 1 - gain))


def _draw_fisheye_ring(image: Image, rng: Generator) -> None:
    height, width = image.shape[:2]
    radius = round(rng.uniform(0.45 * min(height, width), 0.52 * max(height, width)))
    centre = (round(width * rng.normal(0.5, 0.015)), round(height * rng.normal(0.5, 0.015)))
    inside = cv2.circle(np.zeros((height, width), np.float32), centre, radius, (1,), -1)
    inside = cv2.blur(inside, (round(sample_log_uniform(1, 30, rng)),) * 2)
    image[:] = cv2.blendLinear(image, np.full_like(image, rng.choice([0, 0, 3, 10])), inside, 1 - inside)


def _draw_text(image: Image, rng: Generator) -> None:
    """Draw a clock or a caption, usually near the top or the bottom edge."""
    characters = "0123456789:-/ " if rng.random() < 0.7 else "ABCDEGILMNOPRST 012"
    text = "".join(rng.choice(list(characters), rng.integers(8, 28)))
    scale, thickness = sample_log_uniform(0.25, 1.2, rng), int(rng.integers(1, 3))
    (text_width, text_height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, scale, thickness)
    position = rng.choice([rng.uniform(0, 0.12), rng.uniform(0.88, 1), rng.random()], p=[0.45, 0.45, 0.1])
    x = round(max(0, image.shape[1] - text_width) * rng.beta(0.5, 0.5))
    y = round(text_height + position * (image.shape[0] - text_height))
    if rng.random() < 0.25:
        cv2.rectangle(image, (x - 3, y + 4), (x + text_width + 3, y - text_height - 4), (0, 0, 0), -1)
    colour = (255, 255, 255) if rng.random() < 0.7 else rng.choice([0, 200, 255], 3).tolist()
    cv2.putText(image, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, scale, colour, thickness)
