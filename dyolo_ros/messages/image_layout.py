"""Validation of a raw Image message's `step` and data length against its size and encoding."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dyolo_ros.errors import FrameError

_PAGE_SIZE = 4096
_ROW_ALIGNMENTS = (16, 32, 64)  # hardware rounds the row count up, for example from 1080 to 1088
_MAX_PIXEL_BYTES = 8
_MIN_SAMPLE_BYTES = 256  # per row, for a reliable comparison of pixel sizes


def view_rows(message: Any, row_count: int, row_length: int, step: int, offset: int = 0) -> NDArray[Any]:
    """Return a view of `row_count` rows of `row_length` bytes, with stride `step`, from byte `offset`."""
    if step < row_length:
        raise FrameError(f"{describe_message(message)}: expected step >= {row_length}, got {step}")
    required_length = offset + step * (row_count - 1) + row_length
    if len(message.data) < required_length:
        raise FrameError(
            f"{describe_message(message)}: expected at least {required_length:,} bytes of data, "
            f"got {len(message.data):,}"
        )
    return np.ndarray((row_count, row_length), np.uint8, message.data, offset, (step, 1))


def view_packed_rows(message: Any, pixel_bytes: int) -> NDArray[Any]:
    """Return the rows of a single-plane image, after checking that the remaining bytes are padding."""
    rows = view_rows(message, message.height, message.width * pixel_bytes, message.step)
    validate_surplus_bytes(message, message.step * message.height)
    _validate_pixel_size(message, pixel_bytes)
    return rows


def validate_surplus_bytes(message: Any, expected_length: int) -> None:
    """Raise `FrameError` if `message.data` continues after `expected_length` bytes with more than padding.

    Padding is constant, or a short trailer that does not divide among the rows, or alignment rows.
    """
    length, height = len(message.data), message.height
    surplus_length = length - expected_length
    if surplus_length <= 0 or (surplus_length < _PAGE_SIZE and surplus_length % height):
        return
    if any(length == message.step * (height + -height % alignment) for alignment in _ROW_ALIGNMENTS):
        return
    trailing_bytes = np.frombuffer(message.data, np.uint8)[expected_length:]
    if trailing_bytes.min() != trailing_bytes.max():
        raise FrameError(
            f"{describe_message(message)} with step {message.step}: expected {expected_length:,} bytes of "
            f"data, got {length:,}. The driver's width, height, step or encoding is wrong"
        )


def describe_message(message: Any) -> str:
    return f"a {message.width}x{message.height} {message.encoding} frame"


def _validate_pixel_size(message: Any, pixel_bytes: int) -> None:
    """Raise `FrameError` if `step` implies larger pixels than `pixel_bytes`, and the data confirms that.

    Bytes of the same channel in nearby pixels are similar. The distance of two pixels also suits Bayer
    mosaics and YUV 4:2:2, and that of one pixel reveals a pixel of twice the declared size.
    """
    implied_bytes, remainder = divmod(message.step, message.width)
    if remainder or not pixel_bytes < implied_bytes <= _MAX_PIXEL_BYTES or message.step < _MIN_SAMPLE_BYTES:
        return
    rows = view_rows(message, message.height, message.width * pixel_bytes, message.step)
    samples = rows[:: max(1, len(rows) // 8)].astype(np.int16)
    has_pixel_pairs = message.encoding.lower().startswith(("bayer", "yu", "uy"))
    declared_difference, implied_difference = (
        np.abs(samples[:, distance:] - samples[:, :-distance]).mean()
        for distance in (pixel_bytes * (1 + has_pixel_pairs), implied_bytes * (1 + has_pixel_pairs))
    )
    if 2 * implied_difference < declared_difference:
        raise FrameError(
            f"{describe_message(message)}: the encoding has {pixel_bytes} bytes per pixel, but the data "
            f"and step {message.step} have {implied_bytes}. The driver's encoding is wrong"
        )
