"""The commands, options, recipe names and table names that the docs of release cde047e show."""

import pytest
import typer

from dyolo_training.commands.main import app
from dyolo_training.settings.loader import list_shipped_recipes, load_recipe
from dyolo_training.tables.layout import read_tables

COMMAND_LINES = [
    "finetune labels/ --minutes 30 --epochs 5 --classes car,cone --from dyolo --set weather.fog=0.2",
    "train own-data --data labels/ --set pretrained=false --set teacher=null",
    "train paper/dyolo --data data/ --run runs/longer --save-every 60 --precision 32-true --minutes 13",
    "export runs/dyolo --out dyolo.onnx --weights dyolo.safetensors --set min_score=0.2",
    "quantise finetuned.onnx --data labels/",
    "samples default --data data/",
    "recipes",
    "recipes default",
    "table",
    "table dyolo-8 . . --data data/ --minutes 60 --runs runs/short --split test",
]
RECIPE_NAMES = {
    *("default", "default-further", "default-plain", "aod-net", "aod-net-plain", "lite-yolov5s", "dyolo"),
    *("yolov8n", "own-data", "finetuned", "paper/dyolo", "paper/improved-aod-net", "paper/lite-yolov5s"),
    *(f"paper/yolov5s{suffix}" for suffix in ("", "-shufflenet", "-gsconv", "-bifpn")),
}
TABLE_NAMES = {"aod-2", "aod-5", "aod-6", "dehazing", "modules", *(f"dyolo-{n}" for n in range(3, 11))}
RECIPE_TEXT = """
extends: default
classes: [person, car, cone]
epochs: 50
minutes: null
sources:
  - {path: depot, share: 3, hazy: true}
  - {path: bdd100k, split: train, other_classes: skip}
validation: {held_out: 0.1}
"""


@pytest.mark.parametrize("command_line", COMMAND_LINES)
def test_documented_command_line_is_parsed(command_line):
    name, *arguments = command_line.split()

    context = typer.main.get_command(app).commands[name].make_context(name, arguments)

    assert context.args == []


def test_documented_recipes_and_tables_exist():
    assert list_shipped_recipes().keys() >= RECIPE_NAMES
    assert read_tables().keys() >= TABLE_NAMES


def test_documented_recipe_file_and_overrides_load(tmp_path):
    (tmp_path / "depot.yaml").write_text(RECIPE_TEXT)
    overrides = ["samples={crop: null, workers: 2, cache_gb: 1}", "weather={depth: centred, rain: 0.5}"]

    recipe = load_recipe(str(tmp_path / "depot.yaml"), overrides)

    assert (recipe.classes, recipe.epochs, recipe.samples.crop) == (("person", "car", "cone"), 50, None)
