"""The steps of `dyolo-train adapt` before the comparison: label, train, interpolate, export and quantise."""

import json
import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from dyolo_ros.commands.jobs.input_files import OUTPUT_MARKER_FILE
from dyolo_ros.commands.jobs.labelling import LabellingResult
from dyolo_ros.errors import InputError, ModelError
from dyolo_ros.files import write_atomically
from dyolo_ros.imaging.image import ImageSize
from dyolo_ros.imaging.letterbox import select_target_size
from dyolo_ros.model_files.input_sizes import list_input_sizes
from dyolo_training.adaptation.splits import write_splits
from dyolo_training.checkpoint import TrainedModel
from dyolo_training.engine.finetuning import build_finetuning_recipe
from dyolo_training.engine.fit import fit
from dyolo_training.export import export_model
from dyolo_training.quantisation.int8_files import write_int8_files
from dyolo_training.settings.detector import DetectorRecipe

logger = logging.getLogger(__name__)

_LABEL_DIRECTORY, _TRAINING_DIRECTORY, _SCHEDULE_FILE = "labelled", "training", "schedule.json"
_LABELLING_FRACTION = 0.4  # of the total time, at most
_MIN_TRAINING_FRACTION = 0.1  # of the total time
_RESERVED_SECONDS = 150  # for the export, quantisation and comparison, on two CPU cores

# Takes the output directory and `timeout_seconds`.
LabellingFunction = Callable[..., LabellingResult]


class AdaptationRun:
    """Adapts `base_model` in `run_directory`. Each step resumes from the state that it stored there.

    Args:
        base_model: A shipped detector's name, or an exported file.
        run_directory: Receives the labels, the checkpoint and the model.
        minutes: The time for all steps.
        overrides: KEY=VALUE strings for the recipe `adapted`.
        start_time: The value of `time.monotonic` from which `minutes` count.
    """

    def __init__(
        self,
        base_model: str,
        run_directory: Path,
        minutes: float,
        overrides: Sequence[str],
        start_time: float,
    ) -> None:
        self._base_model = TrainedModel.load(base_model)
        classes = getattr(self._base_model.recipe, "classes", ())
        recipe = build_finetuning_recipe(base_model, classes, overrides, "adapted")
        assert isinstance(recipe, DetectorRecipe)
        if recipe.classes != classes:
            raise InputError("--set cannot change `classes`: use `dyolo-train finetune` for other classes")
        self._recipe, self._directory = recipe, run_directory
        self._minutes, self._start_time = minutes, start_time
        self._schedule_path = run_directory / _SCHEDULE_FILE
        self.model_path = run_directory / f"{recipe.name}.onnx"
        if not (run_directory / _LABEL_DIRECTORY).is_dir() and any(run_directory.glob("[!.]*")):
            raise InputError(f"{run_directory} is not empty, and is never overwritten: specify another --run")
        if (
            self._schedule_path.exists()
            and json.loads(self._schedule_path.read_bytes())["minutes"] != minutes
        ):
            raise InputError(f"{run_directory} holds a run that differs in --minutes: specify another --run")

    def label_recordings(self, label_inputs: LabellingFunction) -> LabellingResult:
        """Call `label_inputs` with its share of the time. After training has started, it adds no labels."""
        self._directory.mkdir(parents=True, exist_ok=True)
        (self._directory / OUTPUT_MARKER_FILE).touch()
        timeout_seconds = 0 if self._schedule_path.exists() else _LABELLING_FRACTION * 60 * self._minutes
        return label_inputs(self._directory / _LABEL_DIRECTORY, timeout_seconds=timeout_seconds)

    def train_and_export(self, label_path: Path, base_fraction: float, precision: str) -> None:
        """Train on `label_path`, mix in `base_fraction` of the base weights, and write `model_path`."""
        frame_size = write_splits(label_path, self._recipe.classes)
        # Train at the scale at which the runtime processes this camera's frames.
        input_size = select_target_size(frame_size, list_input_sizes(ImageSize(*self._recipe.input_size)))
        recipe = self._recipe.model_copy(update={"minutes": self._get_training_minutes()})
        trained_model = fit(
            recipe.model_copy(update={"input_size": tuple(input_size)}),
            self._directory,
            self._directory / _TRAINING_DIRECTORY,
            precision=precision,
        )
        assert trained_model
        adapted_model = trained_model.interpolate_weights(self._base_model, base_fraction)
        export_model(replace(adapted_model, recipe=recipe), self.model_path)
        try:
            write_int8_files(str(self.model_path), self._directory)
        except ModelError as error:
            logger.warning("%s", error)

    def _get_training_minutes(self) -> float:
        """Return the time that remains for training. The first call stores it, for a resumed run."""
        if not self._schedule_path.exists():
            remaining_minutes = self._minutes - (time.monotonic() - self._start_time + _RESERVED_SECONDS) / 60
            training_minutes = round(max(remaining_minutes, _MIN_TRAINING_FRACTION * self._minutes), 2)
            with write_atomically(self._schedule_path) as temporary_path:
                temporary_path.write_text(
                    json.dumps({"minutes": self._minutes, "training_minutes": training_minutes})
                )
        return float(json.loads(self._schedule_path.read_bytes())["training_minutes"])
