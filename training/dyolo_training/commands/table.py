"""The `dyolo-train table` subcommand."""

from pathlib import Path
from typing import Annotated

import typer

from dyolo_ros.commands.console import print_table
from dyolo_ros.errors import InputError
from dyolo_training.commands import options
from dyolo_training.commands.train import train_and_export


def print_paper_table(
    name: Annotated[str | None, typer.Argument(help="The table's name. Omit it to list the tables.")] = None,
    datasets: Annotated[
        list[Path] | None, typer.Argument(exists=True, help="Test sets, one table each.")
    ] = None,
    split: Annotated[
        str | None, typer.Option(help="The split of the test sets.", show_default="val, or test")
    ] = None,
    runs: Annotated[
        Path, typer.Option(file_okay=False, help="The directory that contains the run directories.")
    ] = Path("runs"),
    data: Annotated[Path | None, typer.Option(help="First train each row's recipe on this data.")] = None,
    minutes: options.MinutesOption = None,
    epochs: options.EpochsOption = None,
    overrides: options.OverridesOption = None,
) -> None:
    """Print one of the papers' tables, with the measured and the published values."""
    from dyolo_training.settings.loader import load_recipe
    from dyolo_training.tables.layout import DARK_CHANNEL, read_tables

    tables = read_tables()
    if name is None:
        print_table(("Table", "Description"), [(key, layout.title) for key, layout in tables.items()])
        return
    if name not in tables:
        raise InputError(f"unknown table {name!r}: expected one of {', '.join(tables)}")
    layout, overrides = tables[name], options.collect_overrides(overrides, minutes, epochs)
    if overrides and not data:
        raise InputError("--minutes, --epochs and --set apply to training, which needs --data")
    if data:
        recipe_lists = (row.detector or row.dehazer for row in layout.rows)
        for recipe in dict.fromkeys(names[0] for names in recipe_lists if names and names[0] != DARK_CHANNEL):
            settings = load_recipe(recipe, overrides)
            train_and_export(settings, data, runs / settings.name)

    from dyolo_training.tables.filling import build_row_cells

    for dataset in datasets or (None,):
        rows = [build_row_cells(layout, row, dataset, split, runs) for row in layout.rows]
        print(f"{layout.title}\nOurs{f' on {dataset}' if dataset else ''}, and the paper's in brackets")
        print_table(("", *layout.columns, "Measured"), rows)
