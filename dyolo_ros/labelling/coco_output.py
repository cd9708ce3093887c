"""The COCO file of a labelling run, in the form that CVAT and Label Studio import."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dyolo_ros.errors import InputError
from dyolo_ros.files import write_atomically
from dyolo_ros.labelling.journal import Journal
from dyolo_ros.perception.detections import Detections
from dyolo_ros.perception.output.coco_results import build_coco_results

LABEL_FILE_NAME, IMAGE_DIRECTORY_NAME = "labels.json", "images"
LABEL_SECTION = "labelling"  # the journal's image entries, each with its annotations


def build_annotations(detections: Detections, min_score: float) -> list[dict[str, Any]]:
    """Return the COCO annotations without their ids. A box below `min_score` is an ignore region."""
    return [
        {
            "category_id": result["category_id"] + 1,  # CVAT reads 0 as no category
            "bbox": result["bbox"],
            "area": result["bbox"][2] * result["bbox"][3],
            "iscrowd": int(result["score"] < min_score),
            "segmentation": [],  # CVAT requires the key
            "score": result["score"],
        }
        for result in build_coco_results(detections, "")
    ]


def validate_labels_unedited(path: Path, journal: Journal) -> None:
    """Raise `InputError` if `path` exists with a content that `write_label_file` did not write."""
    if path.exists() and not journal.get_value("checksums", hashlib.sha256(path.read_bytes()).hexdigest()):
        raise InputError(f"{path} has been edited, and is never overwritten: specify another --out")


def write_label_file(
    path: Path, journal: Journal, model_name: str, class_names: Sequence[str]
) -> dict[str, Any]:
    """Write the labelled images of `journal` to `path` unless there is none, and return the content."""
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for image_id, image in enumerate(journal.read_values(LABEL_SECTION), 1):
        for annotation in image.pop("annotations"):
            annotations.append({"id": len(annotations) + 1, "image_id": image_id, **annotation})
        images.append({"id": image_id, **image})
    description = (
        f"Model-labelled by dyolo label with the model {model_name}. No person has checked the boxes."
    )
    content = {
        "info": {"description": description, "model": model_name},
        "licenses": [],
        "categories": [{"id": index, "name": name} for index, name in enumerate(class_names, 1)],
        "images": images,
        "annotations": annotations,
    }
    if images:
        data = json.dumps(content).encode()
        validate_labels_unedited(path, journal)
        journal.set_value("checksums", hashlib.sha256(data).hexdigest(), True)
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(data)
    return content
