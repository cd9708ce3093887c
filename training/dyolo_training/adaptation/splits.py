"""The training and validation splits of a dataset that `dyolo label` wrote."""

import json
import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from dyolo_ros.errors import InputError
from dyolo_ros.files import write_atomically
from dyolo_ros.imaging.image import ImageSize
from dyolo_ros.model_files.class_names import normalise_class_name

TRAINING_FILE, VALIDATION_FILE = Path("splits/train.json"), Path("splits/val.json")  # beside labels.json
MIN_IMAGE_COUNT = 20

_BLOCK_COUNT = 3
_HELD_OUT_FRACTION = 0.12
_GAP_FRACTION = 0.005  # of the images, dropped on each side of a held-out block
# A class is trained only with this many labels of at least this score. Fewer may all be false positives.
_MIN_LABEL_COUNT, _MIN_LABEL_SCORE = 20, 0.5

_Entry = dict[str, Any]  # an image or an annotation of a COCO file


def write_splits(label_path: Path, classes: Sequence[str]) -> ImageSize:
    """Write `TRAINING_FILE` and `VALIDATION_FILE` for `classes`, and return the most common image size.

    The training file omits each class that has too few labels, so that the class gets no loss. Its ignore
    regions become labels, whose low scores are soft targets.

    Raises:
        InputError: `label_path` has too few images, or too few labels of every class.
    """
    content = json.loads(label_path.read_bytes())
    if len(content["images"]) < MIN_IMAGE_COUNT:
        raise InputError(
            f"expected at least {MIN_IMAGE_COUNT} distinct frames, got {len(content['images'])}: "
            "add recordings"
        )
    training_images, validation_images = split_images(content["images"])
    ids_by_name = {normalise_class_name(item["name"]): item["id"] for item in content["categories"]}
    class_ids = {ids_by_name[name] for name in classes if name in ids_by_name}
    label_counts = Counter(
        annotation["category_id"]
        for annotation in _filter_content(content, training_images, class_ids)["annotations"]
        if annotation["score"] >= _MIN_LABEL_SCORE
    )
    trained_ids = {class_id for class_id in class_ids if label_counts[class_id] >= _MIN_LABEL_COUNT}
    if not trained_ids:
        raise InputError(
            f"{label_path}: expected at least {_MIN_LABEL_COUNT} labels with a score of {_MIN_LABEL_SCORE} "
            f"or more for one of {', '.join(classes)}: add recordings with these objects"
        )
    training_content = _filter_content(content, training_images, trained_ids)
    training_content["annotations"] = [item | {"iscrowd": 0} for item in training_content["annotations"]]
    validation_content = _filter_content(content, validation_images, class_ids)
    for path, split_content in ((TRAINING_FILE, training_content), (VALIDATION_FILE, validation_content)):
        with write_atomically(label_path.parent / path) as temporary_path:
            temporary_path.write_text(json.dumps(split_content))
    sizes = Counter(ImageSize(image["height"], image["width"]) for image in training_images)
    return sizes.most_common(1)[0][0]


def split_images(images: Sequence[_Entry]) -> tuple[list[_Entry], list[_Entry]]:
    """Return the training images, and the validation images, which are blocks in recording order.

    The images next to a block are in neither list. All cameras of a bag share the blocks' time ranges.
    """
    ordered_images = sorted(images, key=_get_recording_order)
    block_length = math.ceil(_HELD_OUT_FRACTION * len(images) / _BLOCK_COUNT)
    gap_length = math.ceil(_GAP_FRACTION * len(images))
    training_images, validation_images, start_index = [], [], 0
    for block_number in range(1, _BLOCK_COUNT + 1):
        end_index = block_number * len(images) // _BLOCK_COUNT
        training_images += ordered_images[start_index : end_index - block_length - gap_length]
        validation_images += ordered_images[end_index - block_length : end_index]
        start_index = end_index + gap_length
    return training_images, validation_images


def _get_recording_order(image: _Entry) -> tuple[str, int, str]:
    """Return a sort key: a frame's source and stamp, or an image file's path with zero-padded numbers."""
    padded_name = re.sub(r"\d+", lambda match: match[0].zfill(20), image["file_name"])
    return image.get("source", ""), image.get("stamp", 0), padded_name


def _filter_content(content: _Entry, images: list[_Entry], class_ids: Collection[int]) -> _Entry:
    image_ids = {image["id"] for image in images}
    return content | {
        "images": images,
        "categories": [category for category in content["categories"] if category["id"] in class_ids],
        "annotations": [
            annotation
            for annotation in content["annotations"]
            if annotation["image_id"] in image_ids and annotation["category_id"] in class_ids
        ],
    }
