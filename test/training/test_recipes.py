import shutil

import pytest
import torch
from support.training import TINY_DETECTOR_OVERRIDES, TINY_OVERRIDES

from dyolo_training.checkpoint import TrainedModel
from dyolo_training.engine.fit import fit
from dyolo_training.networks.factory import build_network
from dyolo_training.settings.loader import list_shipped_recipes, load_recipe


def load_tiny_recipe(name, train_overfitted_model):
    """Load the recipe `name`, reduced to three steps, of which the first has the teacher."""
    recipe = load_recipe(name)
    if recipe.kind == "dehazer":
        return load_recipe(name, (*TINY_OVERRIDES, "input_size=[48, 64]", "epochs=3"))
    overrides = [*TINY_DETECTOR_OVERRIDES, "samples.batch=2", f"epochs={1.5 / len(recipe.sources)}"]
    if recipe.network.family == "hybrid":
        overrides.append("network.depth=1")
    if recipe.validation.sources:
        overrides.append("validation.sources=[]")
    if recipe.samples.crop:
        overrides += ["samples.crop=64", "samples.whole_frames_from=0.5"]
    if recipe.teacher and recipe.teacher.model:
        overrides.append(f"teacher.model={train_overfitted_model('default')}")
    elif recipe.teacher and recipe.teacher.weights:
        overrides.append(f"teacher.weights={train_overfitted_model('default')}")
    elif recipe.teacher and name != "paper/dyolo":  # DarkNet53 is slow to build, so only once
        overrides.append("teacher.backbone=mobilenetv4_conv_small")
    return load_recipe(name, overrides)


def test_shipped_recipes_are_distinct():
    contents = {load_recipe(name).model_dump_json(exclude={"name"}) for name in list_shipped_recipes()}
    assert len(contents) == len(list_shipped_recipes())


@pytest.mark.parametrize("name", list_shipped_recipes())
def test_every_recipe_updates_its_trainable_weights(
    name, voc_directory, reside_directory, train_overfitted_model, tmp_path
):
    recipe = load_tiny_recipe(name, train_overfitted_model)
    for source in recipe.sources:
        source_directory = reside_directory if getattr(source, "paired", False) else voc_directory
        shutil.copytree(source_directory, tmp_path / "data" / source.path, dirs_exist_ok=True)

    trained_model = fit(recipe, tmp_path / "data", tmp_path / "run", precision="32-true")
    shutil.rmtree(tmp_path / "run")

    torch.manual_seed(recipe.seed)
    network = (
        TrainedModel.load(recipe.start_from).build_network()
        if recipe.start_from
        else build_network(trained_model.recipe)
    )
    initial_weights = dict(network.named_parameters())
    weight_changes = {
        key: float((trained_model.weights[key] - weight.detach()).abs().max())
        for key, weight in initial_weights.items()
    }
    assert trained_model.sample_count >= 3 * recipe.samples.batch
    # Small changes show that these were the initial weights, and that none is NaN.
    assert all(change < 0.5 for change in weight_changes.values())
    assert sum(change > 1e-7 for change in weight_changes.values()) > len(weight_changes) / 2
    assert all(weight_changes[key] == 0 for key in weight_changes if key.startswith(recipe.optimiser.frozen))
