"""The anchor-free detection loss: CIoU, class and distribution focal terms."""

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import complete_box_iou_loss

from dyolo_training.data.batch import Targets
from dyolo_training.losses.assignment import assign_cells
from dyolo_training.networks.layers.anchor_free_head import DirectPrediction, Prediction


def compute_detection_losses(prediction: Prediction, targets: Targets) -> dict[str, Tensor]:
    """Return the unweighted `box` and `classes` terms, and `distribution` if the boxes have bins."""
    logits, predicted_xyxy = prediction.logits.float(), prediction.decode_xyxy()
    object_indices, cell_indices, quality = assign_cells(
        logits.detach().sigmoid(),
        predicted_xyxy,
        prediction.centres,
        targets.image_indices,
        targets.xyxy,
        targets.class_ids,
    )
    image_indices, xyxy, scores = (
        targets.image_indices[object_indices],
        targets.xyxy[object_indices],
        targets.scores[object_indices],
    )
    target_scores = torch.zeros_like(logits)
    target_scores[image_indices, :, cell_indices] = quality[:, None] * scores
    loss_mask = targets.sample_loss_mask(prediction.centres)
    loss_mask[image_indices, :, cell_indices] |= scores > 0
    class_loss = functional.binary_cross_entropy_with_logits(
        logits, target_scores, loss_mask.float(), reduction="sum"
    )
    quality = quality * scores.amax(1)
    normaliser = quality.sum().clamp(min=1)

    loss_terms = {
        "box": complete_box_iou_loss(predicted_xyxy[image_indices, :, cell_indices], xyxy) * quality,
        "classes": class_loss,
    }
    if not isinstance(prediction, DirectPrediction):
        centres = prediction.centres.T[cell_indices]
        distances = (
            torch.cat([centres - xyxy[:, :2], xyxy[:, 2:] - centres], 1)
            / prediction.strides[cell_indices, None]
        )
        loss_terms["distribution"] = (
            _compute_distribution_focal_loss(prediction.sides[image_indices, :, :, cell_indices], distances)
            * quality
        )
    return {name: term.sum() / normaliser for name, term in loss_terms.items()}


def _compute_distribution_focal_loss(side_logits: Tensor, distances: Tensor) -> Tensor:
    """Return the cross entropy of (P, 4, bins) `side_logits` against the bins around (P, 4) `distances`."""
    bins = torch.arange(side_logits.shape[2], device=side_logits.device)
    bin_weights = (1 - (distances.clamp(0, side_logits.shape[2] - 1)[..., None] - bins).abs()).clamp(min=0)
    return -(bin_weights * side_logits.float().log_softmax(2)).sum(2).mean(1)
