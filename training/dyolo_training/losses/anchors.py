"""YOLOv5's loss: CIoU, objectness and class terms, on the anchors that fit an object's shape."""

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import box_convert, complete_box_iou_loss

from dyolo_training.data.batch import MASK_STRIDE, Targets
from dyolo_training.networks.layers.anchor_head import AnchorLevel, AnchorPrediction

_MAX_ANCHOR_RATIO = 4.0  # the ratio between an object's side and its anchor's
_LEVEL_WEIGHTS = (4.0, 1.0, 0.4)  # of objectness, for each level
_REFERENCE_AREA = 640 * 640  # the image size that the usual weights hold for


def compute_anchor_losses(prediction: AnchorPrediction, targets: Targets) -> dict[str, Tensor]:
    """Return the unweighted `box`, `objectness` and `classes` terms."""
    box_loss, objectness_loss, class_loss = zip(
        *(_compute_level_losses(level, targets) for level in prediction.levels), strict=True
    )
    relative_area = targets.loss_mask[0, 0].numel() * MASK_STRIDE**2 / _REFERENCE_AREA
    return {
        "box": torch.stack(box_loss).sum(),
        "objectness": relative_area
        * torch.stack(
            [weight * term for weight, term in zip(_LEVEL_WEIGHTS, objectness_loss, strict=True)]
        ).sum(),
        "classes": torch.stack(class_loss).sum(),
    }


def assign_anchors(level: AnchorLevel, xyxy: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the object, anchor and cell index of each match in `level`.

    Each box of `xyxy` matches its own cell and the two nearest neighbours.
    """
    centre, size = box_convert(xyxy, "xyxy", "cxcywh").split(2, 1)
    ratio = size[:, None] / level.anchors
    shape_matches = torch.maximum(ratio, 1 / ratio).amax(2) < _MAX_ANCHOR_RATIO
    cell_distances = (centre[:, :, None] - level.centres).abs() / level.stride
    object_indices, cell_indices = (
        ((cell_distances.amax(1) < 1) & (cell_distances.amin(1) <= 0.5)).nonzero().unbind(1)
    )
    pair_indices, anchor_indices = shape_matches[object_indices].nonzero().unbind(1)
    return object_indices[pair_indices], anchor_indices, cell_indices[pair_indices]


def _compute_level_losses(level: AnchorLevel, targets: Targets) -> tuple[Tensor, Tensor, Tensor]:
    object_indices, anchor_indices, cell_indices = assign_anchors(level, targets.xyxy)
    image_indices, scores = targets.image_indices[object_indices], targets.scores[object_indices]
    confidence = scores.amax(1)
    normaliser = confidence.sum().clamp(min=1)

    predicted_xyxy = box_convert(
        level.decode_xywh()[image_indices, anchor_indices, :, cell_indices], "cxcywh", "xyxy"
    )
    box_loss = complete_box_iou_loss(predicted_xyxy, targets.xyxy[object_indices])
    logits = level.classes[image_indices, anchor_indices, :, cell_indices].float()
    class_loss = functional.binary_cross_entropy_with_logits(
        logits, scores / confidence[:, None], reduction="none"
    ).mean(1)

    objectness_logits = level.objectness[:, :, 0].float()
    _, anchor_count, cell_count = objectness_logits.shape
    indices = (image_indices * anchor_count + anchor_indices) * cell_count + cell_indices
    target_objectness = objectness_logits.new_zeros(objectness_logits.shape)
    target_objectness.view(-1).scatter_reduce_(0, indices, (1 - box_loss.detach()) * confidence, "amax")
    loss_mask = (
        targets.sample_loss_mask(level.centres).float().mean(1, keepdim=True).repeat(1, anchor_count, 1)
    )
    loss_mask.view(-1).index_fill_(0, indices, 1)
    objectness_loss = functional.binary_cross_entropy_with_logits(
        objectness_logits, target_objectness, loss_mask
    )
    return (
        (box_loss * confidence).sum() / normaliser,
        objectness_loss,
        (class_loss * confidence).sum() / normaliser,
    )
