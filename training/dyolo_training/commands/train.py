"""The `dyolo-train train`, `finetune` and `export` subcommands."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dyolo_ros.errors import InputError
from dyolo_training.commands import options

if TYPE_CHECKING:
    from dyolo_training.settings.loader import Recipe

_EXPORT_TIME_KEYS = {"name", "input_size", "min_score", "dehazer", "dehaze_up_to", "network.scales"}


def train_model(
    recipe: options.RecipeArgument,
    data_directory: options.DataOption,
    run_directory: options.RunOption = None,
    minutes: options.MinutesOption = None,
    epochs: options.EpochsOption = None,
    overrides: options.OverridesOption = None,
    precision: options.PrecisionOption = "auto",
    checkpoint_interval_seconds: options.SaveEveryOption = 120,
    compile_networks: options.CompileOption = False,
) -> None:
    """Train a recipe, and export and validate the model. Repeat the command to resume."""
    from dyolo_training.settings.loader import load_recipe

    resolved_recipe = load_recipe(recipe, options.collect_overrides(overrides, minutes, epochs))
    train_and_export(
        resolved_recipe,
        data_directory,
        run_directory,
        precision=precision,
        checkpoint_interval_seconds=checkpoint_interval_seconds,
        compile_networks=compile_networks,
    )


def finetune_model(
    dataset: Annotated[Path, typer.Argument(help="Labelled images, in any layout that `dyolo eval` reads.")],
    base_model: options.BaseModelOption = "default",
    classes: Annotated[
        str, typer.Option(help="The classes to train, comma-separated.", show_default="all that are labelled")
    ] = "",
    run_directory: options.RunOption = None,
    minutes: options.MinutesOption = None,
    epochs: options.EpochsOption = None,
    overrides: options.OverridesOption = None,
    precision: options.PrecisionOption = "auto",
    checkpoint_interval_seconds: options.SaveEveryOption = 120,
    compile_networks: options.CompileOption = False,
) -> None:
    """Fine-tune a detector on your own images and classes, and export it."""
    from dyolo_training.engine.finetuning import build_finetuning_recipe

    class_names = [name for name in classes.split(",") if name.strip()]
    resolved_recipe = build_finetuning_recipe(
        base_model, class_names, options.collect_overrides(overrides, minutes, epochs)
    )
    train_and_export(
        resolved_recipe,
        dataset,
        run_directory,
        precision=precision,
        checkpoint_interval_seconds=checkpoint_interval_seconds,
        compile_networks=compile_networks,
    )


def export_trained_model(
    source: Annotated[
        str, typer.Argument(help="A run's directory or checkpoint, an exported file or a shipped model.")
    ],
    out: Annotated[Path, typer.Option(dir_okay=False, help="The ONNX file to write.")],
    weights: Annotated[
        Path | None,
        typer.Option(dir_okay=False, help="Also write the weights to this .safetensors file."),
    ] = None,
    base_model: Annotated[
        str | None, typer.Option("--average-with", help="Average the weights with the run's starting model.")
    ] = None,
    overrides: options.OverridesOption = None,
) -> None:
    """Export a finished or unfinished run, and validate the export against torch."""
    from dyolo_training.checkpoint import TrainedModel
    from dyolo_training.export import export_model
    from dyolo_training.settings.loader import parse_recipe

    if out.suffix != ".onnx" or (weights and weights.suffix != ".safetensors"):
        raise InputError("--out must end in .onnx, and --weights in .safetensors")
    if any(override.partition("=")[0] not in _EXPORT_TIME_KEYS for override in overrides or ()):
        raise InputError(f"after training, --set can change only {', '.join(sorted(_EXPORT_TIME_KEYS))}")
    trained_model = TrainedModel.load(source)
    if base_model:
        trained_model = trained_model.interpolate_weights(TrainedModel.load(base_model), 0.5)
    recipe = parse_recipe(trained_model.recipe.model_dump(), overrides or (), origin="--set")
    export_model(replace(trained_model, recipe=recipe), out, weights)


def train_and_export(
    recipe: "Recipe",
    data_directory: Path,
    run_directory: Path | None,
    *,
    precision: str = "auto",
    checkpoint_interval_seconds: float = 120,
    compile_networks: bool = False,
) -> None:
    """Train `recipe` on `data_directory`, and export the model into `run_directory`."""
    from dyolo_training.engine.fit import fit
    from dyolo_training.export import export_model

    run_directory = run_directory or Path("runs", recipe.name)
    if trained_model := fit(
        recipe,
        data_directory,
        run_directory,
        precision=precision,
        checkpoint_interval_seconds=checkpoint_interval_seconds,
        compile_networks=compile_networks,
    ):
        export_model(trained_model, run_directory / f"{recipe.name}.onnx")
