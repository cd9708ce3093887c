"""AOD-Net (section 2.1.2), and with dilations its improved form (section 2.2.1)."""

import torch
from torch import Tensor, nn

from dyolo_training.settings.dehazer import AodNetwork


class AodNet(nn.Module):
    """The K-estimation module, which maps BGR pixels from 0 to 255 to a K map of the same shape."""

    def __init__(self, settings: AodNetwork) -> None:
        super().__init__()
        width = settings.width
        in_channels, out_channels = (
            (3, width, 2 * width, 2 * width, 4 * width),
            (width, width, width, width, 3),
        )
        layers = [
            nn.Conv2d(
                input_count,
                output_count,
                kernel_size,
                padding=dilation * (kernel_size // 2),
                dilation=dilation,
            )
            for input_count, output_count, kernel_size, dilation in zip(
                in_channels, out_channels, settings.kernels, settings.dilations, strict=True
            )
        ]
        for layer, bias in zip(layers, (0.1, 0.1, 0.1, 0.1, 1), strict=True):  # K = 1 changes nothing
            nn.init.constant_(layer.get_parameter("bias"), bias)
        self.layers = nn.ModuleList(nn.Sequential(layer, nn.ReLU()) for layer in layers)

    def forward(self, pixels: Tensor) -> Tensor:
        conv1 = self.layers[0]((pixels - 128) / 64)
        conv2 = self.layers[1](conv1)
        conv3 = self.layers[2](torch.cat([conv1, conv2], 1))
        conv4 = self.layers[3](torch.cat([conv2, conv3], 1))
        return self.layers[4](torch.cat([conv1, conv2, conv3, conv4], 1))


def restore_image(hazy: Tensor, k: Tensor) -> Tensor:
    """Apply equation 4 with b = 1 to `hazy`, whose values are from 0 to 1."""
    return k * hazy - k + 1
