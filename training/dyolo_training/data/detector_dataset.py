"""Training batches for a detector."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch.nn import functional

from dyolo_ros.evaluation.datasets.dataset import Dataset
from dyolo_ros.imaging.image import Image
from dyolo_ros.imaging.letterbox import PADDING_VALUE
from dyolo_training.data.augmentation.camera_effects import apply_camera_effects
from dyolo_training.data.augmentation.lens import add_blur, add_lens_contamination
from dyolo_training.data.augmentation.mosaic import Canvas, compose_canvas
from dyolo_training.data.augmentation.weather import add_weather
from dyolo_training.data.batch import DetectorBatch, Targets
from dyolo_training.data.dataset import InfiniteBatchDataset, split_validation_items, stack_images
from dyolo_training.data.sources import SceneSampler
from dyolo_training.settings.detector import DetectorRecipe


class DetectorDataset(InfiniteBatchDataset[DetectorBatch]):
    """Batches of crops, then from `samples.whole_frames_from` whole frames with the same pixel count."""

    def __init__(
        self, recipe: DetectorRecipe, datasets: list[Dataset], validation_sets: Sequence[Dataset] = ()
    ) -> None:
        splits = [split_validation_items(dataset.images, recipe.validation.held_out) for dataset in datasets]
        training_sets = [
            replace(dataset, images=split[0]) for dataset, split in zip(datasets, splits, strict=True)
        ]
        super().__init__(
            [
                f"{image.path.name} {image.names} {image.xyxy.round().tolist()}"
                for dataset in training_sets
                for image in dataset.images
            ]
        )
        self.recipe = recipe
        held_out_sets = [
            replace(dataset, images=split[1]) for dataset, split in zip(datasets, splits, strict=True)
        ]
        self.validation_sets = [dataset for dataset in (*held_out_sets, *validation_sets) if dataset.classes]
        self._scene_sampler = SceneSampler(recipe, training_sets)
        # A class that no source labels has no loss at all, not even on padding.
        self._class_mask = np.array(
            [any(name in dataset.classes for dataset in datasets) for name in recipe.classes]
        )

    def preload_images(self) -> None:
        self._scene_sampler.preload_images()

    def sample_batch(self, rng: np.random.Generator) -> DetectorBatch:
        size, sample_count, whole_frame = self._get_batch_shape()
        canvases = [
            compose_canvas(self._scene_sampler, self.recipe, size, rng, whole_frame=whole_frame)
            for _ in range(sample_count)
        ]
        mask_before_weather = np.stack([canvas.loss_mask for canvas in canvases])
        hazy_images = stack_images([self._augment_image(canvas, rng) for canvas in canvases])
        loss_mask = np.stack([canvas.loss_mask for canvas in canvases])
        class_ids = torch.from_numpy(np.concatenate([canvas.class_ids for canvas in canvases]))
        scores = torch.from_numpy(np.concatenate([canvas.scores for canvas in canvases]))
        labels = Targets(
            torch.from_numpy(np.repeat(np.arange(sample_count), [len(canvas.xyxy) for canvas in canvases])),
            torch.from_numpy(np.concatenate([canvas.xyxy for canvas in canvases])),
            functional.one_hot(class_ids, len(self.recipe.classes)) * scores[:, None],
            torch.from_numpy(loss_mask & self._class_mask[:, None, None]),
        )
        clear_images = stack_images([canvas.image for canvas in canvases]) if self.recipe.teacher else None
        return DetectorBatch(
            hazy_images, clear_images, labels, torch.from_numpy((loss_mask == mask_before_weather).all(1))
        )

    def _augment_image(self, canvas: Canvas, rng: np.random.Generator) -> Image:
        """Apply weather, lens and camera effects to all but the padding."""
        weather, image = self.recipe.weather, add_weather(canvas, self.recipe, rng)
        for probability, add_effect in ((weather.lens, add_lens_contamination), (weather.blur, add_blur)):
            if probability and rng.random() < probability:
                image = add_effect(image, rng)
        image = apply_camera_effects(image, weather.monochrome, rng)
        for region in canvas.padding:
            image[region] = PADDING_VALUE
        return image

    def _get_batch_shape(self) -> tuple[tuple[int, int], int, bool]:
        """Return the next batch's sample size and sample count, and whether it has whole frames."""
        samples, frame_size = self.recipe.samples, self.recipe.input_size
        if not samples.crop:
            return frame_size, samples.batch, False
        crop_size = (samples.crop, samples.crop) if isinstance(samples.crop, int) else samples.crop
        whole_frame = bool(self.progress >= samples.whole_frames_from)
        size = frame_size if whole_frame else crop_size
        return size, max(2, round(samples.batch * math.prod(crop_size) / math.prod(size))), whole_frame
