"""The accuracy of a rotated camera on real fog."""

import json

import cv2
import pytest
from support import bags

from dyolo_ros.evaluation.datasets.layouts import read_dataset
from dyolo_ros.imaging.image import ImageSize
from dyolo_ros.imaging.rotation import rotate_boxes, rotate_image


def write_rotated_bag(path, dataset, roll):
    """Write the images and labels of `dataset` as a camera with `roll` would have recorded them."""
    records = [bags.make_static_transform_record(0, 1.5, roll)]
    for index, labels in enumerate(dataset.images):
        image = cv2.imread(str(labels.path))
        bmp = cv2.imencode(".bmp", rotate_image(image, -roll))[1].tobytes()  # lossless, and fast
        xyxy = rotate_boxes(labels.xyxy, ImageSize.from_image(image), -roll)
        records.append(bags.make_compressed_image_record(index, bmp))
        records.append(bags.make_ground_truth_record(index, zip(labels.names, xyxy, strict=True)))
    return bags.write_sqlite(path, records)


def test_rotated_camera_with_its_tf_scores_as_an_upright_one(dyolo, shared, tmp_path, capfd):
    dataset, scores = read_dataset(shared / "dawn-fog", "all"), {}
    for roll in (0, 90, 180):
        bag_path = write_rotated_bag(tmp_path / f"{roll}.db3", dataset, roll)
        assert dyolo("eval", bag_path, "--no-tracking", "--json", tmp_path / "out.json").code == 0
        scores[roll] = json.loads((tmp_path / "out.json").read_text())["results"][0]["accuracy"][
            "pooled_ap50"
        ]
        bag_path.unlink()
    with capfd.disabled():
        print(f"pooled AP50 by roll: {scores}")
    assert scores[0] > 0.5
    assert list(scores.values()) == pytest.approx([scores[0]] * 3, abs=0.01)
