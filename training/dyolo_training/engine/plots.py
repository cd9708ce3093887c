"""Plots of a run's losses and validation metrics."""

import csv
from collections import defaultdict
from pathlib import Path

from matplotlib.figure import Figure

from dyolo_ros.files import write_atomically

CURVES_DIRECTORY = "curves"  # in a run directory; holds one CSV file per start of the run

_AXIS_COLUMNS = ("progress", "step", "epoch")


def plot_curves(run_directory: Path) -> None:
    """Write `curves.png`, unless the run was too short to log anything."""
    points: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for csv_path in (run_directory / CURVES_DIRECTORY).glob("*/metrics.csv"):
        for row in csv.DictReader(csv_path.read_text().splitlines()):
            for name, value in row.items():
                if value and row["progress"] and name not in _AXIS_COLUMNS:
                    points[name].append((100 * float(row["progress"]), float(value)))
    if not points:
        return
    figure = Figure(figsize=(8, 2 * len(points)), layout="constrained")
    for axes, name in zip(figure.subplots(len(points), sharex=True, squeeze=False).flat, points, strict=True):
        axes.plot(*zip(*sorted(points[name]), strict=True), marker=".", markersize=3, linewidth=0.7)
        axes.set_ylabel(name)
    figure.supxlabel("% of the run")
    with write_atomically(run_directory / "curves.png") as temporary_path:
        figure.savefig(temporary_path)
