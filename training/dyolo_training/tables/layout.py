"""The rows and columns of each table, from this package's YAML files."""

from pathlib import Path

import yaml

from dyolo_training.settings.common import Section

DARK_CHANNEL = "dark-channel"  # a dehazer that has no recipe


class Row(Section):
    """One row. In `detector` and `dehazer`, the first recipe with a trained model is measured."""

    label: str
    detector: tuple[str, ...] = ()
    dehazer: tuple[str, ...] = ()
    paper: tuple[float, ...] = ()  # the published value for each column


class Table(Section):
    title: str
    columns: tuple[str, ...]  # PSNR, SSIM, a class's AP50, mAP, pooled, FPS, parameters (millions) or GFLOPs
    classes: tuple[str, ...] = ("person", "bicycle", "car", "motorbike", "bus")  # that the averages cover
    rows: tuple[Row, ...]


def read_tables() -> dict[str, Table]:
    files = sorted(Path(__file__).parent.glob("*.yaml"))
    return {
        name: Table.model_validate(values)
        for file in files
        for name, values in yaml.safe_load(file.read_bytes()).items()
    }
