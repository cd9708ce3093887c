"""Tiny datasets of coloured rectangles, and the recipe overrides for training on them."""

import numpy as np

from dyolo_ros.imaging.fog_synthesis import add_fog
from dyolo_ros.imaging.media_files import write_image

HEIGHT, WIDTH = 64, 96
SHAPES_BY_CLASS = {
    "car": ((0, 0, 255), (34, 22)),
    "person": ((0, 255, 0), (16, 36)),
    "cone": ((255, 0, 0), (24, 24)),
}

TINY_OVERRIDES = ("minutes=null", "samples.batch=4", "samples.workers=0", "validation.held_out=0")
TINY_DETECTOR_OVERRIDES = (*TINY_OVERRIDES, f"input_size=[{HEIGHT}, {WIDTH}]", "pretrained=false")
WHOLE_IMAGE_OVERRIDES = ("samples={crop: null, mosaic: 0, zoom: [1, 1]}", "sources=[{path: .}]")


def to_set_arguments(*overrides):
    return [part for override in overrides for part in ("--set", override)]


def write_voc(directory, names=("car", "person"), image_count=4):
    """Write a VOC dataset of `image_count` images, each with one rectangle per class in `names`."""
    rng = np.random.default_rng(0)
    (directory / "Annotations").mkdir(parents=True)
    for index in range(image_count):
        image, objects_xml = rng.integers(60, 120, (HEIGHT, WIDTH, 3), np.uint8), ""
        for half_index, name in enumerate(rng.permutation(names)):
            colour, (width, height) = SHAPES_BY_CLASS[name]
            x, y = half_index * WIDTH // 2 + rng.integers(WIDTH // 2 - width), rng.integers(HEIGHT - height)
            image[y : y + height, x : x + width] = colour
            box_xml = f"<xmin>{x}</xmin><ymin>{y}</ymin><xmax>{x + width}</xmax><ymax>{y + height}</ymax>"
            objects_xml += f"<object><name>{name}</name><bndbox>{box_xml}</bndbox></object>\n"
        write_image(directory / "JPEGImages" / f"{index}.png", image)
        (directory / "Annotations" / f"{index}.xml").write_text(f"<annotation>\n{objects_xml}</annotation>")
    (directory / "ImageSets" / "Main").mkdir(parents=True)
    for split in ("train", "trainval"):
        (directory / "ImageSets" / "Main" / f"{split}.txt").write_text(
            "\n".join(map(str, range(image_count)))
        )
    return directory


def make_colourful_image(height=HEIGHT, width=WIDTH, seed=0):
    """Return saturated colour blocks, whose dark channel is near 0 as in a clear outdoor image."""
    blocks = np.random.default_rng(seed).integers(0, 2, (height // 4, width // 4, 3)) * 170 + 5
    return blocks.repeat(4, 0).repeat(4, 1).astype(np.uint8)


def write_reside(directory, image_count=4):
    for index in range(image_count):
        clear_image = make_colourful_image(seed=index)
        write_image(directory / "clear" / f"{index:04}.png", clear_image)
        write_image(
            directory / "hazy" / f"{index:04}_0.9_0.1.png", add_fog(clear_image, density=0.6, airlight=230)
        )
    return directory
