import numpy as np
import pytest
from support.training import WHOLE_IMAGE_OVERRIDES, make_colourful_image, write_voc
from support.training_datasets import create_tiny_dataset

from dyolo_ros.errors import InputError
from dyolo_ros.imaging.letterbox import PADDING_VALUE
from dyolo_ros.imaging.media_files import write_image

UNLABELLED_SOURCES = "sources=[{path: ., labelled: false}]"


def sample_batch(directory, *overrides):
    dataset = create_tiny_dataset("default", directory, *WHOLE_IMAGE_OVERRIDES, *overrides)
    return dataset.sample_batch(np.random.default_rng(0))


def test_unlabelled_source_has_no_boxes_and_no_negatives(tmp_path):
    write_image(tmp_path / "drive" / "0.PNG", make_colourful_image())

    batch = sample_batch(tmp_path, UNLABELLED_SOURCES, "teacher.model=default")

    assert len(batch.labels.xyxy) == 0
    assert not batch.labels.loss_mask[:, :, :-1, :-1].any()  # the last row and column may be padding
    assert batch.visible.all()


@pytest.mark.parametrize(
    ("teacher", "message"), [("null", r"needs teacher\.model"), ("{model: default}", "found none")]
)
def test_unlabelled_source_requires_a_teacher_and_images(tmp_path, teacher, message):
    with pytest.raises(InputError, match=message):
        sample_batch(tmp_path, UNLABELLED_SOURCES, f"teacher={teacher}")


def test_validation_source_is_not_used_for_training(tmp_path):
    write_voc(tmp_path / "depot", image_count=3)
    splits_directory = write_voc(tmp_path / "highway", image_count=2) / "ImageSets" / "Main"
    (splits_directory / "train.txt").rename(splits_directory / "val.txt")

    dataset = create_tiny_dataset(
        "default", tmp_path, "sources=[{path: depot}]", "validation.sources=[highway]"
    )

    paths = [image.path for validation_set in dataset.validation_sets for image in validation_set.images]
    assert [path.relative_to(tmp_path).parts[0] for path in paths] == ["highway"] * 2
    assert len(dataset.descriptions) == 3


def test_near_sample_has_an_object_that_dominates_the_view(tmp_path):
    write_voc(tmp_path, image_count=1)
    write_image(tmp_path / "JPEGImages" / "0.png", make_colourful_image(384, 640))
    box = "<xmin>280</xmin><ymin>120</ymin><xmax>360</xmax><ymax>260</ymax>"
    annotation = f"<annotation><object><name>car</name><bndbox>{box}</bndbox></object></annotation>"
    (tmp_path / "Annotations" / "0.xml").write_text(annotation)

    normal_heights, near_heights = (
        sample_batch(tmp_path, "input_size=[384, 640]", "weather.fog=0", override).labels.xyxy[:, 1::2].diff()
        for override in ("samples.near=0", "samples.near=1")
    )

    assert len(near_heights) == 4
    assert normal_heights.max() < 160 < 180 < near_heights.min()


def test_padding_has_no_augmentation_and_no_boxes(voc_directory):
    batch = sample_batch(
        voc_directory, "samples.padded=1", "samples.batch=8", "weather={fog: 0, rain: 1, lens: 1}"
    )

    for index, image in enumerate(batch.hazy):
        is_padding = (image == PADDING_VALUE).all(0)
        assert is_padding[-3:].all() or is_padding[:, -3:].all()
        for _, _, right, bottom in batch.labels.xyxy[batch.labels.image_indices == index].int().tolist():
            assert not is_padding[bottom - 2 : bottom, right - 2 : right].all()


@pytest.mark.parametrize("effect", ["lens", "blur"])
def test_lens_effect_changes_pixels_and_keeps_boxes(voc_directory, effect, monkeypatch):
    monkeypatch.setattr(
        "dyolo_training.data.detector_dataset.apply_camera_effects", lambda image, *_: image.copy()
    )

    plain_batch, batch = (
        sample_batch(voc_directory, f"weather={{fog: 0, {effect}: {value}}}") for value in (0, 1)
    )

    assert plain_batch.hazy.equal(plain_batch.clear)
    assert (batch.hazy != batch.clear).flatten(1).any(1).all()
    assert batch.labels.xyxy.equal(plain_batch.labels.xyxy)
