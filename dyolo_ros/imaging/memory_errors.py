"""Conversion of failed allocations, so that one large image does not stop the processing of the others."""

from collections.abc import Iterator
from contextlib import contextmanager

import cv2

from dyolo_ros.errors import FrameError

_OPENCV_ALLOCATION_MESSAGES = ("Insufficient memory", "bad_alloc")


@contextmanager
def convert_memory_errors(prefix: str = "") -> Iterator[None]:
    """Raise a `FrameError`, whose message starts with `prefix`, if an allocation fails in the block."""
    try:
        yield
    except (MemoryError, cv2.error) as error:
        if isinstance(error, MemoryError) or any(text in str(error) for text in _OPENCV_ALLOCATION_MESSAGES):
            raise FrameError(f"{prefix}not enough memory for an image of this size") from error
        raise
