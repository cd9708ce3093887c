"""Computes a table's cells from its layout and the available models."""

from pathlib import Path

from dyolo_ros.model_files.loader import list_shipped_models, load_model
from dyolo_training.settings.loader import load_recipe
from dyolo_training.tables.layout import DARK_CHANNEL, Row, Table
from dyolo_training.tables.measuring import (
    Metrics,
    measure_detection,
    measure_network_size,
    measure_restoration,
)

_DECIMALS = {"PSNR": 2, "FPS": 1, "parameters": 2, "GFLOPs": 1}


def build_row_cells(
    table: Table, row: Row, dataset: Path | None, split: str | None, runs_directory: Path
) -> list[str]:
    """Return the label of `row`, "measured (published)" for each column, and the models measured."""
    recipe_lists = [recipes for recipes in (row.dehazer, row.detector) if recipes]
    models = {recipes: _find_model(recipes, runs_directory) for recipes in recipe_lists}
    metrics: Metrics = (
        measure_network_size(load_recipe(row.detector[0])) if "parameters" in table.columns else {}
    )
    if dataset and all(models.values()):
        detector, dehazer = models.get(row.detector), models.get(row.dehazer)
        metrics |= (
            measure_detection(detector, dehazer, dataset, split, table.classes)
            if detector
            else measure_restoration(dehazer, dataset)
        )
    cells = [_format_metric(metrics.get(column), column) for column in table.columns]
    if row.paper:
        cells = [f"{measured} ({published:g})" for measured, published in zip(cells, row.paper, strict=True)]
    return [
        row.label,
        *cells,
        " + ".join(_describe_model(model, recipes) for recipes, model in models.items()),
    ]


def _find_model(recipes: tuple[str, ...], runs_directory: Path) -> Path | str | None:
    if recipes == (DARK_CHANNEL,):
        return DARK_CHANNEL
    shipped, names = list_shipped_models(), [load_recipe(recipe).name for recipe in recipes]
    candidate_paths = (
        path for name in names for path in (runs_directory / name / f"{name}.onnx", shipped.get(name))
    )
    return next((path for path in candidate_paths if path and path.is_file()), None)


def _describe_model(model: Path | str | None, recipes: tuple[str, ...]) -> str:
    if not isinstance(model, Path):
        return model or f"{recipes[0]} is not trained"
    training_record = load_model(model).metadata.recipe.get("trained")
    return f"{model.stem}, {training_record['minutes']:g} min" if training_record else model.stem


def _format_metric(value: float | None, column: str) -> str:
    return "-" if value is None else f"{value:.{_DECIMALS.get(column, 3)}f}"
