"""Weighted sampling of an image and a focus object from the recipe's datasets."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dyolo_ros.evaluation.datasets.dataset import Dataset, LabelledImage
from dyolo_ros.imaging.image import Image
from dyolo_training.data.image_cache import ImageCache
from dyolo_training.settings.detector import DetectorRecipe, Source

# The score from which a soft label's target is 1. The loss also multiplies a target by the predicted box's
# IoU, so undivided scores would train a model whose scores are lower than the labels'.
_CERTAIN_SCORE = 0.7


@dataclass(frozen=True)
class Scene:
    """A decoded image and its N objects."""

    source: Source
    image: Image
    decode_scale: float  # the size of `image` divided by the size of the file's image
    xyxy: NDArray[np.float32]  # (N, 4)
    class_ids: NDArray[np.int64]  # (N,)
    scores: NDArray[np.float32]  # (N,) class targets: 1 unless the source has `soft_labels`
    ignored: NDArray[np.bool_]  # (N,)
    labelled_class_mask: NDArray[np.bool_]  # (classes,) true for each class that the source labels
    focus_index: int | None  # the object that was sampled; None if the image has no objects


class SceneSampler:
    """Samples sources by `share`. For crops, it oversamples crowded images and rare classes."""

    def __init__(self, recipe: DetectorRecipe, datasets: list[Dataset]) -> None:
        self._recipe = recipe
        self._datasets = datasets
        self._cumulative_shares = np.cumsum([source.share for source in recipe.sources])
        self._class_weights = [self._compute_class_weights(dataset.images) for dataset in datasets]
        self._image_weights = [
            np.cumsum([self._compute_image_weight(image, weights) for image in dataset.images])
            for dataset, weights in zip(datasets, self._class_weights, strict=True)
        ]
        self._image_cache = ImageCache(max(recipe.input_size), recipe.samples.cache_gb)

    def sample_scene(self, rng: np.random.Generator) -> Scene:
        source_index = _sample_index(self._cumulative_shares, rng)
        dataset, classes = self._datasets[source_index], self._recipe.classes
        labelled_image = dataset.images[_sample_index(self._image_weights[source_index], rng)]
        image, scale = self._image_cache.load_image(labelled_image.path)
        weights = (
            np.array([self._class_weights[source_index][name] for name in labelled_image.names])
            * ~labelled_image.ignored
        )
        source, scores = self._recipe.sources[source_index], np.ones(len(weights), np.float32)
        if source.soft_labels and labelled_image.scores is not None:
            scores = np.minimum(scores, labelled_image.scores / _CERTAIN_SCORE)
        return Scene(
            source,
            image,
            scale,
            labelled_image.xyxy * np.float32(scale),
            np.array([classes.index(name) for name in labelled_image.names], np.int64),
            scores,
            labelled_image.ignored,
            np.array([name in dataset.classes for name in classes]),
            _sample_index(np.cumsum(weights), rng) if weights.any() else None,
        )

    def preload_images(self) -> None:
        self._image_cache.preload(image.path for dataset in self._datasets for image in dataset.images)

    def _compute_class_weights(self, images: list[LabelledImage]) -> dict[str, float]:
        counts = Counter(name for image in images for name in image.names)
        return {
            name: (max(counts.values()) / box_count) ** self._recipe.samples.rarity
            for name, box_count in counts.items()
        }

    def _compute_image_weight(self, image: LabelledImage, class_weights: dict[str, float]) -> float:
        if not self._recipe.samples.crop:
            return 1.0
        return max(1.0, sum(class_weights[name] ** 2 for name in image.names)) ** 0.5


def _sample_index(cumulative_weights: NDArray[np.float64], rng: np.random.Generator) -> int:
    return int(np.searchsorted(cumulative_weights, rng.random() * cumulative_weights[-1], side="right"))
