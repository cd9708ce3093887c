"""Selection of the floating-point precision for training."""

from functools import partial
from typing import Literal

import torch
from torch import Tensor, nn


def select_fastest_precision() -> Literal["32-true", "bf16-mixed", "16-mixed"]:
    if torch.cuda.is_available():
        return "bf16-mixed" if torch.cuda.is_bf16_supported(including_emulation=False) else "16-mixed"
    return "bf16-mixed" if torch.cpu.get_capabilities().get("avx512_bf16") else "32-true"


def keep_slow_layers_in_fp32(network: nn.Module) -> None:
    """Keep strided or wide depthwise convolutions out of a CPU's mixed precision.

    In bf16, oneDNN takes up to a hundred times as long over their gradients.
    """
    for layer in network.modules():
        if (
            isinstance(layer, nn.Conv2d)
            and layer.groups == layer.in_channels > 1
            and (max(layer.stride) > 1 or max(layer.kernel_size) > 3)
        ):
            layer.forward = partial(_run_in_fp32, layer)  # type: ignore[method-assign]


def _run_in_fp32(layer: nn.Conv2d, features: Tensor) -> Tensor:
    with torch.autocast("cpu", enabled=False):
        return type(layer).forward(layer, features.float()).to(features.dtype)
