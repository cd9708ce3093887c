"""A trained detector as a teacher: its boxes, scores and features on the clear image."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from dyolo_ros.errors import ModelError
from dyolo_training.checkpoint import TrainedModel
from dyolo_training.data.batch import MASK_STRIDE, Targets
from dyolo_training.networks.layers.backbones import STRIDES
from dyolo_training.settings.detector import DetectorRecipe

_CANDIDATE_COUNT = 600  # per image, before NMS
_MIN_SCORE = 0.06
_NMS_IOU = 0.6
_CERTAIN_SCORE = 0.85  # a score also predicts the box's IoU, so even an obvious object stays near this


class TeacherDetector:
    """The frozen detector `name_or_path`, for the student of `recipe`.

    It is not an `nn.Module`, so that the student's checkpoints don't hold its weights.
    """

    def __init__(self, name_or_path: str, recipe: DetectorRecipe) -> None:
        teacher = TrainedModel.load(name_or_path)
        if not isinstance(teacher.recipe, DetectorRecipe):
            raise ModelError(f"teacher.model: expected a detector, got the dehazer {name_or_path}")
        self.network: nn.Module = teacher.build_network().requires_grad_(False)
        self.channels: list[int] = getattr(self.network, "dehazed_channels")  # noqa: B009
        # (student classes, teacher classes): 1 where the names match.
        self._class_matrix = torch.tensor(
            [
                [float(student_class == teacher_class) for teacher_class in teacher.recipe.classes]
                for student_class in recipe.classes
            ]
        )
        if not self._class_matrix.any():
            raise ModelError(
                f"teacher.model: {name_or_path} has none of the classes {', '.join(recipe.classes)}"
            )
        teacher_area, student_area = (
            each_recipe.input_size[0] * each_recipe.input_size[1] for each_recipe in (teacher.recipe, recipe)
        )
        self._scale = (teacher_area / student_area) ** 0.5

    def move_to(self, device: torch.device) -> None:
        self.network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._class_matrix = self._class_matrix.to(device)

    @torch.no_grad()
    def predict(self, clear_pixels: Tensor, visible_mask: Tensor) -> tuple[Targets, list[Tensor]]:
        """Run the teacher at its own input scale, and return its targets and its backbone features.

        Args:
            clear_pixels: (B, 3, H, W) BGR bytes.
            visible_mask: (B, H / 8, W / 8). Where it is false, there are no targets and no loss.
        """
        height, width = clear_pixels.shape[2:]
        size = [STRIDES[-1] * max(2, round(length * self._scale / STRIDES[-1])) for length in (height, width)]
        prediction, features = self.network(
            functional.interpolate(clear_pixels.float(), size, mode="bilinear")
        )
        with torch.autocast(clear_pixels.device.type, enabled=False):
            output = prediction.decode_output()
            scores = self._class_matrix @ output[:, 4:]
            best_scores, cell_indices = scores.amax(1).topk(min(_CANDIDATE_COUNT, scores.shape[2]))
            boxes = output[:, :4].gather(2, cell_indices[:, None].expand(-1, 4, -1))
            boxes[:, 0::2] *= width / size[1]
            boxes[:, 1::2] *= height / size[0]
            top_left, bottom_right = boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2
            image_indices, ranks = (
                ((best_scores >= _MIN_SCORE) & find_local_maxima(top_left, bottom_right)).nonzero().unbind(1)
            )
            xyxy = torch.cat(
                [top_left[image_indices, :, ranks], bottom_right[image_indices, :, ranks]], 1
            ).clamp(min=0)
            xyxy[:, 0::2].clamp_(max=width)
            xyxy[:, 1::2].clamp_(max=height)
            column, row = ((xyxy[:, :2] + xyxy[:, 2:]) / (2 * MASK_STRIDE)).long().unbind(1)
            is_visible = visible_mask[
                image_indices,
                row.clamp(max=visible_mask.shape[1] - 1),
                column.clamp(max=visible_mask.shape[2] - 1),
            ]
            kept_indices = (is_visible & ((xyxy[:, 2:] - xyxy[:, :2]).amin(1) >= 1)).nonzero()[:, 0]
            confidences = (
                scores[image_indices, :, cell_indices[image_indices, ranks]] / _CERTAIN_SCORE
            ).clamp(max=1)
            loss_mask = visible_mask[:, None] & self._class_matrix.any(1)[:, None, None]
        return Targets(
            image_indices[kept_indices], xyxy[kept_indices], confidences[kept_indices], loss_mask
        ), features


def find_local_maxima(top_left: Tensor, bottom_right: Tensor) -> Tensor:
    """Return which boxes overlap no better box: class-agnostic Fast NMS (Bolya et al., 2019).

    `top_left` and `bottom_right` are the (B, 2, K) corners, in descending score order.
    """
    sides = torch.minimum(bottom_right[..., None], bottom_right[:, :, None]) - torch.maximum(
        top_left[..., None], top_left[:, :, None]
    )
    sides, extents = sides.clamp_(min=0), bottom_right - top_left
    intersections, areas = sides[:, 0] * sides[:, 1], extents[:, 0] * extents[:, 1]
    return ~(intersections > _NMS_IOU * (areas[..., None] + areas[:, None] - intersections)).triu(1).any(1)
