import numpy as np
import pytest
from support.training import (
    SHAPES_BY_CLASS,
)
from support.training_datasets import create_tiny_dataset


@pytest.mark.parametrize(
    "overrides",
    [("samples.crop=128",), ("samples.crop=null", "input_size=[160, 192]"), ("samples.whole_frames_from=0",)],
)
def test_boxes_stay_aligned_through_crops_mosaics_and_flips(voc_directory, overrides):
    dataset, rng, box_count = (
        create_tiny_dataset("own-data", voc_directory, "samples.batch=2", *overrides),
        np.random.default_rng(0),
        0,
    )
    for _ in range(15):
        batch = dataset.sample_batch(rng)
        for index, image in enumerate(batch.clear):
            in_image = batch.labels.image_indices == index
            xyxy, class_ids = batch.labels.xyxy[in_image], batch.labels.class_ids[in_image]
            for (x0, y0, x1, y1), class_id in zip(xyxy.round().int().tolist(), class_ids, strict=True):
                box_pixels = image[:, y0 + 2 : y1 - 2, x0 + 2 : x1 - 2].flatten(1).T.numpy()
                assert (
                    np.abs(box_pixels - np.array(SHAPES_BY_CLASS[dataset.recipe.classes[class_id]][0])).max(
                        initial=0
                    )
                    < 40
                )
                box_count += bool(len(box_pixels))
    assert box_count > 15
