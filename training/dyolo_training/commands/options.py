"""Options that several subcommands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

RecipeArgument = Annotated[str, typer.Argument(help="A name from `dyolo-train recipes`, or a YAML file.")]
DataOption = Annotated[
    Path, typer.Option("--data", help="The directory that the recipe's sources are relative to.")
]
BaseModelOption = Annotated[str, typer.Option("--from", help="A shipped detector, or one that was exported.")]
RunOption = Annotated[
    Path | None,
    typer.Option(
        "--run",
        file_okay=False,
        help="The directory for the checkpoint, curves and model.",
        show_default="runs/NAME",
    ),
]
MinutesOption = Annotated[
    float | None, typer.Option("--minutes", help="The training time. Overrides the recipe's limits.")
]
EpochsOption = Annotated[
    float | None, typer.Option("--epochs", help="The epoch count. Overrides the recipe's limits.")
]
OverridesOption = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="Override a recipe key, as in samples.batch=8. May be repeated."
    ),
]
PrecisionOption = Annotated[
    Literal["auto", "32-true", "bf16-mixed", "16-mixed"],
    typer.Option("--precision", help="`auto` selects mixed precision on a GPU, and on a CPU with bf16."),
]
CompileOption = Annotated[
    bool,
    typer.Option(
        "--compile", help="Use torch.compile, which adds minutes of start-up and is faster on a GPU."
    ),
]
SaveEveryOption = Annotated[
    float, typer.Option("--save-every", min=0.001, help="Seconds between checkpoints.")
]


def collect_overrides(overrides: list[str] | None, minutes: float | None, epochs: float | None) -> list[str]:
    """Return the `--set` values, followed by `minutes` and `epochs` as KEY=VALUE strings."""
    if minutes is None and epochs is None:
        return overrides or []
    limits = {"minutes": minutes, "epochs": epochs}
    return [
        *(overrides or []),
        *(f"{key}={'null' if value is None else value}" for key, value in limits.items()),
    ]
