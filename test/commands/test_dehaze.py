from pathlib import Path

import cv2
import numpy as np
import pytest
from support.detectors import write_red_detector
from support.training import make_colourful_image

from dyolo_ros.imaging.fog_synthesis import add_fog
from dyolo_ros.imaging.media_files import VideoReader, open_video_writer, read_image, write_image

CLEAR_IMAGE = make_colourful_image(200, 300)
HAZY_IMAGE = add_fog(CLEAR_IMAGE, density=0.6, airlight=230)


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_image(Path("in/a.png"), HAZY_IMAGE)


def test_images_and_videos_are_dehazed_at_full_resolution(dyolo):
    write_image(Path("in/day 2/B.JPG"), HAZY_IMAGE[:1, :3])
    with open_video_writer(Path("in/drive.mp4"), 10) as write_frame:
        for _ in range(3):
            write_frame(HAZY_IMAGE)
    assert dyolo("dehaze", "in", "--save", "out").code == 0
    assert cv2.PSNR(read_image(Path("out/a.png")), CLEAR_IMAGE) > cv2.PSNR(HAZY_IMAGE, CLEAR_IMAGE) + 2
    assert read_image(Path("out/day 2/B.png")).shape == (1, 3, 3)
    frames = list(VideoReader(Path("out/drive.mp4")))
    assert np.shape(frames) == (3, *HAZY_IMAGE.shape)
    assert frames[0].std() > 1.1 * HAZY_IMAGE.std()


def test_invalid_file_sets_exit_code_and_other_files_are_processed(dyolo):
    Path("in/0.jpg").write_text("not an image")
    result = dyolo("dehaze", "in", "--save", "out")
    assert (result.code, result.out) == (1, "1 of 2 files dehazed into out\n")
    assert "in/0.jpg" in result.err


def test_input_file_is_not_overwritten(dyolo):
    result = dyolo("dehaze", "in/a.png", "--save", "in")
    assert "would be overwritten" in result.err
    assert np.array_equal(read_image(Path("in/a.png")), HAZY_IMAGE)


def test_detector_model_is_rejected(dyolo):
    result = dyolo("dehaze", "in", "--save", "out", "--model", write_red_detector(Path("red.onnx")))
    assert result.code == 1
    assert "expected a dehazer, got a detector" in result.err
