import json

import numpy as np
import pytest
from support.training import WHOLE_IMAGE_OVERRIDES, make_colourful_image
from support.training_datasets import create_tiny_dataset

from dyolo_ros.errors import InputError
from dyolo_ros.imaging.media_files import write_image
from dyolo_training.adaptation.splits import TRAINING_FILE, VALIDATION_FILE, split_images, write_splits

CLASSES = ("person", "bicycle", "car")
CATEGORY_IDS = {"Car": 1, "person": 2, "kite": 3}


def write_labels(directory, boxes, image_count=40):
    """Write labels.json. Each image has one box for each class name and score in `boxes`."""
    images, annotations = [], []
    for index in range(image_count):
        write_image(directory / "images" / f"{index}.png", make_colourful_image())
        images.append({"id": index, "file_name": f"{index}.png", "width": 96, "height": 64})
        annotations += [
            {"image_id": index, "category_id": CATEGORY_IDS[name], "bbox": [30, 20, 30, 20]}
            | {"score": score, "iscrowd": int(score < 0.25)}
            for name, score in boxes
        ]
    categories = [{"id": category_id, "name": name} for name, category_id in CATEGORY_IDS.items()]
    content = {"images": images, "annotations": annotations, "categories": categories}
    (directory / "labels.json").write_text(json.dumps(content))
    return directory / "labels.json"


@pytest.mark.parametrize("image_count", [20, 21, 100, 751])
@pytest.mark.parametrize("camera_count", [0, 2])
def test_held_out_images_are_contiguous_and_not_adjacent_to_training_images(image_count, camera_count):
    images = [
        {
            "file_name": f"camera{index % camera_count}_{index}.jpg",
            "source": "bag",
            "stamp": index,
            "id": index,
        }
        if camera_count
        else {"file_name": f"frame{index}.png", "id": index}
        for index in np.random.default_rng(0).permutation(image_count)
    ]
    training_ids, validation_ids = (np.sort([item["id"] for item in split]) for split in split_images(images))
    assert np.count_nonzero(np.diff(validation_ids) > 1) == 2
    assert np.abs(training_ids[:, None] - validation_ids).min() > 1
    assert len(training_ids) >= 0.6 * image_count
    assert len(validation_ids) >= 0.12 * image_count


@pytest.mark.parametrize(("soft_labels", "expected_scores"), [(True, {1, 0.2}), (False, {1})])
def test_scores_become_targets_and_a_class_without_confident_labels_has_no_loss(
    tmp_path, soft_labels, expected_scores
):
    label_path = write_labels(tmp_path, [("Car", 0.9), ("Car", 0.14), ("person", 0.3), ("kite", 0.9)])
    assert write_splits(label_path, CLASSES) == (64, 96)
    sources = f"sources=[{{path: {TRAINING_FILE}, soft_labels: {soft_labels}}}]"
    overrides = (
        *WHOLE_IMAGE_OVERRIDES,
        sources,
        f"classes={list(CLASSES)}",
        "weather.fog=0",
        "samples.zoom=[0.5, 0.5]",
    )
    labels = (
        create_tiny_dataset("default", tmp_path, *overrides).sample_batch(np.random.default_rng(0)).labels
    )
    assert set(labels.class_ids.tolist()) == {CLASSES.index("car")}
    assert {round(score, 3) for score in labels.scores.amax(1).tolist()} == expected_scores
    assert labels.loss_mask.any((0, 2, 3)).tolist() == [False, False, True]
    validation_content = json.loads((tmp_path / VALIDATION_FILE).read_text())
    assert [category["name"] for category in validation_content["categories"]] == ["Car", "person"]
    assert any(annotation["iscrowd"] for annotation in validation_content["annotations"])


@pytest.mark.parametrize(
    ("image_count", "score", "message"), [(19, 0.9, "20 distinct frames, got 19"), (40, 0.4, "20 labels")]
)
def test_too_little_data_is_rejected(tmp_path, image_count, score, message):
    with pytest.raises(InputError, match=message):
        write_splits(write_labels(tmp_path, [("Car", score)], image_count), CLASSES)
