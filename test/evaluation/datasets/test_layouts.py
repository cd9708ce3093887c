import random
import re
from contextlib import suppress
from functools import partial

import numpy as np
import PIL.Image
import pytest
from support import labelled
from support.labelled import OBJECTS, write_text_file

from dyolo_ros.errors import InputError
from dyolo_ros.evaluation.datasets.layouts import EVALUATION_SPLITS, read_dataset

DATASET_WRITERS = {
    "voc": labelled.write_voc_dataset,
    "vocdevkit": lambda root: labelled.write_voc_dataset(root / "VOCdevkit" / "VOC2007"),
    "kitti": labelled.write_kitti_dataset,
    "cityscapes": labelled.write_cityscapes_dataset,
    "foggy cityscapes": partial(
        labelled.write_cityscapes_dataset,
        image_directory="leftImg8bit_foggy",
        stem_suffixes=["_foggy_beta_0.02"],
    ),
    "rainy cityscapes": partial(
        labelled.write_cityscapes_dataset,
        image_directory="leftImg8bit_rain",
        stem_suffixes=["_rain_alpha_0.01_beta_0.005_pattern_1"],
    ),
    "foggy driving": labelled.write_foggy_driving_dataset,
    "yolo": labelled.write_yolo_dataset,
    "yolo by roboflow": partial(
        labelled.write_yolo_dataset,
        image_directory="valid/images",
        config="val: ../valid/images\nnames: [person, car]",
    ),
    "yolo in one directory": partial(
        labelled.write_yolo_dataset, image_directory=".", config="person\ncar\n"
    ),
    "coco": labelled.write_coco_dataset,
    "coco by roboflow": partial(
        labelled.write_coco_dataset, label_file="valid/_annotations.coco.json", image_directory="valid"
    ),
    "coco in one file": partial(
        labelled.write_coco_dataset, label_file="annotations.json", image_directory="images"
    ),
    "bdd100k": labelled.write_bdd100k_dataset,
}


def list_label_files(root):
    return [path for path in sorted(root.rglob("*")) if path.suffix in (".xml", ".txt", ".json", ".yaml")]


def replace_in_file(root, pattern, old_text, new_text):
    path = next(root.rglob(pattern))
    assert old_text in path.read_text()
    write_text_file(path, path.read_text().replace(old_text, new_text, 1))


def get_boxes_by_stem(dataset):
    return {
        image.path.name[0].lower(): [
            (name, tuple(np.round(xyxy, 2).tolist()))
            for name, xyxy in zip(image.names, image.xyxy, strict=True)
        ]
        for image in dataset.images
    }


@pytest.mark.parametrize("layout", DATASET_WRITERS)
def test_all_layouts_produce_same_boxes(tmp_path, layout):
    DATASET_WRITERS[layout](tmp_path)
    dataset = read_dataset(tmp_path)
    assert get_boxes_by_stem(dataset) == OBJECTS
    assert {"car", "person"} <= set(dataset.classes)
    assert all(image.path.is_file() and not image.ignored.any() for image in dataset.images)


@pytest.mark.parametrize("layout", DATASET_WRITERS)
def test_bom_crlf_letter_case_and_hidden_files_do_not_change_boxes(tmp_path, layout):
    DATASET_WRITERS[layout](tmp_path)
    for path in list_label_files(tmp_path):
        text = (
            re.sub(r"\b(100|60)\b", r"\1.0", path.read_text())
            .replace("car", "CAR")
            .replace("person", "Person")
        )
        path.write_bytes(("\ufeff" + text.replace("\n", " \r\n\r\n")).encode())
        path.with_name(f"._{path.name}").write_bytes(b"\0\5")
    for path in [*tmp_path.rglob("*.jpg"), *tmp_path.rglob("*.png"), *tmp_path.rglob("[ab].*")]:
        if path.exists():
            path.rename(path.with_suffix(path.suffix.upper()))
    assert get_boxes_by_stem(read_dataset(tmp_path)) == OBJECTS


