"""PSNR and SSIM of (1, 3, H, W) images with values from 0 to 1."""

from torch import Tensor
from torchmetrics.functional.image import peak_signal_noise_ratio, structural_similarity_index_measure

_BORDER_PIXELS = 5  # where the window would reach past the image


def compute_psnr(restored_pixels: Tensor, clear_pixels: Tensor) -> float:
    """Return the PSNR in dB (equation 15), over all three channels."""
    return float(peak_signal_noise_ratio(restored_pixels, clear_pixels, data_range=1.0))


def compute_ssim(restored_pixels: Tensor, clear_pixels: Tensor) -> float:
    """Return the SSIM (equation 11) with an 11-pixel Gaussian window, averaged over the channels."""
    _, ssim_map = structural_similarity_index_measure(
        restored_pixels, clear_pixels, data_range=1.0, return_full_image=True
    )
    return float(ssim_map[..., _BORDER_PIXELS:-_BORDER_PIXELS, _BORDER_PIXELS:-_BORDER_PIXELS].mean())
