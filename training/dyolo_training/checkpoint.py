"""Loading of trained weights with their recipe, from a checkpoint, a model file or a weights file."""

import json
import pickle
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from dyolo_ros.errors import ModelError
from dyolo_ros.files import write_atomically
from dyolo_ros.model_files.loader import list_shipped_models
from dyolo_ros.model_files.metadata import Metadata
from dyolo_ros.model_files.onnx_file import read_model_proto
from dyolo_training.networks.factory import build_network
from dyolo_training.onnx_export.weight_storage import read_state_dict
from dyolo_training.settings.detector import DetectorRecipe
from dyolo_training.settings.loader import Recipe, parse_recipe

CHECKPOINT_NAME = "last.ckpt"  # in a run's directory

_EMA_PREFIX = "average.module."
_CLASS_LAYER_PREFIX = "head.classes."  # in every detector; its outputs are by anchor, if any, then by class


@dataclass(frozen=True)
class TrainedModel:
    """The state dict `weights` of the network that `recipe` describes."""

    recipe: Recipe
    weights: dict[str, Tensor]
    training_seconds: float  # without validation
    sample_count: int  # of training samples

    @classmethod
    def from_checkpoint(cls, checkpoint: dict[str, Any]) -> "TrainedModel":
        """Return the moving average of the weights in `checkpoint`."""
        recipe = parse_recipe(json.loads(checkpoint["recipe"]), origin="the checkpoint's recipe")
        weights = extract_state_dict(checkpoint["state_dict"], _EMA_PREFIX)
        return cls(recipe, weights, checkpoint["seconds"], checkpoint["samples"])

    @classmethod
    def load(cls, name_or_path: str | Path) -> "TrainedModel":
        """Load a shipped model by name, a run's directory, or a .ckpt, .onnx or .safetensors file.

        A .safetensors path that does not exist stands for the .onnx file beside it.

        Raises:
            ModelError: The file is missing or corrupt, or dyolo-train did not write it.
        """
        shipped_paths = list_shipped_models()
        path = shipped_paths.get(str(name_or_path), Path(name_or_path))
        if path.is_dir() or path.suffix == ".ckpt":
            return cls.from_checkpoint(read_checkpoint(path / CHECKPOINT_NAME if path.is_dir() else path))
        if path.suffix == ".safetensors" and not path.exists():
            path = path.with_suffix(".onnx")
        if not path.is_file():
            raise ModelError(
                f"the weights {str(name_or_path)!r} are neither a file nor one of {', '.join(shipped_paths)}"
            )
        return _read_model_file(path) if path.suffix == ".onnx" else _read_safetensors(path)

    def get_stored_weights(self) -> dict[str, Tensor]:
        """Return `weights` with kernels and matrices in FP16. Vectors stay FP32: a variance may overflow."""
        return {
            key: (value.half() if value.ndim > 1 else value).contiguous()
            for key, value in self.weights.items()
        }

    def get_training_record(self) -> dict[str, Any]:
        """Return the value of a model file's metadata key `recipe`."""
        totals = {"minutes": round(self.training_seconds / 60, 1), "samples": self.sample_count}
        return {**self.recipe.model_dump(mode="json"), "trained": totals}

    def write_safetensors(self, path: Path) -> None:
        """Write the stored weights and the recipe to `path` atomically."""
        recipe = self.recipe.model_dump(mode="json")
        header = json.dumps(
            {"recipe": recipe, "seconds": self.training_seconds, "samples": self.sample_count}
        )
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(
                safetensors.torch.save(self.get_stored_weights(), {"training": header})
            )

    def build_network(self) -> nn.Module:
        """Return the network with these weights, in evaluation mode."""
        network = build_network(self.recipe)
        _load_weights(network, self.weights)
        return network.eval()

    def interpolate_weights(self, base_model: "TrainedModel", base_fraction: float) -> "TrainedModel":
        """Return this model, moved `base_fraction` of the way to `base_model` (Wortsman et al., 2022).

        Raises:
            ModelError: The models differ in their networks or classes.
        """
        layouts = [
            (getattr(model.recipe, "classes", ()), {key: value.shape for key, value in model.weights.items()})
            for model in (self, base_model)
        ]
        if layouts[0] != layouts[1]:
            raise ModelError(
                f"cannot average with {base_model.recipe.name}: it has another network or classes"
            )
        weights = {
            key: value.float().lerp(base_model.weights[key].float(), base_fraction)
            for key, value in self.weights.items()
            if value.is_floating_point()
        }
        return replace(self, weights=self.weights | weights)

    def transfer_weights(self, network: nn.Module, recipe: Recipe) -> None:
        """Load these weights into `network`, which `recipe` describes.

        Classes are matched by name. A new class keeps the initial weights of `network`.
        """
        if recipe.network.model_dump(exclude={"scales"}) != self.recipe.network.model_dump(
            exclude={"scales"}
        ):
            raise ModelError(f"start_from: {self.recipe.name} has another `network`: {self.recipe.network}")
        weights = dict(self.weights)
        if isinstance(recipe, DetectorRecipe) and isinstance(self.recipe, DetectorRecipe):
            for key, initial_value in network.state_dict().items():
                if key.startswith(_CLASS_LAYER_PREFIX) and key in weights:
                    weights[key] = _remap_classes(
                        weights[key], self.recipe.classes, initial_value, recipe.classes
                    )
        _load_weights(network, weights)