@pytest.mark.parametrize(
    ("layout", "file_pattern", "old_text", "new_text", "expected_message"),
    [
        ("voc", "a.xml", ">60<", ">6o<", r"a\.xml:7: expected a number such as 12.5, got '6o'"),
        ("voc", "a.xml", ">60<", ">nan<", r"a\.xml:7: expected a number"),
        ("voc", "a.xml", ">60<", ">600<", r"a\.xml:2: invalid box: .* got \(100, 600\) to \(180, 140\)"),
        ("voc", "a.xml", "<name>person</name>", "", r"a\.xml:12: the class name is missing"),
        ("coco", "*.json", '"person"', "null", r"json:35: categories\[0\]: the class name is missing"),
        ("voc", "a.xml", "</bndbox>", "", r"a\.xml:11: not valid XML"),
        ("kitti", "a.txt", "Pedestrian 0.00", "Pedestrian", r"a\.txt:2: expected 15 or 16 fields .* got 14"),
        ("foggy driving", "a.txt", "1 17", "9 17", r"a\.txt:2: unknown class 9"),
        ("yolo", "a.txt", "\n0 ", "\n2 ", r"a\.txt:2: unknown class 2: expected an id from 0 to 1"),
        ("yolo", "a.txt", "0.4375", "140", r"a\.txt:1: coordinates must be from 0 to 1"),
        ("yolo", "a.txt", "\n", " 0.9\n", r"a\.txt:1: expected a class id with"),
        (
            "cityscapes",
            "a*.json",
            '"person"',
            '"persn"',
            r"json:22: objects\[1\]: expected a Cityscapes class as label, got 'persn'",
        ),
        (
            "coco",
            "*.json",
            '"category_id": 1',
            '"category_id": 2',
            r"json:23: annotations\[1\]: unknown category_id 2",
        ),
        ("coco", "*.json", '"bbox"', '"box"', r"json:13: annotations\[0\]: the key 'bbox' is missing"),
        ("coco", "*.json", "b.jpg", "c.jpg", r"json:7: images\[1\]: found no image named 'c.jpg'"),
        ("coco", "*.json", '"id": 1,', '"id": 1', r"json:9: not valid JSON"),
        ("bdd100k", "*.json", '"x2"', '"x3"', r"json:2: entry\[0\]: the key 'x2' is missing"),
    ],
)
def test_invalid_label_error_names_file_and_line(
    tmp_path, layout, file_pattern, old_text, new_text, expected_message
):
    replace_in_file(DATASET_WRITERS[layout](tmp_path), file_pattern, old_text, new_text)
    with pytest.raises(InputError, match=expected_message):
        read_dataset(tmp_path)


def test_all_invalid_files_are_reported_in_one_run(tmp_path, caplog):
    labelled.write_voc_dataset(tmp_path, {stem: [("car", (9, 9, 1, 1))] for stem in "abc"})
    with pytest.raises(InputError, match=r"a\.xml:2.*the first of 3 errors"):
        read_dataset(tmp_path)
    assert "b.xml:2" in caplog.text and "c.xml:2" in caplog.text


@pytest.mark.parametrize("layout", ["voc", "kitti", "cityscapes", "foggy driving", "yolo", "coco", "bdd100k"])
def test_fuzzed_label_files_are_parsed_or_raise_input_error(tmp_path, layout):
    rng, rejected_count = random.Random(0), 0
    original_texts = {
        path: path.read_text()
        for path in list_label_files(DATASET_WRITERS[layout](tmp_path))
        if path.stat().st_size
    }
    for _ in range(150):
        path = rng.choice(list(original_texts))
        token = rng.choice(list(re.finditer(r'"\w+"|[\w.]+|\[[^][]*\]|\S', original_texts[path])))
        replacement = rng.choice(["", "null", "[]", "{}", "-1", "1e999", '"x"', "true", "[[1]]"])
        write_text_file(
            path, original_texts[path][: token.start()] + replacement + original_texts[path][token.end() :]
        )
        rejected_count += 1
        with suppress(InputError):
            assert all(np.isfinite(image.xyxy).all() for image in read_dataset(tmp_path).images)
            rejected_count -= 1
        write_text_file(path, original_texts[path])
    assert rejected_count > 20


