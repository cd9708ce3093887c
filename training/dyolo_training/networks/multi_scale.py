"""Test-time augmentation inside the graph: one network at several scales, each also mirrored.

The views are combined by weighted box fusion (Solovyev et al., 2021), as matrix products with static
shapes. Every threshold is a linear ramp, so that rounding to FP16 changes the output only a little.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from dyolo_training.networks.layers.anchor_free_head import Prediction
from dyolo_training.networks.layers.backbones import STRIDES

_SCALE_DENOMINATOR = 8  # scales are eighths of the input size
_CANDIDATE_COUNT = 300  # cells per view
_MATCH_IOU_RANGE = (0.5, 0.75)
_NORM_ORDER = 6  # a view's vote is this norm of its matching scores, which is near their maximum
# A view's weight rises and falls over these ranges of a box's longer side, in the view's own pixels.
_SMALL_SIDE_RANGE, _LARGE_SIDE_RANGE = (10.0, 32.0), (200.0, 400.0)
_MIN_VIEW_WEIGHT = 0.05
_EPSILON = 1e-30  # applied with clamp: the ONNX optimiser removes the addition of so small a constant


@dataclass
class FusedPrediction:
    output: Tensor  # (B, 4 + C, cells of all views)

    def decode_output(self) -> Tensor:
        return self.output


def predict_multi_scale(
    predict: Callable[[Tensor], tuple[Prediction | FusedPrediction, list[Tensor]]],
    pixels: Tensor,
    scales: Sequence[int],
) -> tuple[FusedPrediction, list[Tensor]]:
    """Run `predict` on every view of `pixels`. Return the fused boxes, and the last view's features.

    `scales` are in eighths of the size of `pixels`. A view's sides are rounded up to multiples of 32.
    """
    height, width = pixels.shape[2:]
    divisor, outputs, view_scales = _SCALE_DENOMINATOR * STRIDES[-1], [], []
    for scale in scales:
        size = [STRIDES[-1] * ((length * scale + divisor - 1) // divisor) for length in (height, width)]
        view = functional.interpolate(pixels, size, mode="bilinear")
        for is_mirrored in (True, False):
            prediction, features = predict(view.flip(3) if is_mirrored else view)
            output = prediction.decode_output()
            x, y, w, h = (output[:, row : row + 1] for row in range(4))
            x = size[1] - x if is_mirrored else x
            box = [x * width / size[1], y * height / size[0], w * width / size[1], h * height / size[0]]
            outputs.append(torch.cat([*box, output[:, 4:]], 1))
            view_scales.append(scale / _SCALE_DENOMINATOR)
    return FusedPrediction(fuse_views(outputs, view_scales)), features


def fuse_views(outputs: list[Tensor], view_scales: list[float]) -> Tensor:
    """Fuse the top-scoring cells of each view with all views, and set all other scores to 0.

    Every cell keeps its index, so that two backends' outputs can be compared cell by cell.

    Args:
        outputs: Each view's (B, 4 + C, cells) boxes, in the input's pixels, and scores.
        view_scales: Each view's size relative to the input's.
    """
    indices, candidates, gates, offset = [], [], [], 0
    for output in outputs:
        scores, cells = output[:, 4:].amax(1).topk(torch.sym_min(_CANDIDATE_COUNT, output.shape[2]))
        # The gate reaches 0 at the last candidate, so that a cell enters and leaves the top k continuously.
        gates.append(
            (2 - 2 * scores.amin(1, keepdim=True) / scores.clamp(min=_EPSILON)).clamp(max=1)[:, None]
        )
        candidates.append(output.gather(2, cells[:, None].expand(-1, output.shape[1], -1)))
        indices.append(cells + offset)
        offset += output.shape[2]
    boxes = torch.cat([candidate[:, :4] for candidate in candidates], 2)
    longer_sides, score_terms, box_terms = boxes[:, 2:].amax(1, keepdim=True), [], []
    for candidate, gate, scale in zip(candidates, gates, view_scales, strict=True):
        matches = _apply_ramp(_compute_iou(candidate[:, :4], boxes), *_MATCH_IOU_RANGE)
        scores, sides = candidate[:, 4:] * gate, longer_sides * scale
        in_range = _apply_ramp(sides, *_SMALL_SIDE_RANGE) * (1 - _apply_ramp(sides, *_LARGE_SIDE_RANGE))
        weight = _MIN_VIEW_WEIGHT + in_range
        votes = (scores**_NORM_ORDER @ matches).clamp(min=_EPSILON) ** (1 / _NORM_ORDER)
        box_weights = scores.amax(1, keepdim=True) ** 2
        # The last row of each term accumulates the weights.
        score_terms.append(torch.cat([weight * votes, weight], 1))
        box_terms.append(weight * (torch.cat([candidate[:, :4] * box_weights, box_weights], 1) @ matches))
    score_sums, box_sums = sum(score_terms[1:], score_terms[0]), sum(box_terms[1:], box_terms[0])
    box_shifts = (box_sums[:, :4] - boxes * box_sums[:, 4:]) / box_sums[:, 4:].clamp(min=_EPSILON)
    gate, mean_scores = torch.cat(gates, 2), score_sums[:, :-1] / score_sums[:, -1:]
    fused_candidates = torch.cat([boxes + gate * box_shifts, gate * mean_scores.clamp(max=1)], 1)
    all_cells = torch.cat(outputs, 2)
    all_cells = torch.cat([all_cells[:, :4], all_cells[:, 4:] * 0], 1)  # a NaN score stays NaN
    return all_cells.scatter(2, torch.cat(indices, 1)[:, None].expand_as(fused_candidates), fused_candidates)


def _compute_iou(first: Tensor, second: Tensor) -> Tensor:
    """Return the (B, M, N) IoU of (B, 4, M) and (B, 4, N) boxes, as centre x, centre y, width and height."""
    rows, columns = first[..., None].unbind(1), second[:, :, None].unbind(1)
    width, height = (
        (
            torch.minimum(rows[axis] + rows[axis + 2] / 2, columns[axis] + columns[axis + 2] / 2)
            - torch.maximum(rows[axis] - rows[axis + 2] / 2, columns[axis] - columns[axis + 2] / 2)
        ).clamp(min=0)
        for axis in (0, 1)
    )
    return width * height / (rows[2] * rows[3] + columns[2] * columns[3] - width * height).clamp(min=_EPSILON)


def _apply_ramp(values: Tensor, low: float, high: float) -> Tensor:
    """Map `values` linearly to 0 at `low` and 1 at `high`, and clamp them to that range."""
    return ((values - low) / (high - low)).clamp(0, 1)
