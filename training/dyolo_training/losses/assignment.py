"""Task-aligned assignment of cells to objects (Feng et al., 2021)."""

import torch
from torch import Tensor
from torchvision.ops import box_area

_CELLS_PER_OBJECT = 10
_SCORE_EXPONENT = 0.5
_IOU_EXPONENT = 6.0
_MIN_RADIUS = 4.01  # pixels: half the finest cell, so that even a tiny object covers one centre


@torch.no_grad()
def assign_cells(
    scores: Tensor,
    predicted_xyxy: Tensor,
    centres: Tensor,
    image_indices: Tensor,
    xyxy: Tensor,
    class_ids: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    """Match the A cells of B images to their N objects, in one vectorised pass over the batch.

    Takes scores (B, C, A), predicted boxes (B, 4, A), centres (2, A), and each object's image, box and class.
    Returns the object and the cell of each match, and the score that it should give.
    """
    top_left, bottom_right = xyxy[:, :2, None], xyxy[:, 2:, None]
    radius = ((bottom_right - top_left) / 2).clamp(min=_MIN_RADIUS)
    is_inside = ((centres - (top_left + bottom_right) / 2).abs() < radius).all(1)
    object_indices, cell_indices = is_inside.nonzero().unbind(1)
    iou = _compute_paired_iou(
        xyxy[object_indices], predicted_xyxy[image_indices[object_indices], :, cell_indices]
    )
    alignment = (
        scores[image_indices[object_indices], class_ids[object_indices], cell_indices] ** _SCORE_EXPONENT
        * iou**_IOU_EXPONENT
    )
    alignment += 1e-20

    alignment_matrix = alignment.new_zeros(is_inside.shape).index_put_(
        (object_indices, cell_indices), alignment
    )
    top_indices = alignment_matrix.topk(min(_CELLS_PER_OBJECT, alignment_matrix.shape[1]), 1).indices
    kept_indices = (
        torch.zeros_like(is_inside)
        .scatter_(1, top_indices, True)[object_indices, cell_indices]
        .nonzero()[:, 0]
    )

    # A cell that matches several objects is assigned by highest IoU, then by lowest index.
    flat_indices, group_count = (
        image_indices[object_indices] * is_inside.shape[1] + cell_indices,
        len(scores) * is_inside.shape[1],
    )
    kept_indices = kept_indices[
        iou[kept_indices] == _compute_group_maxima(iou[kept_indices], flat_indices[kept_indices], group_count)
    ]
    kept_indices = kept_indices[
        -kept_indices == _compute_group_maxima(-kept_indices, flat_indices[kept_indices], group_count)
    ]

    object_indices, alignment, iou = object_indices[kept_indices], alignment[kept_indices], iou[kept_indices]
    best_alignment, best_iou = (
        _compute_group_maxima(values, object_indices, len(xyxy)) for values in (alignment, iou)
    )
    return object_indices, cell_indices[kept_indices], alignment / best_alignment * best_iou


def _compute_paired_iou(first_boxes: Tensor, second_boxes: Tensor) -> Tensor:
    """Return the row-wise IoU of two (P, 4) tensors of xyxy boxes."""
    sides = torch.minimum(first_boxes[:, 2:], second_boxes[:, 2:]) - torch.maximum(
        first_boxes[:, :2], second_boxes[:, :2]
    )
    intersection = sides.clamp(min=0).prod(1)
    return intersection / (box_area(first_boxes) + box_area(second_boxes) - intersection)


def _compute_group_maxima(values: Tensor, groups: Tensor, group_count: int) -> Tensor:
    """Return the maximum of each value's group. `groups` holds indices below `group_count`."""
    return values.new_zeros(group_count).scatter_reduce(0, groups, values, "amax", include_self=False)[groups]
