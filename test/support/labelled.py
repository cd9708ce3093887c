"""Writers of one small dataset in each supported layout."""

import json

import cv2
from support.detectors import make_scene

WIDTH, HEIGHT = 320, 192
RED_BOX = (100, 60, 180, 140)  # the red rectangle of `make_scene`
OBJECTS = {"a": [("car", RED_BOX), ("person", (16, 24, 32, 72))], "b": []}  # by file stem


def write_text_file(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def write_image_file(path, pixels=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(
        cv2.imencode(path.suffix.lower(), make_scene() if pixels is None else pixels)[1].tobytes()
    )


def make_voc_xml(boxes):
    """Return a VOC annotation for `boxes`, a list of (class name, xyxy)."""
    lines = ["<annotation>"]
    for name, xyxy in boxes:
        coordinates = zip(("xmin", "ymin", "xmax", "ymax"), xyxy, strict=True)
        lines += ["<object>", f"<name>{name}</name>", "<difficult>0</difficult>", "<bndbox>"]
        lines += [*(f"<{tag}>{value}</{tag}>" for tag, value in coordinates), "</bndbox>", "</object>"]
    return "\n".join([*lines, "</annotation>\n"])


def write_voc_dataset(root, boxes_by_stem=OBJECTS):
    for stem, boxes in boxes_by_stem.items():
        write_image_file(root / "JPEGImages" / f"{stem}.jpg")
        write_text_file(root / "Annotations" / f"{stem}.xml", make_voc_xml(boxes))
    return root


def write_kitti_dataset(root):
    kitti_names = {"car": "Car", "person": "Pedestrian"}
    for stem, boxes in OBJECTS.items():
        write_image_file(root / "training" / "image_2" / f"{stem}.png")
        lines = [
            f"{kitti_names[name]} 0.00 0 -1.5 {' '.join(map(str, xyxy))} 1.5 1.6 3.9 1 1 20 0\n"
            for name, xyxy in boxes
        ]
        write_text_file(root / "training" / "label_2" / f"{stem}.txt", "".join(lines))
    return root


def write_cityscapes_dataset(root, image_directory="leftImg8bit", stem_suffixes=("",)):
    for stem, boxes in OBJECTS.items():
        for suffix in stem_suffixes:
            write_image_file(root / image_directory / "val" / "ulm" / f"{stem}_leftImg8bit{suffix}.png")
        polygons = [
            {"label": name, "polygon": [[left, top], [right, top + 1], [left + 1, bottom]]}
            for name, (left, top, right, bottom) in [*boxes, ("sky", (0, 0, 320, 40))]
        ]
        content = {"imgHeight": HEIGHT, "imgWidth": WIDTH, "objects": polygons}
        label_path = root / "gtFine" / "val" / "ulm" / f"{stem}_gtFine_polygons.json"
        write_text_file(label_path, json.dumps(content, indent=1))
    return root


def write_foggy_driving_dataset(root):
    for stem, boxes in OBJECTS.items():
        write_image_file(root / "leftImg8bit" / "test" / "web" / f"{stem}_leftImg8bit.png")
        lines = [
            f"{int(name == 'person')} {left + 1} {top + 1} {right} {bottom}\n"
            for name, (left, top, right, bottom) in boxes
        ]
        write_text_file(root / "bboxGt" / "test" / "web" / f"{stem}.txt", "".join(lines))
    return root


def write_yolo_dataset(
    root, image_directory="images/val", config="val: images/val\nnames:\n  0: person\n  1: car\n"
):
    write_text_file(root / ("data.yaml" if "names" in config else "classes.txt"), config)
    for stem, boxes in OBJECTS.items():
        write_image_file(root / image_directory / f"{stem}.jpg")
        lines = [
            f"{int(name == 'car')} {(left + right) / 2 / WIDTH} {(top + bottom) / 2 / HEIGHT} "
            f"{(right - left) / WIDTH} {(bottom - top) / HEIGHT}\n"
            for name, (left, top, right, bottom) in boxes
        ]
        write_text_file(root / image_directory.replace("images", "labels") / f"{stem}.txt", "".join(lines))
    return root


def make_coco_json(boxes_by_file_name):
    """Return the text of a COCO annotation file. Each box is (class name, xyxy)."""
    category_ids = {"person": 1, "car": 3}
    annotations = [
        {
            "image_id": image_id,
            "category_id": category_ids[name],
            "bbox": [left, top, right - left, bottom - top],
        }
        for image_id, boxes in enumerate(boxes_by_file_name.values())
        for name, (left, top, right, bottom) in boxes
    ]
    images = [{"id": image_id, "file_name": name} for image_id, name in enumerate(boxes_by_file_name)]
    categories = [{"id": category_id, "name": name} for name, category_id in category_ids.items()]
    return json.dumps({"images": images, "annotations": annotations, "categories": categories}, indent=1)


def write_coco_dataset(root, label_file="annotations/instances_val2017.json", image_directory="val2017"):
    for stem in OBJECTS:
        write_image_file(root / image_directory / f"{stem}.jpg")
    write_text_file(
        root / label_file, make_coco_json({f"{stem}.jpg": boxes for stem, boxes in OBJECTS.items()})
    )
    return root


def write_bdd100k_dataset(root):
    entries = []
    for stem, boxes in OBJECTS.items():
        write_image_file(root / "images" / "100k" / "val" / f"{stem}.jpg")
        labels = [
            {"category": name, "box2d": dict(zip(("x1", "y1", "x2", "y2"), xyxy, strict=True))}
            for name, xyxy in boxes
        ]
        entries.append({"name": f"{stem}.jpg", "labels": [*labels, {"category": "lane", "poly2d": []}]})
    write_text_file(root / "labels" / "det_20" / "det_val.json", json.dumps(entries, indent=1))
    return root
