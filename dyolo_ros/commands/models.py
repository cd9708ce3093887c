"""The `dyolo models` subcommand."""

import json
from typing import Annotated

import typer

from dyolo_ros.commands.console import print_table


def list_models(as_json: Annotated[bool, typer.Option("--json", help="Print a JSON list.")] = False) -> None:
    """List the shipped models."""
    from dataclasses import asdict

    from dyolo_ros.model_files.loader import list_shipped_models, load_model

    models = [load_model(name) for name in list_shipped_models()]
    if as_json:
        entries = [
            {"name": model.name, "path": str(model.path), **asdict(model.metadata)} for model in models
        ]
        print(json.dumps(entries, indent=2))
        return
    rows = [
        [
            model.name,
            model.metadata.kind,
            str(model.metadata.input_size),
            f"{model.metadata.parameters:,}",
            str(model.metadata.gflops),
            ", ".join(model.metadata.class_names),
        ]
        for model in models
    ]
    print_table(["Name", "Kind", "Input", "Parameters", "GFLOPs", "Classes"], rows)
