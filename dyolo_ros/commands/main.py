"""The `dyolo` command and its subcommands."""

import typer

from dyolo_ros.commands import bench, build_engine, dehaze, detect, doctor, label, models, node, replay
from dyolo_ros.commands.entry_point import run_application
from dyolo_ros.commands.eval import evaluate_models

app = typer.Typer(
    help="Detect road users in fog.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("detect")(detect.detect_objects)
app.command("dehaze")(dehaze.dehaze_files)
app.command("node", context_settings=node.CONTEXT_SETTINGS)(node.start_node)
app.command("replay")(replay.replay_bag)
app.command("eval")(evaluate_models)
app.command("label")(label.label_recordings)
app.command("bench")(bench.run_benchmark)
app.command("models")(models.list_models)
app.command("doctor")(doctor.check_installation)
app.command("build-engine")(build_engine.build_engines)


def main() -> None:
    run_application(app)
