"""A teacher's score scales the target probability in both detection losses."""

import pytest
import torch

from dyolo_training.data.batch import Targets
from dyolo_training.losses.anchors import compute_anchor_losses
from dyolo_training.losses.detection import compute_detection_losses
from dyolo_training.networks.layers.anchor_free_head import CoupledHead
from dyolo_training.networks.layers.anchor_head import AnchorHead

FEATURES = [torch.zeros(1, 8, side, side) for side in (8, 4, 2)]


def recover_target_probabilities(compute_losses, prediction, logits, term_name, scores):
    """Return the BCE targets of `logits`, from the gradient: a constant times (sigmoid - target)."""
    xyxy, loss_mask = torch.tensor([[18.0, 14, 38, 42]]), torch.ones(1, 2, 8, 8, dtype=torch.bool)
    targets = Targets(torch.tensor([0]), xyxy, torch.tensor([scores]), loss_mask)
    (gradient,) = torch.autograd.grad(
        compute_losses(prediction, targets)[term_name], logits, retain_graph=True
    )
    probabilities = logits.detach().sigmoid()
    return probabilities - gradient / (gradient / probabilities).max()  # a negative has the largest ratio


def test_anchor_free_class_targets_are_proportional_to_the_scores():
    torch.manual_seed(0)
    prediction = CoupledHead(8, 2, 4)(FEATURES)
    hard_targets, soft_targets = (
        recover_target_probabilities(
            compute_detection_losses, prediction, prediction.logits, "classes", scores
        )
        for scores in ([1.0, 0.0], [0.5, 0.2])
    )

    assert hard_targets.max() > 0.1
    expected_targets = hard_targets[:, :1] * torch.tensor([[0.5], [0.2]])
    torch.testing.assert_close(soft_targets, expected_targets, atol=1e-5, rtol=0)


def test_anchor_objectness_targets_are_proportional_to_the_best_score():
    torch.manual_seed(0)
    prediction = AnchorHead([8] * 3, 2)(FEATURES)
    logits = prediction.levels[0].objectness
    hard_targets, soft_targets = (
        recover_target_probabilities(compute_anchor_losses, prediction, logits, "objectness", scores)
        for scores in ([1.0, 0.0], [0.5, 0.2])
    )

    assert hard_targets.max() > 0.1
    assert soft_targets.numpy() == pytest.approx(0.5 * hard_targets.numpy(), abs=1e-5)
