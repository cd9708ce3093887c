from contextlib import closing

import cv2
import pytest
from support.training import make_colourful_image

from dyolo_ros.errors import ModelError
from dyolo_ros.imaging.fog_synthesis import add_fog
from dyolo_ros.imaging.letterbox import PADDING_VALUE
from dyolo_ros.perception.inference.dehazer import Dehazer
from dyolo_training.data.augmentation.dehazing import BatchDehazer
from dyolo_training.data.dataset import stack_images

HAZY_IMAGE = add_fog(cv2.resize(make_colourful_image(24, 32), (256, 192)), density=0.6, airlight=230)


def test_batch_dehazer_matches_the_runtime_dehazer():
    with closing(Dehazer("aod-net", backend="openvino-float")) as dehazer:
        expected_pixels = stack_images([dehazer(HAZY_IMAGE)])
    hazy_pixels = stack_images([HAZY_IMAGE]).float()

    dehazed_pixels = BatchDehazer("aod-net")(hazy_pixels)

    assert (dehazed_pixels - expected_pixels).abs().mean() < 1.5
    assert (hazy_pixels - expected_pixels).abs().mean() > 10


def test_padding_is_not_dehazed():
    pixels = stack_images([HAZY_IMAGE]).float()
    pixels[:, :, 150:] = PADDING_VALUE

    assert (BatchDehazer("aod-net")(pixels)[:, :, 150:] == PADDING_VALUE).all()


def test_detector_is_rejected_as_dehazer():
    with pytest.raises(ModelError, match="expected a dehazer"):
        BatchDehazer("default")
