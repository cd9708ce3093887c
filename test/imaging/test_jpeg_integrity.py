import io

import cv2
import numpy as np
import PIL.Image
import pytest
from support.photographs import read_photograph

from dyolo_ros.errors import FrameError
from dyolo_ros.imaging.image import ImageSize
from dyolo_ros.imaging.image_decoder import decode_image_bytes

JPEG_OPTIONS = {
    "baseline": {},
    "4:4:4, optimised": {"subsampling": 0, "optimize": True},
    "restart rows": {"restart_marker_rows": 1},
    "restart blocks": {"restart_marker_blocks": 7},
    "exif rotation": {"exif": b"Exif\0\0II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0"},
}


def encode_jpeg(image, **options):
    file = io.BytesIO()
    PIL.Image.fromarray(image).save(file, "JPEG", **options)
    return file.getvalue()


@pytest.mark.parametrize("target_size", [None, ImageSize(96, 160)])
@pytest.mark.parametrize("is_grey", [False, True])
@pytest.mark.parametrize("option_name", JPEG_OPTIONS)
def test_jpeg_that_lost_data_before_its_end_marker_is_rejected(option_name, is_grey, target_size):
    image = read_photograph()
    data = encode_jpeg(image[..., 1] if is_grey else image, **JPEG_OPTIONS[option_name])
    decode_image_bytes(data, target_size)
    rng = np.random.default_rng(0)
    for start, end in [(0.2, 1), (0.95, 1), *((start, start + 0.1) for start in rng.uniform(0.1, 0.89, 6))]:
        damaged_data = data[: int(start * len(data))] + data[int(end * (len(data) - 2)) :]
        with pytest.raises(FrameError, match="corrupt or truncated"):
            decode_image_bytes(damaged_data, target_size)


@pytest.mark.parametrize("options", [*JPEG_OPTIONS.values(), {"progressive": True, "restart_marker_rows": 1}])
@pytest.mark.parametrize(("padding", "trailer"), [(b"", b""), (b"\0\0\0", b""), (b"", bytes(500))])
def test_complete_jpeg_with_a_grey_corner_and_padding_is_accepted(options, padding, trailer):
    image = read_photograph()
    image[-100:] = 128
    data = encode_jpeg(image, **options)
    expected_image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)
    padded_data = data[:-2] + padding + data[-2:] + trailer
    assert np.array_equal(decode_image_bytes(padded_data, None).image, expected_image)
