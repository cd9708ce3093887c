"""The base class of the training datasets, and the validation split."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import IterableDataset, get_worker_info

from dyolo_ros.errors import DyoloError
from dyolo_ros.imaging.image import Image

_Batch = TypeVar("_Batch")
_Item = TypeVar("_Item")


class InfiniteBatchDataset(IterableDataset[_Batch | DyoloError]):
    """An infinite stream of random batches.

    Errors are yielded, not raised, so that they leave a loader process with their type and message.
    """

    def __init__(self, descriptions: Sequence[str]) -> None:
        """Store `descriptions`: one string per training image, which changes if its labels change."""
        self.descriptions = descriptions
        self.seed: tuple[int, ...] = ()
        self.progress = torch.zeros(()).share_memory_()  # of the run, from 0 to 1, for loading processes

    def sample_batch(self, rng: np.random.Generator) -> _Batch:
        raise NotImplementedError

    def preload_images(self) -> None:
        """Fill the image cache, if there is one, so that forked loading processes share it."""

    def __iter__(self) -> Iterator[_Batch | DyoloError]:
        worker = get_worker_info()
        rng = np.random.default_rng([*self.seed, worker.id if worker else 0])
        try:
            while True:
                yield self.sample_batch(rng)
        except DyoloError as error:
            yield error


def split_validation_items(
    items: Sequence[_Item], validation_fraction: float
) -> tuple[list[_Item], list[_Item]]:
    """Split `items` into training and validation, in blocks, so that adjacent frames stay together."""
    block_length = 1 + len(items) // 100
    is_validation = [
        int((index // block_length + 1) * validation_fraction)
        > int(index // block_length * validation_fraction)
        for index in range(len(items))
    ]
    training_items, validation_items = (
        [item for item, flag in zip(items, is_validation, strict=True) if flag == selected_flag]
        for selected_flag in (False, True)
    )
    return training_items, validation_items


def stack_images(images: list[Image]) -> Tensor:
    """Stack `images` into a (B, 3, H, W) uint8 tensor with channels-last memory layout."""
    return torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2)
