"""Training batches for a dehazer."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from torch import Tensor

from dyolo_ros.errors import InputError
from dyolo_ros.evaluation.datasets.layouts import read_dataset
from dyolo_ros.imaging.fog_synthesis import apply_scattering_model
from dyolo_ros.imaging.image import Image
from dyolo_training.data.augmentation.depth import generate_smooth_noise
from dyolo_training.data.dataset import InfiniteBatchDataset, split_validation_items, stack_images
from dyolo_training.data.image_cache import ImageCache
from dyolo_training.data.reside import ImagePair, list_images, read_pairs
from dyolo_training.settings.dehazer import DehazerRecipe, HazeSource

_MIN_CROP_FRACTION = 0.7  # of each side of an image that a sample shows


@dataclass
class DehazerBatch:
    hazy: Tensor  # (B, 3, H, W) BGR bytes
    clear: Tensor


class DehazerDataset(InfiniteBatchDataset[DehazerBatch]):
    """Random large crops, resized to the input size without preserving the aspect ratio, as at run time."""

    def __init__(self, recipe: DehazerRecipe, data_directory: Path) -> None:
        pairs = [
            pair for source in recipe.sources for pair in _read_source(source, data_directory / source.path)
        ]
        clear_paths = list(dict.fromkeys(pair.clear for pair in pairs))
        validation_paths = set(split_validation_items(clear_paths, recipe.validation.held_out)[1])
        self.recipe = recipe
        self.validation_pairs = [pair for pair in pairs if pair.clear in validation_paths]
        self._pairs = [pair for pair in pairs if pair.clear not in validation_paths]
        self._image_cache = ImageCache(
            round(max(recipe.input_size) / _MIN_CROP_FRACTION), recipe.samples.cache_gb
        )
        super().__init__([(pair.hazy or pair.clear).name for pair in self._pairs])

    def sample_batch(self, rng: np.random.Generator) -> DehazerBatch:
        return self.create_batch(
            [self._pairs[index] for index in rng.integers(len(self._pairs), size=self.recipe.samples.batch)],
            rng,
        )

    def create_batch(self, pairs: list[ImagePair], rng: np.random.Generator) -> DehazerBatch:
        hazy_images, clear_images = zip(*(self._sample_pair(pair, rng) for pair in pairs), strict=True)
        return DehazerBatch(stack_images(list(hazy_images)), stack_images(list(clear_images)))

    def _sample_pair(self, pair: ImagePair, rng: np.random.Generator) -> tuple[Image, Image]:
        clear_image = self._image_cache.load_image(pair.clear)[0]
        height, width = np.ceil(clear_image.shape[:2] * rng.uniform(_MIN_CROP_FRACTION, 1, 2)).astype(int)
        top, left = rng.integers(np.subtract(clear_image.shape[:2], (height, width)) + 1)
        column_step = rng.choice((1, -1))

        def crop_image(image: Image) -> Image:
            crop = image[top : top + height, left : left + width][:, ::column_step]
            return np.asarray(cv2.resize(crop, self.recipe.input_size[::-1]))

        if not pair.hazy:
            clear_image = crop_image(clear_image)
            return self._add_haze(clear_image, rng), clear_image
        hazy_image = self._image_cache.load_image(pair.hazy)[0]
        pair.validate_sizes(clear_image, hazy_image)
        return crop_image(hazy_image), crop_image(clear_image)

    def _add_haze(self, clear_image: Image, rng: np.random.Generator) -> Image:
        """Return `clear_image` with synthetic haze whose optical depth increases toward the top."""
        haze, size = self.recipe.haze, self.recipe.input_size
        distance = np.linspace(1, rng.uniform(0.3, 0.9), size[0], dtype=np.float32)[:, None]
        depth = rng.uniform(*haze.density) * distance * generate_smooth_noise(size, 0.9, 1.1, rng)
        return apply_scattering_model(clear_image, np.exp(-depth), rng.uniform(*haze.airlight))


def _read_source(source: HazeSource, path: Path) -> list[ImagePair]:
    if source.paired:
        return read_pairs(path)
    if not source.showing:
        return [ImagePair(image) for image in list_images(path)]
    pairs = [
        ImagePair(entry.path)
        for entry in read_dataset(path, "all").images
        if set(entry.names) & set(source.showing)
    ]
    if not pairs:
        raise InputError(f"{path} has no image that shows {' or '.join(source.showing)}")
    return pairs
