"""The `dyolo-train` command."""

import logging

import typer

from dyolo_ros.commands.entry_point import configure_logger, run_application
from dyolo_training.commands import adapt, preview, quantise, table, train

app = typer.Typer(
    help="Train and export the models of dyolo_ros, and reproduce the papers' tables.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("train")(train.train_model)
app.command("finetune")(train.finetune_model)
app.command("adapt")(adapt.adapt_model)
app.command("export")(train.export_trained_model)
app.command("quantise")(quantise.quantise_model)
app.command("recipes")(preview.list_recipes)
app.command("samples")(preview.preview_samples)
app.command("table")(table.print_paper_table)


def main() -> None:
    configure_logger("dyolo_training")
    logging.getLogger("timm").setLevel(logging.ERROR)  # timm warns about unused classifier weights
    run_application(app)
