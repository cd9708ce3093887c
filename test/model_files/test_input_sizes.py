import numpy as np
import pytest

from dyolo_ros.errors import InputError
from dyolo_ros.imaging.image import ImageSize
from dyolo_ros.imaging.letterbox import select_target_size
from dyolo_ros.model_files.input_sizes import list_input_sizes, parse_input_size


@pytest.mark.parametrize(
    ("width", "height", "expected"),
    [
        (1920, 1080, "640x384"),
        (1920, 1200, "640x384"),
        (2048, 1024, "640x384"),
        (1280, 960, "576x416"),
        (1024, 1024, "480x480"),
        (1920, 800, "768x320"),
        (1242, 375, "896x256"),
        (960, 1280, "416x576"),
        (1080, 1920, "384x640"),
    ],
)
def test_common_cameras_get_the_documented_size(width, height, expected):
    sizes = list_input_sizes(ImageSize(384, 640))
    assert str(select_target_size(ImageSize(height, width), sizes)) == expected


@pytest.mark.parametrize("seed", range(20))
def test_sizes_are_valid_and_have_at_most_the_own_pixel_count(seed):
    native_size = ImageSize(*(32 * np.random.default_rng(seed).integers(1, 40, 2)).tolist())
    sizes = list_input_sizes(native_size)
    assert sizes[0] == native_size
    assert len(set(sizes)) == len(sizes) <= 8
    for size in sizes:
        assert parse_input_size(str(size)) == size
        assert np.prod(size) <= np.prod(native_size)


@pytest.mark.parametrize(
    "value", ["640x384", "640X384", " 640 x 384 ", "640\u00d7384", (384, 640), [384, 640]]
)
def test_spellings_of_a_size_are_equivalent(value):
    assert parse_input_size(value) == ImageSize(height=384, width=640)


@pytest.mark.parametrize(
    "value", ["640", "640x360", "0x384", "8192x384", "-640x384", (384.5, 640), 640, (1, 2, 3)]
)
def test_invalid_size_is_rejected(value):
    with pytest.raises(InputError, match=r"input_size must be .*as in 640x384, got"):
        parse_input_size(value)
