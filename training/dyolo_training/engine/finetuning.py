"""The recipe that fine-tunes an exported detector on one dataset."""

from collections.abc import Sequence

from dyolo_ros.errors import ModelError
from dyolo_training.checkpoint import TrainedModel
from dyolo_training.settings.loader import Recipe, load_recipe, parse_recipe

_INHERITED_KEYS = {"network", "loss", "input_size", "min_score", "dehazer", "dehaze_up_to"}


def build_finetuning_recipe(
    base_model: str, classes: Sequence[str], overrides: Sequence[str], recipe_name: str = "finetuned"
) -> Recipe:
    """Return the shipped recipe `recipe_name` with the network of `base_model`.

    Empty `classes` selects all classes of the dataset. Frozen layers that the network lacks are omitted.
    """
    trained_model = TrainedModel.load(base_model)
    base_recipe = trained_model.recipe
    if base_recipe.kind != "detector":
        raise ModelError(f"{base_model} is a dehazer: train its recipe with --set start_from={base_model}")
    values = load_recipe(recipe_name).model_dump() | base_recipe.model_dump(include=_INHERITED_KEYS)
    values |= {"start_from": base_model, "classes": classes}
    values["sources"][0]["other_classes"] = "skip" if classes else "refuse"
    values["optimiser"]["frozen"] = [
        layer
        for layer in values["optimiser"]["frozen"]
        if any(key.startswith(f"{layer}.") for key in trained_model.weights)
    ]
    return parse_recipe(values, overrides, origin="--set")
