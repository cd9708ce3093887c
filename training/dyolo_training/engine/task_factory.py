"""Creates the dataset, the initial network and the training task for a recipe."""

from pathlib import Path

from torch import nn

from dyolo_ros.errors import ModelError
from dyolo_ros.evaluation.datasets.layouts import EVALUATION_SPLITS, read_dataset
from dyolo_training.checkpoint import TrainedModel, extract_state_dict
from dyolo_training.data.dehazer_dataset import DehazerDataset
from dyolo_training.data.detector_dataset import DetectorDataset
from dyolo_training.data.labels import read_sources
from dyolo_training.engine.base_task import TrainingTask
from dyolo_training.engine.dehazer_task import DehazerTask
from dyolo_training.engine.detector_task import DetectorTask
from dyolo_training.losses.distillation import Distillation
from dyolo_training.losses.teacher_detector import TeacherDetector
from dyolo_training.networks.factory import build_network
from dyolo_training.networks.layers.backbones import TimmBackbone
from dyolo_training.settings.dehazer import DehazerRecipe
from dyolo_training.settings.detector import DetectorRecipe
from dyolo_training.settings.loader import Recipe


def create_dataset(recipe: Recipe, data_directory: Path) -> DetectorDataset | DehazerDataset:
    """Return the dataset for `recipe`. Its `.recipe` has the sources' classes if `classes` is empty."""
    if isinstance(recipe, DehazerRecipe):
        return DehazerDataset(recipe, data_directory)
    validation_sets = [
        read_dataset(data_directory / path, prefer=EVALUATION_SPLITS) for path in recipe.validation.sources
    ]
    return DetectorDataset(*read_sources(recipe, data_directory), validation_sets)


def prepare_task(recipe: Recipe, data_directory: Path, *, resuming: bool) -> TrainingTask:
    """Create the task for `recipe`. When `resuming`, download no weights: the checkpoint has them."""
    dataset = create_dataset(recipe, data_directory)
    network = build_network(dataset.recipe) if resuming else _initialise_network(dataset.recipe)
    if isinstance(dataset, DehazerDataset):
        return DehazerTask(dataset.recipe, network, dataset)
    return DetectorTask(network, dataset, _build_distillation(dataset.recipe, network, resuming=resuming))


def _initialise_network(recipe: Recipe) -> nn.Module:
    if not recipe.start_from:
        return build_network(recipe, pretrained=isinstance(recipe, DetectorRecipe) and recipe.pretrained)
    network = build_network(recipe)
    TrainedModel.load(recipe.start_from).transfer_weights(network, recipe)
    return network


def _build_distillation(recipe: DetectorRecipe, student: nn.Module, *, resuming: bool) -> Distillation | None:
    if not (settings := recipe.teacher):
        return None
    student_channels = getattr(student, "dehazed_channels")  # noqa: B009
    if settings.model:
        return Distillation(settings, TeacherDetector(settings.model, recipe), student_channels)
    from_hub = recipe.pretrained and not (resuming or settings.weights)
    extractor = TimmBackbone(settings.backbone, pretrained=from_hub).requires_grad_(False)
    if settings.weights and not resuming:
        source_model = TrainedModel.load(settings.weights)
        if getattr(source_model.recipe.network, "backbone", None) != settings.backbone:
            raise ModelError(f"teacher.weights: {settings.weights} has no {settings.backbone} backbone")
        extractor.load_state_dict(extract_state_dict(source_model.weights, "backbone."))
    return Distillation(settings, extractor, student_channels)
