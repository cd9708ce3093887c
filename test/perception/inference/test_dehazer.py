from contextlib import closing

import cv2
import numpy as np
import pytest
from support.training import make_colourful_image

from dyolo_ros.backends.selection import open_runner
from dyolo_ros.imaging.fog_synthesis import add_fog
from dyolo_ros.imaging.image import ImageSize
from dyolo_ros.perception.inference.dehazer import Dehazer


@pytest.fixture(scope="module")
def dehazer():
    with closing(Dehazer(backend="openvino")) as instance:
        yield instance


def test_uint8_dehazing_is_within_two_grey_levels_of_floating_point(dehazer):
    input_size = dehazer.model.metadata.input_size
    hazy_image = add_fog(make_colourful_image(4 * input_size.height, 4 * input_size.width), density=0.7)
    thumbnail = cv2.resize(hazy_image, input_size.to_opencv(), interpolation=cv2.INTER_AREA)
    thumbnail_k_map = open_runner(dehazer.model.graph, "openvino")(thumbnail[None])[0]
    k_map = cv2.resize(thumbnail_k_map, ImageSize.from_image(hazy_image).to_opencv())
    expected_image = np.clip(k_map * (hazy_image - 255.0) + 255, 0, 255)
    assert np.abs(dehazer(hazy_image) - expected_image).max() <= 2


@pytest.mark.parametrize("shape", [(1, 1), (3, 2000), (2000, 3), (1080, 1920)])
@pytest.mark.parametrize("grey_level", [0, 128, 255])
def test_dehazer_preserves_shape_and_does_not_modify_its_input(dehazer, shape, grey_level):
    frame = np.full((*shape, 3), grey_level, np.uint8)
    dehazed_image = dehazer(frame[:, ::-1])
    assert (dehazed_image.shape, dehazed_image.dtype) == (frame.shape, np.uint8)
    assert (frame == grey_level).all()
