import json
import shutil

import pytest
from support import bags, labelled

from dyolo_ros.evaluation.datasets.layouts import read_dataset


def test_bag_and_dataset_of_same_fog_images_have_equal_metrics(shared, dyolo, tmp_path):
    records, boxes_by_path = [], {}
    for index, image in enumerate(read_dataset(shared / "rtts-27").images[:8]):
        boxes = list(zip(image.names, image.xyxy.tolist(), strict=True))
        boxes_by_path[image.path] = boxes
        records.append(bags.make_compressed_image_record(index, image.path.read_bytes()))
        records.append(bags.make_ground_truth_record(index, boxes))
    boxes_by_stem = {path.stem: boxes for path, boxes in boxes_by_path.items()}
    dataset_root = labelled.write_voc_dataset(tmp_path / "dataset", boxes_by_stem)
    for path in boxes_by_path:
        shutil.copyfile(path, dataset_root / "JPEGImages" / f"{path.stem}.jpg")

    accuracies, json_path = [], tmp_path / "metrics.json"
    for source in (dataset_root, bags.write_mcap(tmp_path / "fog.mcap", records)):
        assert dyolo("eval", source, "--json", json_path).code == 0
        accuracies.append(json.loads(json_path.read_text())["results"][0]["accuracy"])
    dataset_accuracy, bag_accuracy = accuracies
    for metric in ("ap50", "ap50_95", "pooled_ap50", "precision", "recall"):
        assert dataset_accuracy[metric] == pytest.approx(bag_accuracy[metric], abs=1e-3)
    assert dataset_accuracy["pooled_ap50"] > 0.2
