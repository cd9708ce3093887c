"""The trainable form of the network that `dyolo_ros.perception.visibility.frame_classifier` runs."""

from itertools import pairwise
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from dyolo_ros.perception.visibility.cell_features import FEATURE_COUNT, GRID_SIZE
from dyolo_ros.perception.visibility.frame_classifier import LAYER_GEOMETRIES, POOLED_LAYER_COUNT, Content

_CHANNEL_COUNTS = (32, 32, 32, 48)
_HIDDEN_COUNT = 96
_SCORE_COUNT = 3  # obstruction, rotation and fog


class FrameClassifier(nn.Module):
    """Maps cell features of shape (batch, *GRID_SIZE, FEATURE_COUNT) to logits.

    Args:
        example_features: Inputs from which to compute a whitening transform. The features are strongly
            correlated, which slows training. `export_weights` folds the transform into the first layer.
    """

    def __init__(self, example_features: Tensor) -> None:
        super().__init__()
        cells = example_features.reshape(-1, FEATURE_COUNT).double()
        variances, axes = torch.linalg.eigh(torch.cov(cells.T))
        self.mean, self.whitening = cells.mean(0).float(), (axes / (variances + 0.01).sqrt()).float()
        layers = list(zip(pairwise((FEATURE_COUNT, *_CHANNEL_COUNTS)), LAYER_GEOMETRIES, strict=True))
        self.convolutions = nn.ModuleList(
            nn.Conv2d(*counts, *geometry, bias=False) for counts, geometry in layers
        )
        self.norms = nn.ModuleList(map(nn.BatchNorm2d, _CHANNEL_COUNTS))
        final_cell_count = GRID_SIZE.height * GRID_SIZE.width // 8**2
        input_count = 2 * sum(_CHANNEL_COUNTS[:POOLED_LAYER_COUNT]) + final_cell_count * _CHANNEL_COUNTS[-1]
        self.hidden = nn.Linear(input_count, _HIDDEN_COUNT)
        self.output = nn.Linear(_HIDDEN_COUNT, len(Content) + _SCORE_COUNT)

    def forward(self, features: Tensor) -> Tensor:
        features, pooled = ((features - self.mean) @ self.whitening).permute(0, 3, 1, 2), []
        for index, (convolution, norm) in enumerate(zip(self.convolutions, self.norms, strict=True)):
            features = norm(convolution(features)).relu()
            if index < POOLED_LAYER_COUNT:
                pooled += [features.mean((2, 3)), nn.functional.adaptive_max_pool2d(features, 1).flatten(1)]
        final_cells = nn.functional.dropout(features.permute(0, 2, 3, 1).flatten(1), 0.15, self.training)
        return self.output(self.hidden(torch.cat([*pooled, final_cells], 1)).relu())

    @torch.no_grad()
    def export_weights(self) -> dict[str, NDArray[Any]]:
        """Return the arrays that `compute_logits` reads, in half precision."""
        layers: dict[str, tuple[Tensor, Tensor]] = {}
        for index, (convolution, norm) in enumerate(zip(self.convolutions, self.norms, strict=True)):
            statistics: tuple[Any, ...] = (
                norm.running_mean,
                norm.running_var,
                norm.eps,
                norm.weight,
                norm.bias,
            )
            weight, bias = fuse_conv_bn_weights(convolution.get_parameter("weight"), None, *statistics)
            kernel = weight.permute(2, 3, 1, 0)
            if index == 0:  # exact, because this layer has no padding
                kernel = self.whitening @ kernel
                bias = bias - (self.mean @ kernel).sum((0, 1))
            layers[str(index)] = kernel.flatten(0, 2), bias
        layers |= {"hidden": (self.hidden.weight.T, self.hidden.bias)}
        layers |= {"output": (self.output.weight.T, self.output.bias)}
        return {
            f"{kind}_{name}": tensor.detach().contiguous().half().numpy()
            for name, tensors in layers.items()
            for kind, tensor in zip(("kernel", "bias"), tensors, strict=True)
        }
