"""The `dyolo-train recipes` and `samples` subcommands."""

from pathlib import Path
from typing import Annotated

import typer

from dyolo_ros.commands.console import print_table
from dyolo_ros.errors import InputError
from dyolo_training.commands import options


def list_recipes(
    recipe: Annotated[
        str | None, typer.Argument(help="A recipe to print with all its keys, as a template.")
    ] = None,
) -> None:
    """List the shipped recipes."""
    import yaml

    from dyolo_training.settings.loader import list_shipped_recipes, load_recipe

    if recipe:
        print(
            yaml.safe_dump(
                load_recipe(recipe).model_dump(mode="json"), sort_keys=False, default_flow_style=None
            ),
            end="",
        )
        return
    rows = [
        (name, path.read_text().splitlines()[0].lstrip("# ")) for name, path in list_shipped_recipes().items()
    ]
    print_table(("Recipe", "Description"), rows)


def preview_samples(
    recipe: options.RecipeArgument,
    data_directory: options.DataOption,
    out: Annotated[Path, typer.Option(dir_okay=False, help="The PNG or JPEG file to write.")] = Path(
        "samples.jpg"
    ),
    overrides: options.OverridesOption = None,
) -> None:
    """Write a contact sheet of a recipe's augmented samples, with their boxes."""
    from dyolo_ros.imaging.media_files import write_image
    from dyolo_training.data.preview import render_contact_sheet
    from dyolo_training.engine.task_factory import create_dataset
    from dyolo_training.settings.loader import load_recipe

    if out.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise InputError(f"--out {out} must end in .png or .jpg")
    write_image(
        out, render_contact_sheet(create_dataset(load_recipe(recipe, overrides or ()), data_directory))
    )
    print(out)
