import tracemalloc

import cv2
import numpy as np
import pytest

from dyolo_ros.imaging.image import ImageSize, materialise_bgr, resize_image, view_as_bgr

VIEW_FACTORIES = {
    "rgb": lambda pixels: view_as_bgr(pixels, rgb=True),
    "grey": lambda pixels: view_as_bgr(np.ascontiguousarray(pixels[..., :1])),
    "strided rgb": lambda pixels: view_as_bgr(pixels, rgb=True)[::2, :-1],
    "mirrored": lambda pixels: pixels[:, ::-1, ::-1],
}


@pytest.mark.parametrize("view_type", VIEW_FACTORIES)
def test_resizing_a_view_equals_resizing_its_copy(view_type):
    rng = np.random.default_rng(0)
    for height, width, target_width, target_height in rng.integers(2, 40, (30, 4)).tolist():
        view = VIEW_FACTORIES[view_type](rng.integers(256, size=(height, width, 3), dtype=np.uint8))
        size = ImageSize(target_height, target_width)
        assert np.array_equal(resize_image(view, size), resize_image(view.copy(), size))
        assert np.array_equal(materialise_bgr(view), view)


@pytest.mark.parametrize("view_type", ["rgb", "grey"])
def test_resizing_a_view_allocates_no_full_size_copy(view_type):
    view = VIEW_FACTORIES[view_type](np.zeros((1000, 1000, 3), np.uint8))
    tracemalloc.start()
    resize_image(view, ImageSize(100, 100))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 100_000


@pytest.mark.parametrize("size", [ImageSize(360, 640), ImageSize(5, 7)])
def test_resizing_to_one_third_equals_bilinear_interpolation(size):
    image = np.random.default_rng(0).integers(256, size=(3 * size.height, 3 * size.width, 3), dtype=np.uint8)
    assert np.array_equal(resize_image(image, size), cv2.resize(image, (size.width, size.height)))
