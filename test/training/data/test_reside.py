import numpy as np
import pytest
from support.training import (
    make_colourful_image,
    write_reside,
)

from dyolo_ros.errors import InputError
from dyolo_ros.imaging.media_files import write_image
from dyolo_training.data.reside import read_pairs
from dyolo_training.engine.task_factory import create_dataset
from dyolo_training.settings.loader import load_recipe


def test_pairs_are_matched_by_image_number(tmp_path):
    write_reside(tmp_path, 2)
    (tmp_path / "clear").rename(tmp_path / "GT")
    assert [(p.hazy.name, p.clear.name) for p in read_pairs(tmp_path)][1] == ("0001_0.9_0.1.png", "0001.png")
    write_image(tmp_path / "hazy" / "0007_1_0.2.jpg", make_colourful_image())
    with pytest.raises(InputError, match=r"0007_1_0\.2\.jpg has no clear image"):
        read_pairs(tmp_path)


def test_both_images_of_a_pair_get_the_same_crop_and_flip(tmp_path):
    for directory in ("hazy", "clear"):
        write_image(tmp_path / directory / "1.png", make_colourful_image())
    recipe = load_recipe("aod-net", ["sources=[{path: ., paired: true}]"])
    batch = create_dataset(recipe, tmp_path).sample_batch(np.random.default_rng(0))
    assert batch.hazy.equal(batch.clear)
    assert not batch.hazy[0].equal(batch.hazy[1])
