"""H.264 and H.265 topics in `replay` and `eval`."""

import json
import sys

import pytest
from support import bags
from support.video import encode_packets, get_moving_box

from dyolo_ros.messages.deserialization import COMPRESSED_IMAGE, COMPRESSED_VIDEO

TOPIC = "/front/image_raw/foxglove"


def make_video_records(codec, message_type, *, lost_indices=(), b_frame_count=0):
    """Return 12 frames with a keyframe every 4, without the packets at `lost_indices`."""
    records = []
    for packet_index, (index, packet) in enumerate(encode_packets(codec, 12, 4, b_frame_count=b_frame_count)):
        header = bags.make_header(index)
        fields = {"header": header, "timestamp": header["stamp"], "frame_id": "optical", "format": codec}
        if packet_index not in lost_indices:
            records.append(bags.make_record(TOPIC, message_type, packet_index, data=packet, **fields))
    return records


def get_result_indices(output_path):
    """Return the frame index of each array's stamp, after checking that its box is that frame's."""
    indices = []
    for _, array in bags.read_mcap(output_path)["/front/detections"]:
        stamp_ns = array.header.stamp.sec * 10**9 + array.header.stamp.nanosec
        indices.append((stamp_ns - bags.START_TIME_NS) // bags.FRAME_PERIOD_NS)
        assert array.detections[0].bbox.center.position.x == pytest.approx(80 + 4 * indices[-1], abs=1.5)
    return indices


@pytest.mark.parametrize("codec", ["h264", "h265"])
@pytest.mark.parametrize("message_type", [COMPRESSED_IMAGE, COMPRESSED_VIDEO])
def test_lost_packet_gives_no_array_until_the_next_keyframe(run_replay, tmp_path, codec, message_type):
    records = make_video_records(codec, message_type, lost_indices=[5])
    result = run_replay(bags.write_mcap(tmp_path / "in.mcap", records))
    assert get_result_indices(result.output_path) == [0, 1, 2, 3, 4, 8, 9, 10, 11]
    visibilities = [message.data for _, message in bags.read_mcap(result.output_path)["/front/visibility"]]
    assert [index for index, visibility in enumerate(visibilities) if visibility == 0] == [5, 6]
    assert result.code == 1 and "until the next keyframe" in " ".join(result.err.split())


@pytest.mark.parametrize(("write_bag", "name"), [(bags.write_sqlite, "in.db3"), (bags.write_ros1, "in.bag")])
def test_recording_that_starts_between_keyframes_succeeds(run_replay, tmp_path, write_bag, name):
    records = make_video_records("h264", COMPRESSED_VIDEO, lost_indices=[0, 1])
    result = run_replay(write_bag(tmp_path / name, records), output_name="out.mcap")
    assert get_result_indices(result.output_path) == list(range(4, 12))
    assert result.code == 0 and "2 before the first keyframe" in result.err


def test_b_frames_all_get_results_in_display_order(dyolo, run_replay, model_path, tmp_path):
    records = make_video_records("h264", COMPRESSED_IMAGE, b_frame_count=2)
    records += [bags.make_ground_truth_record(index, [("car", get_moving_box(index))]) for index in range(12)]
    source = bags.write_mcap(tmp_path / "in.mcap", records)
    assert get_result_indices(run_replay(source).output_path) == list(range(12))
    result = dyolo(
        "eval", source, "--model", model_path, "--json", tmp_path / "out.json", "--fail-under", 0.99
    )
    assert (result.code, json.loads((tmp_path / "out.json").read_text())["scored_frames"]) == (0, 12)


def test_without_the_extra_the_error_names_the_codec_and_the_fix(run_replay, tmp_path, monkeypatch):
    source = bags.write_mcap(tmp_path / "in.mcap", make_video_records("h264", COMPRESSED_IMAGE))
    monkeypatch.setitem(sys.modules, "av", None)
    result = run_replay(source)
    assert result.code == 1
    assert "H.264 video requires the `video` extra: run `pip install av`" in " ".join(result.err.split())