@pytest.mark.parametrize(
    ("layout", "file_pattern", "old_text", "new_text", "expected_ignored"),
    [
        ("voc", "a.xml", "<difficult>0", "<difficult>1", ["car"]),
        ("voc", "a.xml", ">180<", ">100<", ["car"]),
        ("coco", "*.json", '"category_id": 3', '"iscrowd": 1, "category_id": 3', ["car"]),
        ("cityscapes", "a*.json", '"car"', '"cargroup"', ["car"]),
        ("kitti", "a.txt", "Car", "DontCare -1 -1 -10 1 1 9 9 -1 -1 -1 -1 -1 -1 -1\nCar", ["car", "person"]),
    ],
)
def test_difficult_crowd_and_dont_care_boxes_are_ignore_regions(
    tmp_path, layout, file_pattern, old_text, new_text, expected_ignored
):
    replace_in_file(DATASET_WRITERS[layout](tmp_path), file_pattern, old_text, new_text)
    image = read_dataset(tmp_path).images[0]
    assert np.array(image.names)[image.ignored].tolist() == expected_ignored


def test_split_is_selected_by_name_or_preference(tmp_path):
    labelled.write_voc_dataset(tmp_path)
    for name, stems in (("train", "a"), ("trainval", "a\nb"), ("val", "b"), ("car_val", "b -1")):
        write_text_file(tmp_path / "ImageSets" / "Main" / f"{name}.txt", stems)
    assert list(get_boxes_by_stem(read_dataset(tmp_path))) == ["a"]
    assert list(get_boxes_by_stem(read_dataset(tmp_path, prefer=EVALUATION_SPLITS))) == ["b"]
    assert list(get_boxes_by_stem(read_dataset(tmp_path, "all"))) == ["a", "b"]
    with pytest.raises(InputError, match="choose one of its splits: train, trainval, val, all"):
        read_dataset(tmp_path, "test")


def test_cityscapes_variant_and_fog_density_are_selectable(tmp_path):
    labelled.write_cityscapes_dataset(tmp_path)
    labelled.write_cityscapes_dataset(tmp_path, "leftImg8bit_foggy", ["_foggy_beta_0.01", "_foggy_beta_0.02"])
    with pytest.raises(InputError, match="leftImg8bit/val, leftImg8bit_foggy/val"):
        read_dataset(tmp_path)
    assert len(read_dataset(tmp_path / "leftImg8bit_foggy", prefer=EVALUATION_SPLITS).images) == 4
    dense_fog_dataset = read_dataset(tmp_path / "leftImg8bit_foggy", "val_beta_0.02")
    assert [image.path.stem[-4:] for image in dense_fog_dataset.images] == ["0.02"] * 2


def test_yolo_reads_polygons_exif_rotation_and_unlabelled_images(tmp_path, caplog):
    labelled.write_yolo_dataset(tmp_path)
    write_text_file(tmp_path / "labels/val/a.txt", "1 0 0 0.5 0.25 0.25 1\n")
    (tmp_path / "labels/val/b.txt").unlink()
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    PIL.Image.new("RGB", (40, 20)).save(tmp_path / "images/val/a.jpg", exif=exif)
    assert get_boxes_by_stem(read_dataset(tmp_path / "data.yaml")) == {
        "a": [("car", (0, 0, 10, 40))],
        "b": [],
    }
    assert "count as empty: 1" in caplog.text


def test_directory_without_labels_is_rejected(tmp_path):
    labelled.write_image_file(tmp_path / "a.jpg")
    with pytest.raises(InputError, match="found no labelled images"):
        read_dataset(tmp_path)
