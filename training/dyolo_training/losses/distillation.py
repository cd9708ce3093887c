"""Distillation from a teacher whose input is the clear image, as in D-YOLO (section III-B)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from dyolo_training.data.batch import DetectorBatch
from dyolo_training.losses.features import FEATURE_DISTANCES
from dyolo_training.losses.teacher_detector import TeacherDetector
from dyolo_training.networks.layers.backbones import TimmBackbone
from dyolo_training.settings.networks import DistillationSettings


class Distillation(nn.Module):
    """A frozen teacher, and the loss between the student's dehazed features and the teacher's.

    The 1x1 convolution that matches the widths is on the student's side. On the teacher's, as in
    the paper, it could learn to make the target constant.

    Args:
        settings: The recipe's `teacher` section.
        teacher: D-YOLO's clear feature extractor, or a detector, which also provides targets.
        student_channels: The channel count of each of the student's feature levels.
    """

    def __init__(
        self,
        settings: DistillationSettings,
        teacher: TimmBackbone | TeacherDetector,
        student_channels: list[int],
    ) -> None:
        super().__init__()
        self.settings = settings
        self.extractor = teacher
        self.match = nn.ModuleList(
            nn.Conv2d(student_count, teacher_count, 1, bias=False)
            for student_count, teacher_count in zip(student_channels, teacher.channels, strict=True)
        )

    @torch.no_grad()
    def run_teacher(self, batch: DetectorBatch) -> list[Tensor] | None:
        """Return the teacher's features, or None for a repeated batch. Sets `batch.teacher_targets`."""
        if batch.clear is None:
            return None
        if isinstance(self.extractor, TimmBackbone):
            return self.extractor.eval()(batch.clear.float())
        batch.teacher_targets, features = self.extractor.predict(batch.clear, batch.visible)
        return features

    def forward(self, student_features: list[Tensor], teacher_features: list[Tensor]) -> Tensor:
        distance, level_losses = FEATURE_DISTANCES[self.settings.distance], []
        levels = zip(self.settings.level_weights, self.match, student_features, teacher_features, strict=True)
        for weight, match, student, teacher in levels:
            target = functional.interpolate(teacher, student.shape[2:], mode="bilinear")
            level_losses.append(weight * distance(match(student).float(), target.float()))
        return torch.stack(level_losses).sum()

    def get_feature_weight(self, progress: float) -> float:
        """Return the weight of the feature loss at a `progress` below `settings.until`."""
        first, last = self.settings.first_weight, self.settings.weight
        return last if first is None else first + (last - first) * progress / self.settings.until
