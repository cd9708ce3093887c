import numpy as np
import pytest
from support.training import (
    WHOLE_IMAGE_OVERRIDES,
    write_voc,
)
from support.training_datasets import create_tiny_dataset

from dyolo_ros.imaging.media_files import write_image
from dyolo_training.data.augmentation.depth import compute_centred_depth
from dyolo_training.data.augmentation.mosaic import Canvas, compose_canvas
from dyolo_training.data.augmentation.rain import add_rain
from dyolo_training.data.augmentation.weather import add_weather
from dyolo_training.data.labels import read_sources
from dyolo_training.data.sources import SceneSampler
from dyolo_training.settings.loader import load_recipe


def test_centred_fog_matches_the_formula_in_source_image_pixels(tmp_path):
    """The file is five times the size of the sample, and the formula holds in the file's pixels."""
    write_voc(tmp_path, image_count=1)
    write_image(tmp_path / "JPEGImages" / "0.png", np.zeros((320, 480, 3), np.uint8))
    dataset = create_tiny_dataset(
        "paper/dyolo", tmp_path, *WHOLE_IMAGE_OVERRIDES, "weather.density=[0.1, 0.1]"
    )
    rng = np.random.default_rng(0)
    canvas = compose_canvas(
        SceneSampler(dataset.recipe, read_sources(dataset.recipe, tmp_path)[1]), dataset.recipe, (64, 96), rng
    )
    fogged_pixels = add_weather(canvas, dataset.recipe, rng)[canvas.distance > 0]
    centre, corner = (
        127.5 * (1 - np.exp(-0.1 * (np.sqrt(480) - 0.04 * rho))) for rho in (0, np.hypot(160, 240))
    )
    assert (fogged_pixels.max(), fogged_pixels.min()) == pytest.approx((centre, corner), abs=3)


def test_centred_depth_is_clamped_to_zero_at_1080p():
    depth = compute_centred_depth(np.arange(1080.0), np.arange(1920.0), np.array([1080.0, 1920.0]))
    assert depth[540, 860] == pytest.approx(np.sqrt(1920) - 4)
    assert depth[0, 0] == 0


def test_rain_streaks_are_mostly_vertical():
    rainy_image = add_rain(np.zeros((200, 200, 3), np.uint8), np.random.default_rng(0))[..., 0].astype(int)
    assert np.abs(np.diff(rainy_image, axis=1)).sum() > 1.5 * np.abs(np.diff(rainy_image, axis=0)).sum() > 0


def test_object_hidden_by_fog_becomes_an_ignore_region():
    recipe = load_recipe("default", ["weather={fog: 1, density: [2, 2], lamps: 0}"])
    image = np.full((64, 96, 3), 100, np.uint8)
    image[::2, :48], image[::2, 48:] = 200, 104
    xyxy = np.array([[8, 8, 40, 40], [56, 8, 88, 40]], np.float32)
    canvas = Canvas(
        image, np.ones((64, 96), np.float32), np.ones((6, 8, 12), bool), xyxy, np.array([2, 2]), np.ones(2)
    )
    add_weather(canvas, recipe, np.random.default_rng(0))
    assert canvas.xyxy.tolist() == [[8, 8, 40, 40]]
    assert np.argwhere(~canvas.loss_mask)[[0, -1]].tolist() == [[2, 1, 7], [2, 4, 10]]
