"""The shipped frame classifier, on variations of a photograph that it was not trained on."""

from collections import Counter

import cv2
import numpy as np
import pytest
from support.frame_faults import HEIGHT, WIDTH, add_sensor_noise, cover_left_third
from support.photographs import read_photograph

from dyolo_ros.imaging.fog_synthesis import add_fog
from dyolo_ros.imaging.image import ImageSize
from dyolo_ros.imaging.letterbox import resize_keeping_aspect_ratio
from dyolo_ros.imaging.media_files import IMAGE_SUFFIXES, read_image
from dyolo_ros.imaging.rotation import rotate_image
from dyolo_ros.perception.visibility.estimation import Condition, estimate_visibility
from dyolo_ros.perception.visibility.frame_classifier import Content, FrameScores

PHOTOGRAPH = read_photograph(WIDTH, HEIGHT)
USABLE_CONDITIONS = {Condition.CLEAR, Condition.FOGGY, Condition.DARK}


def estimate_resized_frame(image, **options):
    return estimate_visibility(resize_keeping_aspect_ratio(image, ImageSize(384, 640)), **options)


def count_conditions(directory, pattern="*"):
    paths = [path for path in directory.rglob(pattern) if path.suffix.lower() in IMAGE_SUFFIXES]
    return Counter(estimate_resized_frame(read_image(path)).condition for path in paths)


