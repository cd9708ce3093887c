"""An in-memory cache of decoded images, with a size limit."""

import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from dyolo_ros.imaging.image import Image
from dyolo_ros.imaging.media_files import read_image


class ImageCache:
    def __init__(self, longest_side: int, capacity_gb: float) -> None:
        self._longest_side = longest_side
        self._free_bytes = capacity_gb * 1e9
        self._entries: dict[Path, tuple[Image, float]] = {}

    def preload(self, paths: Iterable[Path]) -> None:
        """Decode `paths` on all cores until the cache is full, and close it to further images."""

        def load_if_capacity_remains(path: Path) -> None:
            if self._free_bytes > 3 * self._longest_side**2:
                self.load_image(path)

        with ThreadPoolExecutor(os.cpu_count()) as executor:
            list(executor.map(load_if_capacity_remains, paths))
        self._free_bytes = 0

    def load_image(self, path: Path) -> tuple[Image, float]:
        """Return the image at `path`, downscaled to at most `longest_side` pixels, and its scale factor."""
        if path in self._entries:
            return self._entries[path]
        image = read_image(path)
        scale = min(1.0, self._longest_side / max(image.shape[:2]))
        if scale < 1:
            size = [max(1, round(side * scale)) for side in image.shape[1::-1]]
            image = np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA))
        if image.nbytes <= self._free_bytes:
            self._free_bytes -= image.nbytes
            self._entries[path] = image, scale
        return image, scale
