import io
from types import SimpleNamespace

import cv2
import numpy as np
import PIL.Image
import pytest

from dyolo_ros.errors import FrameError
from dyolo_ros.imaging.image import ImageSize, resize_image
from dyolo_ros.imaging.letterbox import resize_keeping_aspect_ratio
from dyolo_ros.messages.image_conversion import convert_message_to_bgr, decode_image_message

TARGET_SIZE = ImageSize(96, 160)
EXIF_ORIENTATION_TAG = 0x0112


def make_smooth_image(height, width, seed):
    low_resolution_image = np.random.default_rng(seed).integers(40, 216, (5, 7, 3), dtype=np.uint8)
    return cv2.resize(low_resolution_image, (width, height))


def make_image_message(encoding, image, padding):
    height, width = image.shape[:2]
    y, u, v = cv2.split(cv2.cvtColor(image, cv2.COLOR_BGR2YUV))
    chroma = np.dstack([u[:, ::2], v[:, ::2]] if encoding != "nv21" else [v[:, ::2], u[:, ::2]])
    chroma = chroma.reshape(height, width)
    if encoding.startswith("bayer"):
        rows = np.empty((height, width), np.uint8)
        for index, colour in enumerate(encoding[6:10]):
            pixel_slice = np.s_[index // 2 :: 2, index % 2 :: 2]
            rows[pixel_slice] = image[..., "bgr".index(colour)][pixel_slice]
    elif encoding.startswith("nv"):
        rows = np.vstack([y, chroma[::2]])
    else:
        rows = np.dstack([chroma, y] if encoding == "uyvy" else [y, chroma]).reshape(height, -1)
    rows = np.pad(rows, ((0, 0), (0, padding)))
    fields = {"height": height, "width": width, "step": rows.shape[1], "is_bigendian": 0}
    return SimpleNamespace(encoding=encoding, data=rows.tobytes(), **fields)


def assert_matches_full_resolution(decoded_image, full_resolution_image):
    expected = resize_keeping_aspect_ratio(full_resolution_image, TARGET_SIZE)
    assert decoded_image.source_size == full_resolution_image.shape[:2]
    assert decoded_image.image.size < full_resolution_image.size / 3
    assert min(np.subtract(decoded_image.image.shape, expected.shape)) >= 0
    resized_image = resize_image(decoded_image.image, ImageSize.from_image(expected))
    assert (
        np.abs(resized_image.astype(int) - expected).mean() < 4
    )  # the tolerance allows for chroma subsampling
    assert np.array_equal(decoded_image.decode_full_resolution(), full_resolution_image)


@pytest.mark.parametrize(
    "encoding", ["bayer_rggb8", "bayer_bggr8", "bayer_gbrg8", "bayer_grbg8", "uyvy", "yuyv", "nv12", "nv21"]
)
def test_downscaling_before_conversion_matches_downscaling_after(encoding):
    for seed, (height, width) in enumerate(2 * np.random.default_rng(0).integers(170, 400, (6, 2))):
        message = make_image_message(encoding, make_smooth_image(height, width, seed), padding=seed % 3)
        assert_matches_full_resolution(
            decode_image_message(message, TARGET_SIZE), convert_message_to_bgr(message)
        )


@pytest.mark.parametrize("orientation", [1, 3, 6, 8])
def test_downscaled_jpeg_keeps_its_source_size_and_exif_orientation(orientation):
    for seed, (height, width) in enumerate(np.random.default_rng(0).integers(330, 1500, (6, 2))):
        file, exif = io.BytesIO(), PIL.Image.Exif()
        exif[EXIF_ORIENTATION_TAG] = orientation
        PIL.Image.fromarray(make_smooth_image(height, width, seed)).save(file, "JPEG", exif=exif, quality=95)
        message = SimpleNamespace(format="jpeg", data=file.getvalue())
        assert_matches_full_resolution(
            decode_image_message(message, TARGET_SIZE), convert_message_to_bgr(message)
        )


def test_truncated_data_is_rejected_before_downscaling():
    message = make_image_message("uyvy", make_smooth_image(400, 600, 0), padding=0)
    message.data = message.data[:-1]
    with pytest.raises(FrameError, match="expected at least 480,000 bytes"):
        decode_image_message(message, TARGET_SIZE)


def test_almost_square_rotated_jpeg_has_the_rotated_source_size():
    file, exif = io.BytesIO(), PIL.Image.Exif()
    exif[EXIF_ORIENTATION_TAG] = 6
    PIL.Image.fromarray(make_smooth_image(802, 804, 0)).save(file, "JPEG", exif=exif)
    message = SimpleNamespace(format="jpeg", data=file.getvalue())
    assert decode_image_message(message, TARGET_SIZE).source_size == (804, 802)
