import re

import cv2
import pytest
from support.training import (
    TINY_DETECTOR_OVERRIDES,
    WHOLE_IMAGE_OVERRIDES,
    make_colourful_image,
    to_set_arguments,
)

from dyolo_ros.imaging.fog_synthesis import add_fog
from dyolo_training.settings.loader import list_shipped_recipes
from dyolo_training.tables.dark_channel import dehaze_by_dark_channel
from dyolo_training.tables.layout import DARK_CHANNEL, read_tables
from dyolo_training.tables.measuring import measure_restoration


def get_row_cells(output, label):
    return next(
        row for line in output.splitlines() if (row := re.split(r"\s{2,}", line.strip()))[0] == label
    )[1:]


def test_rows_reference_shipped_recipes_and_cover_all_paper_recipes():
    rows = [(table, row) for table in read_tables().values() for row in table.rows]
    recipe_names = {name for _, row in rows for name in row.detector + row.dehazer} - {DARK_CHANNEL}
    assert (
        {name for name in list_shipped_recipes() if name.startswith("paper/")}
        <= recipe_names
        <= set(list_shipped_recipes())
    )
    assert all(len(row.paper) in (0, len(table.columns)) for table, row in rows)


def test_table_measures_available_models_and_marks_missing_ones(run_dyolo_train, reside_directory):
    output = run_dyolo_train("table", "aod-2", reside_directory).out
    assert get_row_cells(output, "AOD-Net") == ["- (20.28)", "- (0.82)", "paper/aod-net is not trained"]
    assert re.fullmatch(r"\d\d\.\d\d \(21.02\)", get_row_cells(output, "Improved AOD-Net")[0])
    assert float(get_row_cells(output, "DCP")[0].split()[0]) > float(get_row_cells(output, "Untouched")[0])


def test_table_command_trains_and_measures_each_row(run_dyolo_train, voc_directory):
    overrides = to_set_arguments(*TINY_DETECTOR_OVERRIDES, *WHOLE_IMAGE_OVERRIDES)
    result = run_dyolo_train(
        "table",
        "modules",
        voc_directory,
        "--split",
        "train",
        "--data",
        voc_directory,
        "--epochs",
        2,
        *overrides,
    )
    assert result.code == 0, result.err
    for label, model in (("Without", "default-plain"), ("With", "default")):
        *metrics, model_description = get_row_cells(result.out, label)
        assert all(0 <= float(metric) <= 1 for metric in metrics)
        assert re.fullmatch(rf"{model}, [\d.]+ min", model_description)


def test_dark_channel_prior_restores_a_scene_that_satisfies_the_prior():
    clear_image = make_colourful_image(200, 200)
    clear_image[:40] = 220  # sky
    hazy_image = add_fog(clear_image, density=0.8, airlight=220, horizon=0.99)
    assert cv2.PSNR(dehaze_by_dark_channel(hazy_image), clear_image) > cv2.PSNR(hazy_image, clear_image) + 8


def test_shipped_dehazer_reaches_the_minimum_psnr_and_ssim_on_sots(shared):
    hazy_metrics, dehazed_metrics = (
        measure_restoration(model, shared / "sots-outdoor") for model in (None, "aod-net")
    )
    assert hazy_metrics == pytest.approx(
        {"PSNR": 17.29, "SSIM": 0.858}, abs=0.005
    )  # by another implementation
    assert dehazed_metrics["PSNR"] >= 23.5
    assert dehazed_metrics["SSIM"] >= 0.93
