import cv2
import numpy as np
import pytest

from dyolo_ros.errors import FrameError, InputError
from dyolo_ros.imaging.image import ImageSize
from dyolo_ros.imaging.mask import CameraMask

SIZE = ImageSize(height=48, width=80)
IS_VALID = np.broadcast_to(np.arange(48)[:, None] < 30, SIZE)
GREY_MASK = IS_VALID * np.uint8(255)
MASK_FILES = {
    "grey.png": GREY_MASK,
    "lossy.JPG": GREY_MASK,
    "zero_and_one.png": GREY_MASK // 255,
    "16_bit.png": GREY_MASK * np.uint16(257),
    "black_on_transparent.png": np.dstack([np.zeros((*SIZE, 3), np.uint8), ~GREY_MASK]),
    "black_on_a_frame.png": (np.linspace(40, 250, 80) * IS_VALID).astype(np.uint8),
    "double_size.bmp": GREY_MASK.repeat(2, 0).repeat(2, 1),
}


@pytest.mark.parametrize("file_name", MASK_FILES)
def test_every_file_variant_gives_the_same_mask(tmp_path, file_name):
    cv2.imwrite(str(tmp_path / file_name), MASK_FILES[file_name])
    assert np.array_equal(CameraMask(tmp_path / file_name).get_resized(SIZE, 0).valid_pixels, GREY_MASK)


def test_box_is_invalid_if_most_of_it_is_ignored():
    xyxy = np.array([[0, 0, 80, 48], [5, 21, 9, 39], [5, 22, 9, 40], [70.2, 40, 80, 48]], np.float32)
    resized_mask = CameraMask(IS_VALID).get_resized(SIZE, 0)
    assert resized_mask.find_valid_boxes(xyxy).tolist() == [True, True, False, False]


def test_unusable_mask_is_rejected_with_the_cause(tmp_path):
    with pytest.raises(InputError, match=r"camera mask .*absent.png: No such file"):
        CameraMask(tmp_path / "absent.png")
    (tmp_path / "text.png").write_text("text")
    with pytest.raises(InputError, match="not a valid image"):
        CameraMask(tmp_path / "text.png")
    with pytest.raises(InputError, match="99% black"):
        CameraMask(np.zeros(SIZE, np.uint8))
    with pytest.raises(FrameError, match=r"is 80x48: expected the aspect ratio of the 48x80 frame"):
        CameraMask(GREY_MASK).validate_frame_size(ImageSize(height=80, width=48))
