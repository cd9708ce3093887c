"""The tensors of one training step."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import torch
from torch import Tensor

MASK_STRIDE = 8  # pixels per cell of a loss mask


@dataclass
class TensorGroup:
    """A dataclass of tensors and nested groups, which the data loader can pin and move in place."""

    def to(self, device: torch.device, **_: Any) -> Self:
        return self._apply("to", device, non_blocking=device.type == "cuda")

    def pin_memory(self) -> Self:
        return self._apply("pin_memory")

    def _apply(self, method: str, *args: Any, **kwargs: Any) -> Self:
        for field in fields(self):
            if (value := getattr(self, field.name)) is not None:
                setattr(self, field.name, getattr(value, method)(*args, **kwargs))
        return self


@dataclass
class Targets(TensorGroup):
    """N objects in B images with C classes, from labels or from a teacher."""

    image_indices: Tensor  # (N,)
    xyxy: Tensor  # (N, 4)
    scores: Tensor  # (N, C): one-hot for a label, and from 0 to 1 for a soft label or a teacher's detection
    loss_mask: Tensor  # (B, C, H / 8, W / 8): true where a cell without an object is a negative

    @property
    def class_ids(self) -> Tensor:
        return self.scores.argmax(1)

    def sample_loss_mask(self, points: Tensor) -> Tensor:
        """Return the (B, C, A) loss mask at (2, A) `points` in pixels."""
        column, row = (points / MASK_STRIDE).long()
        return self.loss_mask[:, :, row, column]

    def mirror(self) -> Self:
        """Return the targets of the horizontally flipped images."""
        width, (left, top, right, bottom) = self.loss_mask.shape[3] * MASK_STRIDE, self.xyxy.unbind(1)
        xyxy = torch.stack([width - right, top, width - left, bottom], 1)
        return replace(self, xyxy=xyxy, loss_mask=self.loss_mask.flip(3))


@dataclass
class DetectorBatch(TensorGroup):
    hazy: Tensor  # (B, 3, H, W) BGR bytes
    clear: Tensor | None  # the images before augmentation with weather, if a teacher needs them
    labels: Targets
    visible: Tensor  # (B, H / 8, W / 8): false where the synthetic fog hides a labelled object
    teacher_targets: Targets | None = None  # set by the first step that uses the batch

    def repeat(self, *, mirrored: bool) -> Self:
        """Return the batch for another step, which reuses `teacher_targets` and so needs no `clear`."""
        if not mirrored:
            return replace(self, clear=None)
        teacher_targets = self.teacher_targets and self.teacher_targets.mirror()
        return type(self)(
            self.hazy.flip(3), None, self.labels.mirror(), self.visible.flip(2), teacher_targets
        )
