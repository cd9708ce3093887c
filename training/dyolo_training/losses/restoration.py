"""The dehazer's loss (equations 6 and 12 to 14)."""

from torch import Tensor
from torchmetrics.functional.image import multiscale_structural_similarity_index_measure

_SCALE_WEIGHTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)  # Wang et al., 2003
_MIN_SIDE_FOR_ALL_SCALES = 176  # pixels, with the usual window of 11


def compute_ms_ssim_loss(restored_pixels: Tensor, clear_pixels: Tensor) -> Tensor:
    """Return 1 - MS-SSIM of images from 0 to 1. Small images use three scales and a 5-pixel window."""
    scale_count, window_size, sigma = (
        (5, 11, 1.5) if min(clear_pixels.shape[2:]) >= _MIN_SIDE_FOR_ALL_SCALES else (3, 5, 0.7)
    )
    weights = _SCALE_WEIGHTS[:scale_count]
    return 1 - multiscale_structural_similarity_index_measure(
        restored_pixels,
        clear_pixels,
        sigma=sigma,
        kernel_size=window_size,
        data_range=1.0,
        betas=tuple(weight / sum(weights) for weight in weights),
        normalize="simple",  # no fractional power of zero, whose gradient is infinite
    )
