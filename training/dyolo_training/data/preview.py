"""A contact sheet of augmented training samples."""

import numpy as np
import torch
from torchvision.utils import draw_bounding_boxes, make_grid

from dyolo_ros.imaging.image import Image
from dyolo_ros.perception.output.drawing import get_class_colour
from dyolo_training.data.dehazer_dataset import DehazerDataset
from dyolo_training.data.detector_dataset import DetectorDataset

_COLUMN_COUNT = 4


def render_contact_sheet(dataset: DetectorDataset | DehazerDataset) -> Image:
    """Render one batch of `dataset`: with boxes for a detector, or as image pairs for a dehazer."""
    rng = np.random.default_rng(dataset.recipe.seed)
    if isinstance(dataset, DehazerDataset):
        pairs = dataset.sample_batch(rng)
        tiles = list(torch.cat([pairs.hazy, pairs.clear], 3))
    else:
        batch, names = dataset.sample_batch(rng), dataset.recipe.classes
        masks = (batch.labels.image_indices == index for index in range(len(batch.hazy)))
        objects = ((batch.labels.xyxy[mask], batch.labels.class_ids[mask]) for mask in masks)
        tiles = [
            draw_bounding_boxes(
                image,
                xyxy,
                [names[class_id] for class_id in class_ids],
                [get_class_colour(class_id) for class_id in class_ids.tolist()],
            )
            if len(class_ids)
            else image
            for image, (xyxy, class_ids) in zip(batch.hazy, objects, strict=True)
        ]
    return make_grid(tiles, _COLUMN_COUNT, padding=4).permute(1, 2, 0).contiguous().numpy()
