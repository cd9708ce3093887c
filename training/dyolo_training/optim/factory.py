"""The optimiser and its learning-rate schedule."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor

from dyolo_training.optim.muon import Muon
from dyolo_training.settings.common import Optimiser

_MOMENTUM = 0.937  # YOLO's
_TRANSFORMER_PREFIX = "network.transformer.body."
_LAYER_RATE_DECAY = 0.82  # per transformer block, toward the input, to preserve the pretrained features


def build_optimiser(parameters: Iterable[tuple[str, Tensor]], settings: Optimiser) -> torch.optim.Optimizer:
    """Build the optimiser. Each group's `peak` is its maximum learning rate; vectors have no decay."""
    trainable_parameters = [(name, parameter) for name, parameter in parameters if parameter.requires_grad]
    depth = max(_get_block_number(name) for name, _ in trainable_parameters)
    parameters_by_setting: dict[tuple[float, float, bool], list[Tensor]] = {}
    for name, parameter in trainable_parameters:
        learning_rate = settings.backbone_rate if name.startswith("network.backbone") else settings.rate
        if is_transformer := name.startswith(_TRANSFORMER_PREFIX):
            block_number = depth if name.startswith(f"{_TRANSFORMER_PREFIX}norm") else _get_block_number(name)
            learning_rate = settings.transformer_rate * _LAYER_RATE_DECAY ** (depth - block_number)
        weight_decay = settings.weight_decay if parameter.ndim > 1 else 0
        parameters_by_setting.setdefault((learning_rate, weight_decay, is_transformer), []).append(parameter)
    groups = [
        {
            "params": group_parameters,
            "peak": learning_rate,
            "weight_decay": weight_decay,
            "adam_only": is_transformer,
        }
        for (learning_rate, weight_decay, is_transformer), group_parameters in parameters_by_setting.items()
    ]
    if settings.method == "sgd":
        return torch.optim.SGD(groups, momentum=_MOMENTUM, nesterov=True, foreach=True)
    return (Muon if settings.method == "muon" else torch.optim.AdamW)(groups, betas=(0.9, 0.99), foreach=True)


def _get_block_number(parameter_name: str) -> int:
    """Return the number, from 1, of the transformer block that has this parameter, or 0 outside one."""
    prefix = f"{_TRANSFORMER_PREFIX}blocks."
    return (
        int(parameter_name.removeprefix(prefix).split(".")[0]) + 1 if parameter_name.startswith(prefix) else 0
    )


def compute_learning_rate_factor(settings: Optimiser, progress: float) -> float:
    """Return the fraction of the peak learning rate to use at `progress`, from 0 to 1."""
    remaining_fraction = min(1, (1 - progress) / max(1 - settings.decay_from, 1e-9))
    decay_factor = (
        remaining_fraction if settings.decay == "linear" else (1 - math.cos(math.pi * remaining_fraction)) / 2
    )
    return min(0.02 + progress / max(settings.warm_up, 1e-9), decay_factor)
