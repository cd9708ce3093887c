"""Synthesis of lens obstructions: covers, dirt and water."""

from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from dyolo_ros.imaging.image import Image
from dyolo_training.frame_classifier.camera import sample_log_uniform, sample_ramp, sample_smooth_field

_DOWNSCALE_FACTOR = 4  # defocused layers are computed at a lower resolution


def render_cover(image: Image, rng: Generator) -> Image:
    """Return an unevenly lit cover of the size of `image`. A translucent one shows a trace of `image`."""
    shape = _downscale(image).shape
    if rng.random() < 0.1:
        return _upscale(cv2.GaussianBlur(_downscale(image), (0, 0), rng.uniform(12, 30)), image)
    if rng.random() < 0.6:
        angle = rng.integers(4) * np.pi / 2 if rng.random() < 0.6 else rng.uniform(0, 2 * np.pi)
        light = sample_ramp(shape, angle) ** rng.choice([1, 1, 2, 4, 8])
    else:
        light = sample_smooth_field(shape, int(rng.integers(2, 6)), rng)
    level = rng.choice([0, 270, rng.uniform(0, 40), rng.uniform(0, 255)], p=[0.15, 0.07, 0.38, 0.4])
    amplitude = 0 if rng.random() < 0.25 else sample_log_uniform(3, 160, rng)
    tint = np.sort(rng.uniform(0.2, 1.1, 3)) if rng.random() < 0.25 else rng.normal(1, 0.03, 3)
    tint = rng.random(3) if rng.random() < 0.08 else tint
    cover = (level + amplitude * light[..., None]) * tint
    return np.asarray(cv2.convertScaleAbs(_upscale(cover.clip(0, 255).astype(np.float32), image)))


def add_partial_cover(image: Image, rng: Generator) -> Image:
    """Cover 22% to 75% of `image` from one side, or with patches of dirt."""
    shape = _downscale(image).shape
    fraction = rng.uniform(0.22, 0.5) if rng.random() < 0.7 else rng.uniform(0.5, 0.75)
    if rng.random() < 0.25:  # an opaque object with a sharp edge, at the left or the right
        image = image.copy()
        columns = image[:, :: rng.choice([-1, 1])][:, : round(fraction * image.shape[1])]
        columns[:] = rng.choice([0, 0, 255, rng.integers(40), rng.integers(256)])
        return image
    if rng.random() < 0.65:
        is_straight = rng.random() < 0.55
        angle = rng.integers(4) * np.pi / 2 if is_straight else rng.uniform(0, 2 * np.pi)
        fraction = max(fraction, 0.33 * abs(np.sin(angle)))  # more than the usual bonnet or sun visor
        depth = sample_ramp(shape, angle) + (0 if is_straight else 0.25 * sample_smooth_field(shape, 4, rng))
    else:
        depth = sample_smooth_field(shape, round(sample_log_uniform(3, 16, rng)), rng)
    edge_width = sample_log_uniform(0.002, 0.25, rng)
    opacity = _upscale((depth - np.quantile(depth, 1 - fraction)) / edge_width + 0.5, image).clip(0, 1)
    opacity *= min(1, rng.uniform(0.8, 1.6))
    return np.asarray(cv2.blendLinear(render_cover(image, rng), image, opacity, 1 - opacity))


def add_water(image: Image, rng: Generator) -> Image:
    """Add defocused drops, a film that blurs and refracts the scene, or both."""
    has_film = rng.random() < 0.6
    if has_film:
        image = _add_film(image, rng)
    return image if has_film and rng.random() < 0.5 else _add_drops(image, rng)


def _add_film(image: Image, rng: Generator) -> Image:
    small_image = _downscale(image)
    shape, knot_count = small_image.shape, int(rng.integers(4, 14))
    y, x = np.indices(shape[:2], np.float32)
    displacement = rng.uniform(0, 90) / knot_count
    x, y = (axis + displacement * (sample_smooth_field(shape, knot_count, rng) - 0.5) for axis in (x, y))
    film = cv2.remap(small_image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    film = cv2.GaussianBlur(film, (0, 0), sample_log_uniform(1, 4, rng))
    glare = rng.uniform(0, 0.3)
    film = cv2.convertScaleAbs(film, alpha=1 - glare, beta=glare * np.quantile(film[::4, ::4], 0.9))
    depth = sample_smooth_field(shape, int(rng.integers(3, 9)), rng)
    opacity = _upscale(((depth - np.quantile(depth, rng.uniform(0, 0.6))) * 8 + 0.5).clip(0, 1), image)
    return np.asarray(cv2.blendLinear(_upscale(film, image), image, opacity, 1 - opacity))


def _add_drops(image: Image, rng: Generator) -> Image:
    """Add drops to `image`. Each refracts a wider, usually inverted view of the scene."""
    small_image = _downscale(image)
    height, width = small_image.shape[:2]
    y, x = np.indices((height, width), np.float32)
    source_x, source_y, opacity = x.copy(), y.copy(), np.zeros_like(x)
    mean_radius = sample_log_uniform(0.025, 0.14, rng) * max(height, width)
    drop_count = min(60, 1 + round(rng.uniform(0.12, 0.6) * height * width / (np.pi * mean_radius**2)))
    magnification = rng.choice([rng.uniform(-4, -0.5), rng.uniform(0, 2.5)], p=[0.7, 0.3])
    for centre_x, centre_y in rng.random((drop_count, 2)) * (width, height):
        radii = (mean_radius * rng.uniform(0.5, 1.4) * rng.uniform(0.8, 1.25, 2)).tolist()
        offset_x, offset_y = x[:1] - float(centre_x), y[:, :1] - float(centre_y)
        is_inside = (offset_x / radii[0]) ** 2 + (offset_y / radii[1]) ** 2 < 1
        np.copyto(source_x, centre_x + magnification * offset_x, where=is_inside)
        np.copyto(
            source_y, (centre_y + rng.random() * height / 2) / 2 + magnification * offset_y, where=is_inside
        )
        opacity[is_inside] = rng.uniform(0.7, 1.2)
    drops = cv2.remap(small_image, source_x, source_y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    defocus = mean_radius * sample_log_uniform(0.08, 0.4, rng)
    drops = cv2.convertScaleAbs(cv2.GaussianBlur(drops, (0, 0), defocus + 0.5), alpha=rng.uniform(0.8, 1.15))
    opacity = _upscale(cv2.GaussianBlur(opacity, (0, 0), defocus).clip(0, 1), image)
    return np.asarray(cv2.blendLinear(_upscale(drops, image), image, opacity, 1 - opacity))


def _downscale(image: Image) -> NDArray[Any]:
    size = (image.shape[1] // _DOWNSCALE_FACTOR, image.shape[0] // _DOWNSCALE_FACTOR)
    return cv2.resize(image, size)


def _upscale(layer: NDArray[Any], image: Image) -> NDArray[Any]:
    return cv2.resize(layer.astype(np.float32) if layer.dtype == float else layer, image.shape[1::-1])
