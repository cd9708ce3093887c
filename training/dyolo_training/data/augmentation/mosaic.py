"""Mosaic augmentation: crops of several images on one canvas, at about the scale of inference."""

import math
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from dyolo_ros.imaging.fog_synthesis import estimate_road_distance
from dyolo_ros.imaging.image import Image
from dyolo_ros.imaging.letterbox import PADDING_VALUE
from dyolo_training.data.augmentation.depth import compute_centred_depth
from dyolo_training.data.batch import MASK_STRIDE
from dyolo_training.data.sources import Scene, SceneSampler
from dyolo_training.settings.detector import DetectorRecipe

_MIN_WINDOW_SIDE = 48
_MIN_OBJECT_SIDE = 3  # pixels, on its shorter side
_MIN_VISIBLE_FRACTION = 0.3  # of an object that the window cuts; a smaller part is ignored
_DOMINANT_AREA = 0.15  # of the window; a cut object that still covers this much keeps its label
_NEAR_HEIGHT_RANGE = (0.65, 1.7)  # of a near object, relative to the canvas
_MIN_NEAR_SOURCE_HEIGHT = 130  # pixels; a smaller object would be enlarged to a blur
_MAX_NEAR_ATTEMPTS = 30
_CONTENT_RANGE = (0.45, 0.95)  # of one side of a padded canvas


@dataclass
class Canvas:
    image: Image
    distance: NDArray[np.float32]  # (H, W), for the fog; 0 on padding and real haze, which take no fog
    loss_mask: NDArray[np.bool_]  # (classes, H / 8, W / 8): true where a cell without a box is a negative
    xyxy: NDArray[np.float32]  # (N, 4)
    class_ids: NDArray[np.int64]  # (N,)
    scores: NDArray[np.float32]  # (N,)
    padding: list[tuple[slice, slice]] = field(default_factory=list)  # rows and columns without a scene

    def ignore_region(self, classes: NDArray[Any], box: NDArray[Any]) -> None:
        """Exclude `classes` from the loss inside `box`."""
        x0, y0, x1, y1 = np.round(box / MASK_STRIDE).astype(int)
        self.loss_mask[classes, y0:y1, x0:x1] = False

    def filter_objects(self, keep_mask: NDArray[np.bool_]) -> None:
        """Keep the objects in `keep_mask`, and turn the others into ignore regions."""
        for class_id, box in zip(self.class_ids[~keep_mask], self.xyxy[~keep_mask], strict=True):
            self.ignore_region(class_id, box)
        self.xyxy, self.class_ids = self.xyxy[keep_mask], self.class_ids[keep_mask]
        self.scores = self.scores[keep_mask]


