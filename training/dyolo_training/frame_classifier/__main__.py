"""Train the frame classifier: `python -m dyolo_training.frame_classifier synthesise`, and then `fit`."""

import logging
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
import typer

from dyolo_ros.imaging.image import ImageSize
from dyolo_ros.imaging.letterbox import resize_keeping_aspect_ratio
from dyolo_ros.imaging.media_files import IMAGE_SUFFIXES, read_image
from dyolo_ros.perception.visibility.cell_features import compute_cell_features
from dyolo_ros.perception.visibility.contrast import create_grey_thumbnail
from dyolo_ros.perception.visibility.frame_classifier import WEIGHTS_PATH
from dyolo_training.frame_classifier.fit import fit_classifier
from dyolo_training.frame_classifier.samples import UNKNOWN, Labels, Sample, synthesise_samples

_INPUT_SIZE = ImageSize(height=384, width=640)

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.command("synthesise")
def write_samples(
    directories: Annotated[
        list[Path], typer.Argument(exists=True, help="Directories of upright photographs.")
    ],
    output_path: Annotated[Path, typer.Option("--out", help="The .npz file to write.")],
    foggy: Annotated[bool | None, typer.Option("--foggy/--clear", help="Omit for mixed weather.")] = None,
    repeat_count: Annotated[
        int, typer.Option("--repeat", help="Sets of variations for each photograph.")
    ] = 1,
    seed: int = 0,
) -> None:
    """Store the features and labels of each photograph and of its synthetic variations."""
    rng = np.random.default_rng(seed)
    # In rain and snow, a photograph may have real drops on the lens.
    labels = Labels(
        obstructed=UNKNOWN if foggy is None else 0, rotated=0, foggy=UNKNOWN if foggy is None else foggy
    )
    paths = sorted(
        path for root in directories for path in root.rglob("*") if path.suffix.lower() in IMAGE_SUFFIXES
    )
    all_features, all_labels = [], []
    for path in paths:
        photograph = resize_keeping_aspect_ratio(read_image(path), _INPUT_SIZE)
        samples = [Sample(photograph, None, labels)]
        for _ in range(repeat_count):
            samples += synthesise_samples(photograph, labels, rng)
        for image, mask, sample_labels in samples:
            features = compute_cell_features(image, create_grey_thumbnail(image), mask)
            all_features.append(features.astype(np.float16))
            all_labels.append(sample_labels)
    np.savez(output_path, features=all_features, labels=np.array(all_labels, np.float32))


@app.command("fit")
def write_weights(
    sample_paths: Annotated[list[Path], typer.Argument(exists=True, help="Files from `synthesise`.")],
    output_path: Annotated[Path, typer.Option("--out", help="The .npz file to write.")] = WEIGHTS_PATH,
    epoch_count: Annotated[int, typer.Option("--epochs")] = 16,
) -> None:
    """Train the network, and write its weights."""
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    features, labels = (
        torch.from_numpy(np.concatenate([np.load(path)[key] for path in sample_paths]))
        for key in ("features", "labels")
    )
    np.savez(
        output_path, allow_pickle=False, **fit_classifier(features, labels, epoch_count).export_weights()
    )


if __name__ == "__main__":
    app()
