"""Truncated and mutated image files give a valid image or a `FrameError`, within a memory bound."""

import tracemalloc

import cv2
import numpy as np
import pytest
from support.photographs import read_photograph

from dyolo_ros.errors import FrameError
from dyolo_ros.imaging.image import MAX_PIXELS, ImageSize
from dyolo_ros.imaging.image_decoder import decode_image_bytes

ENCODINGS = {
    "jpeg": (".jpg", []),
    "progressive jpeg": (".jpg", [cv2.IMWRITE_JPEG_PROGRESSIVE, 1]),
    "jpeg with restart markers": (".jpg", [cv2.IMWRITE_JPEG_RST_INTERVAL, 1]),
    **{suffix[1:]: (suffix, []) for suffix in (".png", ".bmp", ".tiff", ".webp", ".ppm")},
}
MUTATION_COUNT = 150


def mutate_bytes(data, rng):
    """Return `data` with a range overwritten, deleted or inserted. Headers and trailers are chosen often."""
    offset = int(
        rng.choice([rng.integers(40), rng.integers(700), -rng.integers(1, 200), rng.integers(len(data))])
    )
    offset %= len(data)
    length = int(rng.choice([1, 1, 2, 4, 64]))
    new_bytes = [rng.bytes(length), b"\xff" * length, bytes(length), b""][rng.integers(4)]
    return data[:offset] + new_bytes + data[offset + int(rng.choice([length, length, 0, len(data)])) :]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ENCODINGS)
def test_mutated_file_gives_an_image_or_a_frame_error(name):
    suffix, options = ENCODINGS[name]
    data = cv2.imencode(suffix, read_photograph(64, 48), options)[1].tobytes()
    rng, error_count = np.random.default_rng(0), 0
    tracemalloc.start()
    try:
        for index in range(MUTATION_COUNT):
            try:
                decoded_image = decode_image_bytes(
                    mutate_bytes(data, rng), ImageSize(16, 16) if index % 2 else None
                )
            except FrameError:
                error_count += 1
                continue
            assert (decoded_image.image.dtype, decoded_image.image.shape[2:]) == (np.uint8, (3,))
            assert 0 < np.prod(decoded_image.source_size) <= MAX_PIXELS
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert 0 < error_count < MUTATION_COUNT
    assert peak_bytes < 4 * MAX_PIXELS