@pytest.mark.parametrize(
    "image",
    [
        pytest.param(add_fog(PHOTOGRAPH, density=3), id="dense fog"),
        pytest.param(PHOTOGRAPH // 14, id="night"),
        pytest.param(np.pad(PHOTOGRAPH, ((120, 120), (0, 0), (0, 0))), id="letterbox"),
        pytest.param(np.pad(PHOTOGRAPH, ((0, 0), (200, 200), (0, 0))), id="pillarbox"),
        pytest.param(PHOTOGRAPH[:, 400:850], id="portrait"),
        pytest.param(cv2.resize(PHOTOGRAPH, (320, 180)), id="low resolution"),
    ],
)
def test_difficult_frame_is_neither_rejected_nor_degraded(image):
    assert estimate_resized_frame(add_sensor_noise(image)).condition in USABLE_CONDITIONS


@pytest.mark.parametrize("level", [0, 90, 255])
@pytest.mark.parametrize("columns", [np.s_[:430], np.s_[-640:]], ids=["left third", "right half"])
def test_partly_covered_lens_is_obstructed(columns, level):
    image = PHOTOGRAPH.copy()
    image[:, columns] = level
    assert estimate_resized_frame(image).condition is Condition.OBSTRUCTED


@pytest.mark.parametrize("region", [np.s_[:, : WIDTH // 3], np.s_[HEIGHT * 3 // 5 :]], ids=["side", "bottom"])
def test_masked_pixels_affect_neither_visibility_nor_condition(region):
    image, mask = PHOTOGRAPH.copy(), np.full((HEIGHT, WIDTH), 255, np.uint8)
    image[region] = mask[region] = 0
    assert estimate_resized_frame(image).condition not in USABLE_CONDITIONS
    assert estimate_resized_frame(image, mask=mask) == estimate_resized_frame(PHOTOGRAPH, mask=mask)
    assert estimate_resized_frame(image, mask=mask).condition in USABLE_CONDITIONS


@pytest.mark.parametrize("seed", range(12))
def test_unevenly_lit_cover_with_a_clock_is_blank(seed):
    rng = np.random.default_rng(seed)
    y, x = np.ogrid[:360, :640]
    levels = rng.uniform(15, 60) + rng.uniform(5, 40) * x / 640 + rng.uniform(-10, 10) * y / 360
    grey_image = (levels + rng.normal(0, rng.uniform(0, 4), levels.shape)).clip(0).astype(np.uint8)
    if seed % 2:
        cv2.putText(grey_image, "2026-01-01 10:00", (10, rng.choice([22, 350])), 0, 0.6, 255)
    assert estimate_visibility(cv2.cvtColor(grey_image, cv2.COLOR_GRAY2BGR)).condition is Condition.BLANK


@pytest.mark.parametrize("origin", [(30, 50), (700, 50), (30, 700)])
@pytest.mark.parametrize("thickness", [1, 2, 3])
def test_black_frame_with_a_clock_is_reported_as_covered(origin, thickness):
    image = cv2.putText(
        np.zeros_like(PHOTOGRAPH), "2026-01-01 10:00:00", origin, 0, 1.2, (255,) * 3, thickness
    )
    assert "covered" in estimate_resized_frame(image).blank_cause


def test_jpeg_in_a_zero_padded_buffer_is_reported_as_a_wrong_encoding():
    data = cv2.imencode(".jpg", PHOTOGRAPH)[1].tobytes().ljust(PHOTOGRAPH.nbytes, b"\0")
    image = np.frombuffer(data, np.uint8).reshape(PHOTOGRAPH.shape)
    assert "pixel format" in estimate_resized_frame(image).blank_cause


@pytest.mark.parametrize(
    ("defect", "obstructed", "foggy", "expected_condition"),
    [
        (-9, 1, 6, Condition.FOGGY),
        (-9, 3, 6, Condition.OBSTRUCTED),
        (-9, 1, -6, Condition.OBSTRUCTED),
        (1, -9, 6, Condition.OBSTRUCTED),
    ],
)
def test_likely_fog_raises_only_the_threshold_of_the_obstruction_score(
    monkeypatch, defect, obstructed, foggy, expected_condition
):
    scores = FrameScores(Content.COVERED, defect, obstructed, rotated=-9, foggy=foggy)
    monkeypatch.setattr("dyolo_ros.perception.visibility.estimation.classify_frame", lambda _: scores)
    assert estimate_resized_frame(PHOTOGRAPH).condition is expected_condition


def test_covered_lens_is_blank_although_the_masked_region_has_detail():
    image, mask = add_sensor_noise(np.full_like(PHOTOGRAPH, 30)), np.full((HEIGHT, WIDTH), 255, np.uint8)
    image[500:], mask[500:] = PHOTOGRAPH[300:520], 0
    assert estimate_resized_frame(image, mask=mask).condition is Condition.BLANK


@pytest.mark.parametrize("rotation", [90, 180, 270])
def test_unfilled_rows_of_a_rotated_camera_are_rejected(rotation):
    sent_image = rotate_image(PHOTOGRAPH, -rotation).copy()
    sent_image[len(sent_image) // 2 :] = 0
    estimate = estimate_resized_frame(rotate_image(sent_image, rotation), rotation=rotation)
    assert "not filled" in estimate.blank_cause


def test_obstruction_has_hysteresis():
    covered_image = cover_left_third(PHOTOGRAPH)
    images = [
        cv2.addWeighted(covered_image, weight, PHOTOGRAPH, 1 - weight, 0) for weight in np.linspace(0, 1, 40)
    ]
    onset_count, hysteresis_count = (
        sum(
            estimate_resized_frame(image, previous_condition=previous_condition).condition
            is Condition.OBSTRUCTED
            for image in images
        )
        for previous_condition in (Condition.CLEAR, Condition.OBSTRUCTED)
    )
    assert 0 < onset_count < hysteresis_count < len(images)


@pytest.mark.parametrize(
    ("directory_name", "conditions", "min_fraction", "max_fraction"),
    [
        ("bdd100k-200", {Condition.OBSTRUCTED, Condition.ROTATED, Condition.FOGGY}, 0, 0.02),
        ("dawn-fog", {Condition.FOGGY}, 0.8, 1),
        ("drives/wet-lens", {Condition.OBSTRUCTED}, 0.51, 1),
        ("drives/lead-car", USABLE_CONDITIONS, 1, 1),
        ("rtts-27", {Condition.BLANK}, 0, 0),
    ],
)
def test_conditions_of_real_frames(shared, directory_name, conditions, min_fraction, max_fraction):
    counts = count_conditions(shared / directory_name)
    print(directory_name, counts)
    assert min_fraction <= sum(counts[condition] for condition in conditions) / counts.total() <= max_fraction
    assert not counts[Condition.BLANK]


def test_real_highway_frames_from_10_km_up_are_rarely_foggy(shared):
    counts = count_conditions(shared / "highway-visibility", "*_[12][0-9][0-9][0-9][0-9]m.*")
    print(counts)
    assert counts[Condition.FOGGY] <= 0.15 * counts.total()
