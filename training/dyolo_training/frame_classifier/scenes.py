"""Frames that must be accepted: photographs in fog and darkness, and the plain scenes of a simulator."""

import cv2
import numpy as np
from numpy.random import Generator

from dyolo_ros.imaging.fog_synthesis import apply_scattering_model, estimate_road_distance
from dyolo_ros.imaging.image import Image
from dyolo_training.frame_classifier.camera import sample_log_uniform, sample_ramp, sample_smooth_field

_SIZES = ((640, 360), (640, 360), (640, 360), (512, 384), (640, 384), (640, 194), (384, 384), (216, 384))


def sample_size(rng: Generator) -> tuple[int, int]:
    """Return the (width, height) of a common camera, fitted to the network input."""
    return _SIZES[rng.integers(len(_SIZES))]


def sample_crop(image: Image, rng: Generator) -> Image:
    """Return a random part of `image` at a common camera's size, sometimes softer or sharper."""
    width, height = sample_size(rng)
    scale = min(image.shape[0] / height, image.shape[1] / width) * min(1, rng.uniform(0.55, 1.4))
    crop_height, crop_width = int(height * scale), int(width * scale)
    top, left = rng.integers(0, (image.shape[0] - crop_height + 1, image.shape[1] - crop_width + 1))
    image = np.asarray(cv2.resize(image[top : top + crop_height, left : left + crop_width], (width, height)))
    if rng.random() < 0.15:  # a camera of low resolution
        scale = rng.uniform(0.4, 0.7)
        image = np.asarray(cv2.resize(cv2.resize(image, None, fx=scale, fy=scale), (width, height)))
    elif rng.random() < 0.4:
        amount = rng.uniform(-1, 2)
        image = np.asarray(cv2.addWeighted(image, 1 + amount, cv2.blur(image, (3, 3)), -amount, 0))
    return image


def change_exposure(image: Image, rng: Generator) -> Image:
    """Apply a random gain, gamma, black level and white balance. Some results are almost black."""
    is_underexposed = rng.random() < 0.12
    min_gain = min(1.0, 3 / max(1.0, float(image[::8, ::8].std())))
    max_gain = float(np.clip(190 / (1 + image[::8, ::8].mean()), 0.95, 1.8))  # dense fog must not saturate
    gain = sample_log_uniform(min_gain, 1, rng) if is_underexposed else sample_log_uniform(0.6, max_gain, rng)
    levels = 255 * np.linspace(0, 1, 256)[:, None] ** sample_log_uniform(0.7, 1.3, rng)
    levels = levels * gain * rng.normal(1, 0.04, 3) + (0 if is_underexposed else rng.uniform(-6, 30))
    return np.asarray(cv2.LUT(image, levels.round().clip(0, 255).astype(np.uint8)[None]))


def add_random_fog(image: Image, density: float, rng: Generator) -> Image:
    """Add fog of the optical depth `density` at the horizon. Some fog is uniform, and some patchy."""
    distance = estimate_road_distance(np.linspace(0, 1, len(image)), rng.uniform(0.25, 0.65))[:, None]
    if rng.random() < 0.2:
        distance = np.full_like(distance, min(1, 3 / density))
    patches = 1 + rng.uniform(0, 0.4) * (sample_smooth_field(image.shape, 3, rng) - 0.5)
    airlight = rng.uniform(110, 245) if image[::8, ::8].mean() > 50 else rng.uniform(30, 200)
    colour = np.clip(airlight * (1 + rng.normal(0, 0.04) * np.array([-1.5, 0, 1])), 0, 255)
    return apply_scattering_model(image, np.exp(-density * distance * patches), colour)


def render_clutter(rng: Generator) -> Image:
    """Return hundreds of overlapping rectangles in random colours."""
    width, height = sample_size(rng)
    image = np.full((height, width, 3), rng.integers(256), np.uint8)
    rectangle_count, max_size = int(rng.integers(100, 2000)), int(rng.integers(20, 90))
    rectangles = rng.integers((-20, -20, 4, 4), (width, height, max_size, max_size), (rectangle_count, 4))
    for rectangle, colour in zip(
        rectangles.tolist(), rng.integers(0, 256, (rectangle_count, 3)).tolist(), strict=True
    ):
        cv2.rectangle(image, rectangle, colour, -1)
    return image


def render_plain_scene(rng: Generator) -> Image:
    """Return a few rectangles on a plain or shaded background, or dense fog above a darker road."""
    width, height = sample_size(rng)
    shape = (height, width, 3)
    if rng.random() < 0.1:
        top_level, bottom_level = rng.uniform(170, 240), rng.uniform(60, 120)
        levels = top_level + (bottom_level - top_level) * sample_ramp(shape, np.pi / 2)
        return np.asarray(cv2.cvtColor(levels.astype(np.uint8), cv2.COLOR_GRAY2BGR))
    level = int(rng.choice([0, 3, 5, 114, 128, 190, 255, *rng.integers(0, 256, 5)]))
    image = np.full(shape, level, np.uint8)
    is_shaded = rng.random() < 0.3
    if is_shaded:
        for channel, angle in list(zip(rng.permutation(3), rng.permutation(4) * np.pi / 2, strict=False))[
            : rng.integers(2, 4)
        ]:
            image[..., channel] = rng.uniform(0, 50) + rng.uniform(150, 205) * sample_ramp(shape, angle)
    elif rng.random() < 0.2:
        image[round(height * rng.uniform(0.35, 0.65)) :] = rng.integers(40, 110) + rng.integers(0, 12, 3)
    for _ in range(0 if is_shaded and rng.random() < 0.2 else round(sample_log_uniform(0.6, 6, rng))):
        half_size = sample_log_uniform(2, 90, rng) * rng.uniform(1, 1.5, 2)
        colour = rng.integers(0, 256, 3) if rng.random() < 0.7 else np.array([0, 0, 255])
        if not is_shaded and (rng.random() < 0.6 or np.abs(colour - level).max() < 40):
            contrast = sample_log_uniform(max(8, 120 / half_size.min() ** 1.3), 127, rng)
            colour = np.full(3, level + (contrast if level < 128 else -contrast))
        centre = rng.uniform(0.22, 0.78, 2) * (width, height)
        corners = np.array([centre - half_size, centre + half_size], int).tolist()
        cv2.rectangle(image, corners[0], corners[1], colour.tolist(), -1)
    return image
