"""A self-supervised vision transformer (ViT) from timm, as a dense feature extractor."""

from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from dyolo_training.networks.layers.backbones import InputNormalisation

_POSITION_GRID = (24, 40)  # rows and columns of the stored position embedding
_PATCH_SIZE = 14  # DINOv2's
_OUTPUT_BLOCK_STEP = 3
_OUTPUT_BLOCK_COUNT = 3


class VisionTransformerBackbone(nn.Module):
    """Maps BGR pixels from 0 to 255 to one feature map with `channel_count` channels.

    Args:
        name: A timm DINOv2 model with register tokens.
        depth: The number of blocks to keep.
        token_stride: Input pixels per token. The image is resized so that they make one patch.
        pretrained: Whether to load the hub's weights.
    """

    def __init__(self, name: str, depth: int, token_stride: int, *, pretrained: bool) -> None:
        super().__init__()
        image_size = tuple(_PATCH_SIZE * length for length in _POSITION_GRID)
        body: Any = timm.create_model(name, pretrained=pretrained, img_size=image_size, drop_path_rate=0.1)
        body.blocks = body.blocks[:depth]
        self.body, self.token_stride = body, token_stride
        self.normalisation = InputNormalisation(body.default_cfg, body.patch_embed.proj)
        self.output_blocks = range(depth - 1, -1, -_OUTPUT_BLOCK_STEP)[:_OUTPUT_BLOCK_COUNT]
        self.channel_count = body.embed_dim * len(self.output_blocks)

    def forward(self, pixels: Tensor) -> Tensor:
        body, stride = self.body, self.token_stride
        grid = [(length + stride // 2) // stride for length in pixels.shape[2:]]
        resized_pixels = functional.interpolate(
            pixels, [_PATCH_SIZE * length for length in grid], mode="bilinear"
        )
        positions = body.pos_embed.transpose(1, 2).reshape(1, -1, *_POSITION_GRID)
        patches = body.patch_embed.proj(self.normalisation(resized_pixels))
        patches = patches + functional.interpolate(positions, grid, mode="bilinear")
        prefix = torch.cat([body.cls_token, body.reg_token], 1).expand(len(pixels), -1, -1)
        tokens, block_outputs = torch.cat([prefix, patches.flatten(2).transpose(1, 2)], 1), []
        for index, block in enumerate(body.blocks):
            tokens = block(tokens)
            if index in self.output_blocks:
                block_outputs.append(body.norm(tokens[:, body.num_prefix_tokens :]))
        return torch.cat(block_outputs, 2).reshape(len(pixels), *grid, self.channel_count).permute(0, 3, 1, 2)