def read_checkpoint(path: Path) -> dict[str, Any]:
    """Read the checkpoint at `path`. Raise `ModelError` if it is corrupt or from another program."""
    try:
        checkpoint = torch.load(path, "cpu", weights_only=True, mmap=True)
    except (RuntimeError, pickle.UnpicklingError) as error:
        raise ModelError(f"{path} is damaged, or not a checkpoint") from error
    if "recipe" not in checkpoint:
        raise ModelError(f"{path} was not written by dyolo-train")
    return checkpoint


def parse_training_record(record: dict[str, Any], path: Path) -> Recipe:
    """Return the recipe in `record`, the metadata key `recipe` of the model file at `path`."""
    return parse_recipe({key: value for key, value in record.items() if key != "trained"}, origin=str(path))


def extract_state_dict(weights: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    """Return the state dict of the submodule whose keys in `weights` start with `prefix`."""
    return {key.removeprefix(prefix): value for key, value in weights.items() if key.startswith(prefix)}


def _read_model_file(path: Path) -> TrainedModel:
    try:
        model = read_model_proto(path)
        metadata = Metadata.from_model(model)
    except ModelError as error:
        raise ModelError(f"cannot read the weights in {path}: {error}") from error
    if not metadata or "trained" not in metadata.recipe:
        raise ModelError(f"{path} was not exported by dyolo-train")
    if metadata.format_version == 1:  # its graph has batch normalisation folded
        if not (weights_path := path.with_suffix(".safetensors")).is_file():
            raise ModelError(
                f"{path} has format version 1, whose weights are in {weights_path}, which is missing"
            )
        return _read_safetensors(weights_path)
    recipe, totals = parse_training_record(metadata.recipe, path), metadata.recipe["trained"]
    return TrainedModel(recipe, read_state_dict(model), 60 * totals["minutes"], totals["samples"])


def _read_safetensors(path: Path) -> TrainedModel:
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = json.loads(file.metadata()["training"])
        recipe = parse_recipe(header["recipe"], origin=str(path))
        return TrainedModel(recipe, safetensors.torch.load_file(path), header["seconds"], header["samples"])
    except (safetensors.SafetensorError, KeyError, TypeError) as error:
        raise ModelError(f"{path} is damaged, or was not exported by dyolo-train") from error


def _load_weights(network: nn.Module, weights: dict[str, Tensor]) -> None:
    if missing_keys := sorted(network.state_dict().keys() - weights.keys()):
        raise ModelError(f"the weights have no {missing_keys[0]!r}: the file was changed after its export")
    network.load_state_dict(weights)


def _remap_classes(
    old_value: Tensor, old_names: tuple[str, ...], initial_value: Tensor, names: tuple[str, ...]
) -> Tensor:
    """Return `initial_value`, with the rows of `old_value` for each class that is also in `old_names`."""
    rows = initial_value.clone().unflatten(0, (-1, len(names)))
    old_rows = old_value.unflatten(0, (-1, len(old_names)))
    for index, name in enumerate(names):
        if name in old_names:
            rows[:, index] = old_rows[:, old_names.index(name)]
    return rows.flatten(0, 1)