def compose_canvas(
    scene_sampler: SceneSampler,
    recipe: DetectorRecipe,
    size: tuple[int, int],
    rng: np.random.Generator,
    *,
    whole_frame: bool = False,
) -> Canvas:
    """Fill a canvas of `size` (height, width). With `samples.crop`, further scenes fill any free area.

    `whole_frame` is for the last phase of a run: it disables the mosaic and narrows the scale range.
    """
    height, width = size
    canvas = Canvas(
        np.full((height, width, 3), PADDING_VALUE, np.uint8),
        np.zeros(size, np.float32),
        np.ones((len(recipe.classes), height // MASK_STRIDE, width // MASK_STRIDE), bool),
        np.zeros((0, 4), np.float32),
        np.zeros(0, np.int64),
        np.zeros(0, np.float32),
    )
    if recipe.samples.padded and rng.random() < recipe.samples.padded:
        content_fraction = rng.uniform(*_CONTENT_RANGE)
        width, height = (
            (int(width * content_fraction), height)
            if rng.random() < 0.5
            else (width, int(height * content_fraction))
        )
        canvas.padding += [np.s_[height:, :], np.s_[:, width:]]
    free_windows = [(0, 0, width, height)]
    near_scene = (
        _sample_near_scene(scene_sampler, rng)
        if recipe.samples.near and rng.random() < recipe.samples.near
        else None
    )
    if not (whole_frame or near_scene) and rng.random() < recipe.samples.mosaic:
        x, y = (int(side * rng.uniform(0.35, 0.65)) for side in (width, height))
        free_windows = [
            (0, 0, x, y),
            (x, 0, width - x, y),
            (0, y, x, height - y),
            (x, y, width - x, height - y),
        ]
    while free_windows:
        left, top, free_width, free_height = free_windows.pop()
        if min(free_width, free_height) < _MIN_WINDOW_SIDE:
            canvas.padding.append(np.s_[top : top + free_height, left : left + free_width])
            continue
        if near_scene:
            scene, near_scene = near_scene, None
            scale = np.full(2, height * rng.uniform(*_NEAR_HEIGHT_RANGE) / _get_focus_height(scene))
        else:
            scene = scene_sampler.sample_scene(rng)
            scale = _sample_scale(scene, recipe, whole_frame, max(free_width, free_height), rng)
        crop_width, crop_height = np.clip(
            scene.image.shape[1::-1] * scale, 1, (free_width, free_height)
        ).astype(int)
        _paste_scene(canvas, scene, scale, (left, top, crop_width, crop_height), recipe.weather.depth, rng)
        if recipe.samples.crop:
            free_windows += [
                (left + crop_width, top, free_width - crop_width, crop_height),
                (left, top + crop_height, free_width, free_height - crop_height),
            ]
    return canvas


def _sample_near_scene(scene_sampler: SceneSampler, rng: np.random.Generator) -> Scene | None:
    """Return a scene whose focus object has the resolution to fill the view, if one is found."""
    scenes = (scene_sampler.sample_scene(rng) for _ in range(_MAX_NEAR_ATTEMPTS))
    return next((scene for scene in scenes if _get_focus_height(scene) >= _MIN_NEAR_SOURCE_HEIGHT), None)


def _get_focus_height(scene: Scene) -> float:
    return (
        0
        if scene.focus_index is None
        else float(scene.xyxy[scene.focus_index, 3] - scene.xyxy[scene.focus_index, 1])
    )


def _sample_scale(
    scene: Scene, recipe: DetectorRecipe, whole_frame: bool, free_length: int, rng: np.random.Generator
) -> NDArray[np.float64]:
    """Return random x and y scale factors for `scene`, with a small change of aspect ratio."""

    def sample_log_uniform(low: float, high: float) -> float:
        return math.exp(rng.uniform(math.log(low), math.log(high)))

    inference_scale = min(np.divide(recipe.input_size, scene.image.shape[:2]))
    if not scene.source.close_ups or scene.focus_index is None:
        scale = inference_scale * (
            sample_log_uniform(0.9, 1.25) if whole_frame else sample_log_uniform(*recipe.samples.zoom)
        )
    else:
        box = scene.xyxy[scene.focus_index]
        min_size, max_size = recipe.samples.object_size
        target_size = sample_log_uniform(
            min_size, max(min_size, min(free_length, max_size * (2 if whole_frame else 1)))
        )
        scale = np.clip(
            target_size / max(*(box[2:] - box[:2]), 1), 0.15 * inference_scale, 1.3 * inference_scale
        )
    aspect_factor = sample_log_uniform(0.9, 1.1)
    return np.array([scale * aspect_factor, scale / aspect_factor])


def _paste_scene(
    canvas: Canvas,
    scene: Scene,
    scale: NDArray[np.float64],
    window: tuple[int, ...],
    depth_model: str,
    rng: np.random.Generator,
) -> None:
    """Copy the part of the scene around its focus into `window` (left, top, width, height)."""
    left, top, crop_width, crop_height = window
    scene_size = np.array(scene.image.shape[1::-1])
    extent = np.clip(np.round((crop_width, crop_height) / scale), 1, scene_size).astype(int)
    centre = (
        rng.random(2) * scene_size
        if scene.focus_index is None
        else scene.xyxy[scene.focus_index].reshape(2, 2).mean(0)
    )
    x, y = np.clip(centre - extent * rng.uniform(0.2, 0.8, 2), 0, scene_size - extent).astype(int)
    interpolation = cv2.INTER_AREA if scale[0] < 0.6 else cv2.INTER_LINEAR
    crop = cv2.resize(
        scene.image[y : y + extent[1], x : x + extent[0]],
        (crop_width, crop_height),
        interpolation=interpolation,
    )
    xyxy = (scene.xyxy - (x, y, x, y)) * np.tile((crop_width, crop_height) / extent, 2)
    rows, columns = np.linspace(y, y + extent[1], crop_height), np.linspace(x, x + extent[0], crop_width)
    if rng.random() < 0.5:
        crop, columns = cv2.flip(crop, 1), columns[::-1]
        xyxy[:, [0, 2]] = crop_width - xyxy[:, [2, 0]]
    canvas.image[top : top + crop_height, left : left + crop_width] = crop
    if not scene.source.hazy:
        canvas.distance[top : top + crop_height, left : left + crop_width] = (
            estimate_road_distance(rows / scene_size[1], rng.uniform(0.4, 0.8))[:, None]
            if depth_model == "road"
            else compute_centred_depth(
                rows / scene.decode_scale, columns / scene.decode_scale, scene_size[::-1] / scene.decode_scale
            )
        )
    _add_labels(
        canvas,
        scene,
        xyxy + np.array([left, top, left, top]),
        np.array([left, top, left + crop_width, top + crop_height]),
    )


def _add_labels(canvas: Canvas, scene: Scene, xyxy: NDArray[np.float64], window: NDArray[np.int64]) -> None:
    clipped_xyxy = np.clip(xyxy, np.tile(window[:2], 2), np.tile(window[2:], 2))
    sides = clipped_xyxy[:, 2:] - clipped_xyxy[:, :2]
    unclipped_area = (xyxy[:, 2:] - xyxy[:, :2]).prod(1)
    min_area = np.minimum(
        _MIN_VISIBLE_FRACTION * unclipped_area, _DOMINANT_AREA * (window[2:] - window[:2]).prod()
    )
    keep_mask = (sides.min(1) >= _MIN_OBJECT_SIDE) & (sides.prod(1) >= min_area) & ~scene.ignored
    canvas.xyxy = np.concatenate([canvas.xyxy, clipped_xyxy[keep_mask].astype(np.float32)])
    canvas.class_ids = np.concatenate([canvas.class_ids, scene.class_ids[keep_mask]])
    canvas.scores = np.concatenate([canvas.scores, scene.scores[keep_mask]])

    ignore_mask = ~keep_mask & (sides.min(1) > 0)
    canvas.ignore_region(~scene.labelled_class_mask, window)
    for class_id, box in zip(scene.class_ids[ignore_mask], clipped_xyxy[ignore_mask], strict=True):
        canvas.ignore_region(class_id, box)
