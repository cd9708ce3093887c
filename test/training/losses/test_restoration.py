import pytest
from support.training import make_colourful_image

from dyolo_training.data.dataset import stack_images
from dyolo_training.losses.restoration import compute_ms_ssim_loss


@pytest.mark.parametrize("size", [(32, 32), (176, 200)])
def test_ms_ssim_loss_increases_as_contrast_decreases(size):
    clear_pixels = stack_images([make_colourful_image(*size)]) / 255
    losses = [
        float(compute_ms_ssim_loss(clear_pixels * transmission + 1 - transmission, clear_pixels))
        for transmission in (1, 0.7, 0.3)
    ]
    assert losses[0] == pytest.approx(0, abs=1e-5)
    assert losses[0] < losses[1] < losses[2]
