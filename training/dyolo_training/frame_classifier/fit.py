"""The training loop. All samples are in memory, and a step takes milliseconds."""

import logging

import torch
from torch import Tensor
from torch.nn import functional

from dyolo_ros.perception.visibility.frame_classifier import Content
from dyolo_training.frame_classifier.network import FrameClassifier

_BATCH_SIZE = 128
_LEARNING_RATE = 6e-3
_WEIGHT_DECAY = 0.08

logger = logging.getLogger(__name__)


def fit_classifier(features: Tensor, labels: Tensor, epoch_count: int) -> FrameClassifier:
    """Train a network on `features`, with one row of `Labels` for each sample in `labels`."""
    torch.manual_seed(0)
    network = FrameClassifier(features[torch.randperm(len(features))[:2000]])
    network.to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=_WEIGHT_DECAY, fused=True)
    batch_count = max(1, len(features) // _BATCH_SIZE)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, _LEARNING_RATE, epoch_count * batch_count, pct_start=0.1
    )
    for epoch in range(epoch_count):
        total_loss = 0.0
        for indices in torch.randperm(len(features)).tensor_split(batch_count):
            # No feature has a horizontal direction, so flipping the grid mirrors the frame.
            batch = features[indices].flip(2) if torch.rand(1) < 0.5 else features[indices]
            loss = _compute_loss(network(batch.float()), labels[indices])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
            total_loss += loss.item()
        logger.info("epoch %d: loss %.4f", epoch + 1, total_loss / batch_count)
    return network.eval()


def _compute_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Return the cross-entropy of the content plus that of each score whose label is known."""
    content_loss = functional.cross_entropy(logits[:, : len(Content)], labels[:, 0].long())
    score_losses = functional.binary_cross_entropy_with_logits(
        logits[:, len(Content) :], labels[:, 1:].nan_to_num(), ~labels[:, 1:].isnan(), reduction="sum"
    )
    return 2 * content_loss + score_losses / len(logits)
