from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from support.frame_faults import convert_to_yuyv
from support.photographs import read_photograph

from dyolo_ros.errors import FrameError
from dyolo_ros.messages.image_conversion import convert_message_to_bgr

IMAGE = read_photograph()
HEIGHT, WIDTH = IMAGE.shape[:2]
RANDOM_BYTES = np.random.default_rng(0).bytes(IMAGE.nbytes)


def make_message(pixels, trailer=b"", **fields):
    defaults = {"height": HEIGHT, "width": WIDTH, "encoding": "bgr8", "step": 3 * WIDTH, "is_bigendian": 0}
    return SimpleNamespace(**defaults | fields, data=pixels.tobytes() + trailer)


def convert_image(code):
    return cv2.cvtColor(IMAGE, code)


INVALID_MESSAGES = {
    "32 pixels of row padding": make_message(np.pad(IMAGE, ((0, 0), (0, 32), (0, 0)))),
    "1 byte of row padding": make_message(np.pad(IMAGE.reshape(HEIGHT, -1), ((0, 0), (0, 1)))),
    "smaller size": make_message(IMAGE, width=320, height=240, step=960),
    "half the height": make_message(IMAGE, height=HEIGHT // 2),
    "bgra8 as bgr8": make_message(convert_image(cv2.COLOR_BGR2BGRA)),
    "bgra8 as bgr8 with its own step": make_message(convert_image(cv2.COLOR_BGR2BGRA), step=4 * WIDTH),
    "yuyv as mono8": make_message(convert_to_yuyv(IMAGE), encoding="mono8", step=2 * WIDTH),
    "bgr8 as yuyv": make_message(IMAGE, encoding="yuyv", step=2 * WIDTH),
    "bgr8 as nv12": make_message(IMAGE, encoding="nv12", step=WIDTH),
}
VALID_MESSAGES = {
    "zeros": make_message(IMAGE, bytes(100_000)),
    "metadata trailer": make_message(IMAGE, RANDOM_BYTES[:1024]),
    "alignment rows": make_message(IMAGE, RANDOM_BYTES[: 3 * WIDTH * (-HEIGHT % 16)]),
    "left half of a stereo pair": make_message(np.hstack([IMAGE, IMAGE[::-1]]), step=6 * WIDTH),
}


@pytest.mark.parametrize("name", INVALID_MESSAGES)
def test_data_that_contradicts_the_declared_layout_is_rejected(name):
    with pytest.raises(FrameError, match=r"The driver's .*encoding is wrong"):
        convert_message_to_bgr(INVALID_MESSAGES[name])


@pytest.mark.parametrize("name", VALID_MESSAGES)
def test_padding_is_ignored(name):
    assert np.array_equal(convert_message_to_bgr(VALID_MESSAGES[name]), IMAGE)


@pytest.mark.parametrize("encoding", ["mono16", "bayer_rggb16"])
@pytest.mark.parametrize("bit_depth", [10, 12, 14])
@pytest.mark.parametrize(
    "defect", [np.s_[0, 0], np.s_[100:102, 200:202], np.s_[::37, ::41], np.s_[:, 64], np.s_[:2]]
)
def test_hot_pixels_do_not_change_the_brightness_of_other_pixels(encoding, bit_depth, defect):
    pixels = convert_image(cv2.COLOR_BGR2GRAY).astype(np.uint16) << (bit_depth - 8)
    expected_image = convert_message_to_bgr(make_message(pixels, encoding=encoding, step=2 * WIDTH))
    assert expected_image.mean() == pytest.approx(convert_image(cv2.COLOR_BGR2GRAY).mean(), abs=2)
    pixels[defect] = 65535
    image = convert_message_to_bgr(make_message(pixels, encoding=encoding, step=2 * WIDTH))
    assert (image == expected_image).mean() > 0.99
