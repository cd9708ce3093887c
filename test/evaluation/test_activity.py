"""`dyolo eval` on recordings without labels."""

import numpy as np
import pytest
from support import bags
from support.detectors import make_scene, write_constant_detector

from dyolo_ros.imaging.media_files import open_video_writer


def test_video_reports_classes_faults_tracks_and_disagreements(run_eval, tmp_path):
    with open_video_writer(tmp_path / "drive.mp4", 10) as write_frame:
        for index in range(12):
            write_frame(make_scene(box=bags.get_red_box(index)) * (index not in (0, 9, 10)))
    other_model = write_constant_detector(tmp_path / "other.onnx", [[140, 20, 20, 20, 0.9]], ("Car",))
    result = run_eval(tmp_path / "drive.mp4", "--model", other_model, "--report", tmp_path / "report.html")
    assert result.code == 0
    activity = result.json["activities"]["drive.mp4"]
    assert activity["objects_by_class"] == {"car": [None, *[1] * 8, None, None, 1]}
    assert activity["disagreements"] == {"other": [None, *[2] * 8, None, None, 2]}
    assert activity["faults"] == [{"fault": "blank", "start_seconds": 0, "end_seconds": 1, "frame_count": 3}]
    [track] = activity["tracks"].values()
    assert (track["class_name"], track["end_seconds"]) == ("car", 1.1)
    assert "unknown: requires a calibration" in result.out
    page = (tmp_path / "report.html").read_text()
    assert all(
        text in page for text in ("from other but not red", "from red but not other", "frame 0, 0.0 s")
    )


def test_approaching_car_gives_smallest_time_to_collision_with_a_picture(run_eval, tmp_path):
    records = [bags.make_camera_info_record(0)]
    for index, distance in enumerate(np.linspace(12, 4.5, 16)):  # 5 m/s
        half_width, half_height = round(270 / distance), round(225 / distance)
        box = 160 - half_width, 96 - half_height, 160 + half_width, 96 + half_height
        records.append(bags.make_image_record(index, make_scene(box=box)))
    result = run_eval(bags.write_mcap(tmp_path / "a.mcap", records), "--report", tmp_path / "report.html")
    smallest_time = min(filter(None, result.json["activities"]["/front/image_raw"]["times_to_collision"]))
    assert smallest_time == pytest.approx(0.9, abs=0.4)
    assert " s to collision<small>/front/image_raw, frame 15" in (tmp_path / "report.html").read_text()
