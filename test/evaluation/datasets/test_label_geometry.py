"""Labels from labelling tools: their paths, their rotated boxes, and sizes that contradict the image."""

import json

import numpy as np
import PIL.Image
import pytest
from support import bags, labelled
from support.detectors import make_scene

from dyolo_ros.errors import InputError
from dyolo_ros.evaluation.datasets.layouts import read_dataset

BOX = [100, 60, 180, 100]


def write_coco(root, file_names=("a.jpg",), annotation_fields=None, **image_fields):
    labelled.write_image_file(root / "images" / "a.jpg")
    content = json.loads(labelled.make_coco_json({name: [("car", BOX)] for name in file_names}))
    content["images"][0].update(image_fields)
    content["annotations"][0].update(annotation_fields or {})
    return labelled.write_text_file(root / "result.json", json.dumps(content))


def write_voc(root, image_xml="", object_xml=""):
    labelled.write_image_file(root / "images" / "a.jpg")
    xml = labelled.make_voc_xml([("car", BOX)]).replace("<object>", f"{image_xml}<object>{object_xml}")
    labelled.write_text_file(root / "Annotations" / "a.xml", xml)


def read_box(root):
    [image] = read_dataset(root).images
    assert image.path == root / "images" / "a.jpg"
    return image.xyxy[0].tolist()


@pytest.mark.parametrize(
    "file_name",
    [
        "..\\..\\tool\\media\\upload\\4\\a.jpg",
        "images/a.jpg",
        "/data/upload/4/0a1b2c3d-a.jpg",
        "/data/local-files/?d=drive%2Fa.jpg",
        "s3://bucket/drive/A.JPG?signature=1/2",
    ],
)
def test_path_of_labelling_tool_is_resolved(tmp_path, file_name):
    write_coco(tmp_path, [file_name], width=None, height=None)
    assert read_box(tmp_path) == BOX


def test_two_paths_that_resolve_to_one_image_are_rejected(tmp_path):
    with pytest.raises(InputError, match=r"both 'day/a\.jpg' and 'night/a\.jpg'"):
        read_dataset(write_coco(tmp_path, ["day/a.jpg", "night/a.jpg"]))


def test_label_studio_json_is_read_with_rotation_about_top_left_corner(tmp_path):
    labelled.write_image_file(tmp_path / "images" / "a.jpg")
    value = {"x": 180 / 3.2, "y": 60 / 1.92, "width": 40 / 3.2, "height": 80 / 1.92, "rotation": 90}
    region = {"type": "rectanglelabels", "original_width": 320, "original_height": 192}
    region["value"] = {**value, "rectanglelabels": ["Car"]}
    tasks = [
        {"data": {"image": "/data/upload/1/a.jpg"}, "annotations": [{"result": [region]}]},
        {"data": {"image": "/data/upload/1/skipped.jpg"}, "annotations": [{"was_cancelled": True}]},
    ]
    labelled.write_text_file(tmp_path / "project-1.json", json.dumps(tasks))
    assert read_box(tmp_path) == pytest.approx(BOX)


def test_rotated_box_is_replaced_by_its_bounds(tmp_path):
    write_coco(tmp_path / "coco", annotation_fields={"attributes": {"rotation": 90}})
    attribute_xml = (
        "<attributes><attribute><name>rotation</name><value>270.0</value></attribute></attributes>"
    )
    write_voc(tmp_path / "voc", object_xml=attribute_xml)
    assert read_box(tmp_path / "coco") == read_box(tmp_path / "voc") == pytest.approx([120, 40, 160, 120])


@pytest.mark.parametrize("layout", ["coco", "voc"])
def test_declared_size_must_match_image_after_exif_rotation(tmp_path, layout):
    if layout == "coco":
        write_coco(tmp_path, width=320, height=192)
    else:
        write_voc(tmp_path, "<size><width>320</width><height>192</height></size>")
    assert read_box(tmp_path) == BOX
    image_path, exif = tmp_path / "images" / "a.jpg", PIL.Image.Exif()
    exif[0x0112] = 6
    PIL.Image.fromarray(make_scene()).save(image_path, exif=exif)
    with pytest.raises(InputError, match=r"320x192, but .*a\.jpg is 192x320.*EXIF"):
        read_dataset(tmp_path)
    labelled.write_image_file(image_path, np.ascontiguousarray(make_scene()[::2, ::2]))
    with pytest.raises(InputError, match=r"is 160x96.*resized"):
        read_dataset(tmp_path)


def test_cityscapes_size_must_match_image(tmp_path):
    labelled.write_cityscapes_dataset(tmp_path)
    labelled.write_image_file(tmp_path / "leftImg8bit/val/ulm/a_leftImg8bit.png", make_scene(640, 384))
    with pytest.raises(InputError, match="is 640x384"):
        read_dataset(tmp_path)


def test_declared_size_must_match_bag_frame(dyolo, red_model_path, tmp_path):
    bag_path = bags.write_mcap(tmp_path / "a.mcap", [bags.make_image_record(0)])
    label_path = write_coco(tmp_path, width=640, height=384)
    result = dyolo("eval", bag_path, "--labels", label_path, "--model", red_model_path)
    assert result.code == 1
    assert "640x384, but frame 0 is 320x192" in result.err


def test_box_outside_image_without_declared_size_gives_a_warning(dyolo, red_model_path, tmp_path):
    write_coco(tmp_path, annotation_fields={"bbox": [400, 60, 80, 80]})
    assert "with a box outside them" in dyolo("eval", tmp_path, "--model", red_model_path).err
