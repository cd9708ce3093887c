"""Distances between (B, C, H, W) dehazed features and the teacher's clear ones: D-YOLO's Table IX."""

from collections.abc import Callable

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torch.nn import functional


def compute_channel_wise_divergence(dehazed_features: Tensor, clear_features: Tensor) -> Tensor:
    """Return equation 1 at temperature 1, averaged so that it is independent of the channel count."""
    return _compute_kl_divergence(dehazed_features.flatten(2), clear_features.flatten(2), 2)


def compute_pixel_wise_divergence(dehazed_features: Tensor, clear_features: Tensor) -> Tensor:
    """Return the mean KL divergence between each pixel's distributions over the channels."""
    return _compute_kl_divergence(dehazed_features, clear_features, 1)


def compute_matched_distance(dehazed_features: Tensor, clear_features: Tensor) -> Tensor:
    """Return the L1 loss after a minimum-cost matching of channels (matching guided distillation)."""
    student, teacher = (x.detach().transpose(0, 1).flatten(1) for x in (dehazed_features, clear_features))
    _, matched_channels = linear_sum_assignment(torch.cdist(student, teacher).square().cpu().numpy())
    return functional.l1_loss(dehazed_features, clear_features[:, matched_channels.tolist()])


def _compute_kl_divergence(dehazed_features: Tensor, clear_features: Tensor, axis: int) -> Tensor:
    student, teacher = dehazed_features.log_softmax(axis), clear_features.log_softmax(axis)
    return functional.kl_div(student, teacher, reduction="none", log_target=True).sum(axis).mean()


FEATURE_DISTANCES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "cwd": compute_channel_wise_divergence,
    "pwd": compute_pixel_wise_divergence,
    "mimic-l1": functional.l1_loss,
    "mimic-l2": functional.mse_loss,
    "mgd": compute_matched_distance,
}
