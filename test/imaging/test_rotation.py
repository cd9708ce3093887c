import numpy as np
import pytest

from dyolo_ros.errors import InputError
from dyolo_ros.imaging.image import ImageSize
from dyolo_ros.imaging.rotation import normalise_rotation, rotate_boxes, rotate_image, rotate_size


@pytest.mark.parametrize("rotation", [0, 90, 180, 270, -90])
def test_rotated_box_encloses_the_same_pixels(rotation):
    generator = np.random.default_rng(0)
    for _ in range(20):
        size = ImageSize(*generator.integers(2, 40, 2).tolist())
        top, bottom = sorted(generator.choice(size.height + 1, 2, replace=False))
        left, right = sorted(generator.choice(size.width + 1, 2, replace=False))
        image = np.zeros(size, np.uint8)
        image[top:bottom, left:right] = 1
        rotated_image = rotate_image(image, rotation)
        assert np.array_equal(rotated_image, np.rot90(image, -rotation // 90))
        assert rotated_image.shape == rotate_size(size, rotation)
        rows, columns = np.nonzero(rotated_image)
        xyxy = rotate_boxes(np.array([[left, top, right, bottom]], np.float32), size, rotation)
        assert xyxy.tolist() == [[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]]


@pytest.mark.parametrize("degrees", [45, 1.57, float("nan"), float("inf")])
def test_rotation_that_is_not_a_multiple_of_90_is_rejected(degrees):
    with pytest.raises(InputError, match="0, 90, 180 or 270"):
        normalise_rotation(degrees)
