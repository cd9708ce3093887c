import signal
import subprocess
import sys
import time

import cv2
import pytest
from rosbags.highlevel import AnyReader
from ruamel.yaml import YAML
from support import bags
from support.detectors import make_scene

from dyolo_ros.bags.reader import BagReader


def read_with_rosbags(path):
    """Return the messages of each topic, deserialized by `rosbags` with the definitions in the bag."""
    topics = {}
    with AnyReader([path]) as reader:
        for connection, _, data in reader.messages():
            topics.setdefault(connection.topic, []).append(reader.deserialize(data, connection.msgtype))
    return topics


def test_output_is_deterministic(run_replay, source_bag):
    first, second = (
        run_replay(source_bag, output_name=f"{name}/out").output_path / "out.mcap" for name in "ab"
    )
    assert first.read_bytes() == second.read_bytes()


def test_metadata_is_compatible_with_humble_and_jazzy(run_replay, source_bag):
    metadata_path = run_replay(source_bag).output_path / "metadata.yaml"
    metadata = YAML(typ="safe").load(metadata_path)["rosbag2_bagfile_information"]
    topics = {
        entry["topic_metadata"]["name"]: entry["topic_metadata"]
        for entry in metadata["topics_with_message_count"]
    }
    assert metadata["version"] == 8
    assert "durability: 1" in topics["/dyolo_perception/label_info"]["offered_qos_profiles"]
    assert topics["/front/detections"]["offered_qos_profiles"] == ""
    assert topics["/front/detections"]["type_description_hash"].startswith("RIHS01_214274120007f4a6")


@pytest.mark.parametrize(
    ("write_bag", "source_name", "output_name", "storage_file"),
    [
        (bags.write_mcap, "in.mcap", "out", "out/out.mcap"),
        (bags.write_mcap, "in.mcap", "out.mcap", "out.mcap"),
        (bags.write_sqlite, "in.db3", "out", "out/out.db3"),
        (bags.write_sqlite, "in.db3", "out.db3", "out.db3"),
        (bags.write_ros1, "in.bag", "out.bag", "out.bag"),
    ],
)
def test_storage_format_is_preserved_and_copied_topics_are_readable(
    run_replay, tmp_path, write_bag, source_name, output_name, storage_file
):
    records = [
        record
        for index in range(3)
        for record in (bags.make_compressed_image_record(index), bags.make_camera_info_record(index))
    ]
    result = run_replay(write_bag(tmp_path / source_name, records), "--copy", output_name=output_name)
    assert (tmp_path / storage_file).is_file()
    assert sorted(path.name for path in tmp_path.iterdir()) == [source_name, output_name]
    topics = read_with_rosbags(result.output_path)
    assert [array.detections[0].bbox.size_y for array in topics["/front/detections"]] == [80] * 3
    assert topics["/front/detections"][2].detections[0].results[0].pose.pose.position.z > 1
    assert [image.format for image in topics["/front/image_raw/compressed"]] == ["png"] * 3


def test_topic_without_definition_is_copied_unchanged(run_replay, tmp_path):
    radar_record = bags.Record("/radar", "acme/msg/Echo", bags.START_TIME_NS, b"\0\1\0\0echo")
    result = run_replay(
        bags.write_sqlite(tmp_path / "in.db3", [radar_record, bags.make_image_record(0)]), "--copy"
    )
    with BagReader(result.output_path) as bag:
        assert [(message.topic.type, message.data) for message in bag.read_messages({"/radar"})] == [
            (radar_record.type, radar_record.data)
        ]


def test_ros1_source_produces_mcap_output_and_rejects_copy(run_replay, tmp_path):
    source = bags.write_ros1(tmp_path / "in.bag", [bags.make_image_record(0)])
    assert "specify a .bag file for --out" in run_replay(source, "--copy").err
    assert len(bags.read_mcap(run_replay(source).output_path)["/front/detections"]) == 1


def test_existing_files_are_not_overwritten(run_replay, source_bag, tmp_path):
    (video := tmp_path / "old.mp4").write_text("old")
    original_content = source_bag.read_bytes()
    for result in (
        run_replay(source_bag, output_name=source_bag.name),
        run_replay(source_bag, output_name="."),
        run_replay(source_bag, "--video", video),
    ):
        assert result.code == 1
        assert "never overwritten" in result.err
    assert "would become a part of the bag" in run_replay(tmp_path, output_name="more.mcap").err
    assert "would become a part of the bag" in run_replay(tmp_path, output_name="more.MCAP").err
    assert (source_bag.read_bytes(), video.read_text()) == (original_content, "old")
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("write_bag", "suffix", "signal_number"),
    [
        (bags.write_sqlite, ".db3", signal.SIGINT),
        (bags.write_mcap, ".mcap", signal.SIGTERM),
        (bags.write_mcap, ".mcap", signal.SIGKILL),
    ],
)
def test_termination_signal_leaves_readable_bag(tmp_path, model_path, write_bag, suffix, signal_number):
    frame_count, output_path = 20_000, tmp_path / "out"
    source = write_bag(
        tmp_path / f"in{suffix}",
        [bags.make_compressed_image_record(0, cv2.imencode(".png", make_scene()[::8, ::8])[1].tobytes())]
        * frame_count,
    )
    script = "import sys; sys.modules.update(rclpy=None, faster_coco_eval=None, jinja2=None)\n"
    script += "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    script += "from dyolo_ros.commands.main import main; main()"
    with subprocess.Popen(
        [sys.executable, "-c", script, "replay", source, "--out", output_path, "--model", model_path]
    ) as process:
        storage_file, deadline = output_path / f"out{suffix}", time.monotonic() + 120
        while not (storage_file.exists() and storage_file.stat().st_size > 100_000):
            assert process.poll() is None and time.monotonic() < deadline
            time.sleep(0.02)
        process.send_signal(signal_number)
    if signal_number == signal.SIGKILL:
        with BagReader(output_path) as bag:
            assert 100 <= bag.get_message_count("/front/detections") < frame_count
    else:
        assert process.returncode == 128 + signal_number
        topics = read_with_rosbags(output_path)
        assert 100 <= len(topics["/front/detections"]) == len(topics["/front/visibility"]) < frame_count
