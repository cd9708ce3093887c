"""The training task for a detector, with optional distillation."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dyolo_ros.evaluation.datasets.dataset import Dataset
from dyolo_ros.evaluation.metrics.average_precision import MIN_SCORE, compute_average_precision
from dyolo_ros.imaging.image import Image, ImageSize
from dyolo_ros.imaging.letterbox import copy_with_padding, resize_keeping_aspect_ratio
from dyolo_ros.imaging.media_files import read_image
from dyolo_ros.perception.detections import Detections
from dyolo_ros.perception.inference.nms import filter_and_suppress_boxes
from dyolo_ros.perception.inference.thresholds import build_thresholds
from dyolo_training.data.augmentation.dehazing import BatchDehazer
from dyolo_training.data.batch import DetectorBatch, Targets
from dyolo_training.data.detector_dataset import DetectorDataset
from dyolo_training.data.echo import EchoingLoader
from dyolo_training.engine.base_task import TrainingTask
from dyolo_training.losses.anchors import compute_anchor_losses
from dyolo_training.losses.detection import compute_detection_losses
from dyolo_training.losses.distillation import Distillation
from dyolo_training.losses.teacher_detector import TeacherDetector
from dyolo_training.networks.factory import ExportWrapper
from dyolo_training.networks.layers.anchor_free_head import Prediction
from dyolo_training.networks.layers.anchor_head import AnchorPrediction
from dyolo_training.settings.detector import DetectorRecipe


class DetectorTask(TrainingTask):
    recipe: DetectorRecipe
    dataset: DetectorDataset

    def __init__(self, network: nn.Module, dataset: DetectorDataset, teacher: Distillation | None) -> None:
        super().__init__(dataset.recipe, network, dataset)
        self.teacher = teacher
        self._dehazer = BatchDehazer(self.recipe.dehazer) if self.recipe.samples.dehazed else None

    def compile_networks(self) -> None:
        super().compile_networks()
        if self.teacher and isinstance(self.teacher.extractor, TeacherDetector):
            self.teacher.extractor.network.compile(dynamic=False)

    def on_fit_start(self) -> None:
        if self.teacher and isinstance(self.teacher.extractor, TeacherDetector):
            self.teacher.extractor.move_to(self.device)

    def train_dataloader(self) -> Iterable[Any]:
        return EchoingLoader(super().train_dataloader(), self.recipe.samples.uses)

    def compute_losses(self, batch: DetectorBatch) -> tuple[Tensor, dict[str, Tensor]]:
        teacher = self.teacher if self.teacher and self.progress < self.teacher.settings.until else None
        teacher_features = teacher.run_teacher(batch) if teacher else None
        pixels = batch.hazy.float()
        if self._dehazer:
            dehazed_count = round(self.recipe.samples.dehazed * len(pixels))
            pixels[:dehazed_count] = self._dehazer(pixels[:dehazed_count])
        prediction, features = self.network(pixels)
        loss, loss_terms = self._compute_detection_loss(prediction, batch.labels)
        if teacher:
            loss = teacher.settings.detection_weight * loss
            if teacher_features:
                loss_terms["features"] = teacher(features, teacher_features)
                loss = loss + teacher.get_feature_weight(self.progress) * loss_terms["features"]
            if batch.teacher_targets:
                loss_terms["teacher"], _ = self._compute_detection_loss(prediction, batch.teacher_targets)
                loss = loss + teacher.settings.prediction_weight * loss_terms["teacher"]
        return loss, loss_terms

    def _compute_detection_loss(
        self, prediction: Prediction | AnchorPrediction, targets: Targets
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """Return the weighted sum of the detection loss's terms, and the unweighted terms."""
        if isinstance(prediction, AnchorPrediction):
            loss_terms = compute_anchor_losses(prediction, targets)
        else:
            loss_terms = compute_detection_losses(prediction, targets)
        return torch.stack(
            [getattr(self.recipe.loss, name) * term for name, term in loss_terms.items()]
        ).sum(), loss_terms

    def on_before_optimizer_step(self, optimizer: Any) -> None:
        settings = self.recipe.teacher
        if settings and settings.freeze_adaption and self.progress >= settings.until:
            self.network.get_submodule("adaption").zero_grad(set_to_none=True)  # the optimiser skips those

    def compute_validation_metrics(self) -> dict[str, float]:
        datasets = self.dataset.validation_sets
        images = [image for dataset in datasets for image in dataset.images]
        detections = [
            self._detect_objects(read_image(image.path), dataset)
            for dataset in datasets
            for image in dataset.images
        ]
        precision = compute_average_precision(images, detections)
        metrics = {"pooled AP50": precision.pooled_ap50, "mean AP50": precision.mean_ap50}
        return {name: value for name, value in metrics.items() if value is not None}

    def _detect_objects(self, frame: Image, dataset: Dataset) -> Detections:
        """Detect the classes that `dataset` labels, with the average weights, as the runtime would."""
        resized_frame, canvas = (
            resize_keeping_aspect_ratio(frame, ImageSize(*self.recipe.input_size)),
            np.empty((*self.recipe.input_size, 3), np.uint8),
        )
        copy_with_padding(canvas, resized_frame)
        pixels = torch.as_tensor(canvas[None], device=self.device)
        if self._dehazer:
            pixels = self._dehazer(pixels.permute(0, 3, 1, 2).float()).permute(0, 2, 3, 1)
        output = ExportWrapper(self.average.module)(pixels)[0].cpu().numpy()
        class_names = self.recipe.classes
        labelled_classes = tuple(name for name in class_names if name in dataset.classes)
        thresholds = build_thresholds(class_names, MIN_SCORE, classes=labelled_classes)
        xyxy, scores, class_ids = filter_and_suppress_boxes(
            output, ImageSize.from_image(resized_frame), class_names, thresholds
        )
        return Detections(
            xyxy * (frame.shape[1] / resized_frame.shape[1]), scores, class_ids, self.recipe.classes
        )
