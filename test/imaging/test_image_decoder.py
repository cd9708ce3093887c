import struct
import zlib

import cv2
import numpy as np
import pytest
from support.detectors import make_scene

from dyolo_ros.errors import FrameError
from dyolo_ros.imaging.image import ImageSize
from dyolo_ros.imaging.image_decoder import decode_image_bytes


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".bmp", ".tiff", ".webp", ".ppm"])
def test_truncated_image_is_rejected(suffix):
    data = cv2.imencode(suffix, make_scene())[1].tobytes()
    assert np.abs(decode_image_bytes(data, None).image.astype(int) - make_scene()).mean() < 3
    for length in np.random.default_rng(0).integers(0, len(data) * 0.9, 15):
        with pytest.raises(FrameError):
            decode_image_bytes(data[:length], ImageSize(16, 16))


@pytest.mark.parametrize("side_length", [9000, 12000, 60000])
def test_oversized_image_is_rejected_from_its_header(side_length):
    data = bytearray(cv2.imencode(".png", make_scene())[1].tobytes())
    data[16:24] = struct.pack(">II", side_length, side_length)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(FrameError, match="above the limit"):
        decode_image_bytes(bytes(data), None)


@pytest.mark.parametrize("bit_depth", [10, 12, 16])
def test_brightness_is_preserved_for_high_bit_depths(bit_depth):
    uint16_image = np.round(make_scene() / 255 * (2**bit_depth - 1)).astype(np.uint16)
    np.testing.assert_allclose(
        decode_image_bytes(cv2.imencode(".png", uint16_image)[1].tobytes(), None).image, make_scene(), atol=1
    )
