import numpy as np
import pytest
from support import bags
from support.detectors import make_scene

from dyolo_ros.imaging.media_files import VideoReader


def test_each_frame_produces_node_messages_with_its_stamp(run_replay, source_bag):
    result = run_replay(source_bag)
    assert result.code == 0
    assert result.out.startswith("5 frames processed")
    topics = bags.read_mcap(result.output_path)
    assert topics.keys() == {
        "/front/detections",
        "/front/rois",
        "/front/visibility",
        "/dyolo_perception/label_info",
    }
    assert len(topics["/front/detections"]) == len(topics["/front/visibility"]) == 5
    for index, (log_time_ns, array) in enumerate(topics["/front/detections"]):
        assert log_time_ns == bags.START_TIME_NS + index * bags.FRAME_PERIOD_NS + bags.LOG_DELAY_NS
        assert array.header.stamp.nanosec == index * bags.FRAME_PERIOD_NS
        assert array.header.frame_id == "optical"
        (car,) = array.detections
        assert (car.results[0].hypothesis.class_id, car.id) == ("car", "1")
        assert car.bbox.center.position.x == pytest.approx(80 + 2 * index, abs=1)
    assert topics["/dyolo_perception/label_info"][0][1].class_map[0].class_name == "car"


def test_colliding_source_topic_is_copied_to_recorded_namespace(run_replay, tmp_path):
    records = [
        bags.make_image_record(0),
        bags.make_ground_truth_record(0, [("bus", (0, 0, 9, 9))], "/front/detections"),
    ]
    topics = bags.read_mcap(run_replay(bags.write_mcap(tmp_path / "in.mcap", records), "--copy").output_path)
    for topic, name in (("/front/detections", "car"), ("/recorded/front/detections", "bus")):
        assert [array.detections[0].results[0].hypothesis.class_id for _, array in topics[topic]] == [name]


def test_camera_info_and_tf_apply_from_first_frame(run_replay, tmp_path):
    def compute_ranges(name, extra_records, *options):
        source = bags.write_mcap(
            tmp_path / f"{name}.mcap", [bags.make_image_record(0), bags.make_image_record(2), *extra_records]
        )
        output_path = run_replay(source, *options, output_name=name).output_path
        arrays = bags.read_mcap(output_path)["/front/detections"]
        return [array.detections[0].results[0].pose.pose.position.z for _, array in arrays]

    camera_info = bags.make_camera_info_record(1)
    assert compute_ranges("none", []) == [0, 0]
    height_ranges = compute_ranges("info", [camera_info])
    tf_ranges = compute_ranges("tf", [camera_info, bags.make_static_transform_record(3, 1.2)])
    assert 4 < height_ranges[0] < 8
    assert tf_ranges[0] != pytest.approx(height_ranges[0], rel=0.01)
    assert tf_ranges == pytest.approx(compute_ranges("given", [camera_info], "--camera-height", 1.2))
    _, markers = bags.read_mcap(tmp_path / "tf")["/front/detections/markers"][0]
    assert markers.markers[1].pose.position.z == pytest.approx(tf_ranges[0], rel=0.05)  # of the track
    zoomed_ranges = compute_ranges(
        "zoom", [bags.make_camera_info_record(0), bags.make_camera_info_record(1, focal_length=600.0)]
    )
    assert zoomed_ranges[1] == pytest.approx(2 * zoomed_ranges[0], rel=0.1)


def test_topic_selection_excludes_depth_duplicate_and_output_images(run_replay, tmp_path):
    records = [
        bags.make_image_record(0),
        bags.make_compressed_image_record(0),
        bags.make_compressed_image_record(0, topic="/rear/image_raw/compressed"),
        bags.make_image_record(0, np.ones((8, 8), np.uint16), "/depth/image_raw", "16UC1"),
        bags.make_image_record(0, topic="/front/detections/image"),
    ]
    source = bags.write_mcap(tmp_path / "in.mcap", records)
    result = run_replay(source, "--video", tmp_path / "v.mp4")
    assert "cameras: /front/image_raw, /rear/image_raw/compressed\n" in result.err
    assert len(list(VideoReader(tmp_path / "v-rear-image_raw-compressed.mp4"))) == 1
    rear_result = run_replay(
        source, "--camera", "rear/image_raw/compressed", "--output-prefix", "/back", output_name="rear"
    )
    rear_topics = bags.read_mcap(rear_result.output_path)
    assert {name for name in rear_topics if "detections" in name} == {"/back/detections"}
    missing_topic_result = run_replay(source, "--camera", "/side", output_name="side")
    assert (missing_topic_result.code, missing_topic_result.output_path.exists()) == (1, False)
    assert "/rear/image_raw/compressed" in missing_topic_result.err


def test_video_contains_every_frame_at_camera_frame_rate(run_replay, source_bag, tmp_path):
    run_replay(source_bag, "--video", tmp_path / "drive.mp4")
    video = VideoReader(tmp_path / "drive.mp4")
    frames = list(video)
    assert (video.frame_rate, len(frames)) == (10, 5)
    difference = np.abs(frames[0].astype(int) - make_scene(box=bags.get_red_box(0)))
    assert difference[60, 60].max() > 60  # a pixel on the box's outline


@pytest.mark.parametrize(
    ("invalid_record", "expected_exit_code"),
    [
        (bags.make_image_record(1, np.zeros((192, 320, 3), np.uint8)), 0),
        (bags.make_image_record(1, encoding="unsupported"), 1),
        (bags.make_image_record(1)._replace(data=b"\0\1\0\0"), 1),
    ],
    ids=["blank", "unknown encoding", "truncated"],
)
def test_failed_frame_produces_zero_visibility_and_no_detection_array(
    run_replay, tmp_path, invalid_record, expected_exit_code
):
    result = run_replay(
        bags.write_mcap(
            tmp_path / "in.mcap", [bags.make_image_record(0), invalid_record, bags.make_image_record(2)]
        )
    )
    topics = bags.read_mcap(result.output_path)
    assert [len(array.detections) for _, array in topics["/front/detections"]] == [1, 1]
    assert [message.data > 0 for _, message in topics["/front/visibility"]] == [True, False, True]
    assert result.code == expected_exit_code
    assert "/front/image_raw, frame 1" in result.err


def test_truncated_bag_is_replayed_up_to_last_complete_message(run_replay, tmp_path):
    source = bags.write_mcap(
        tmp_path / "in" / "in_0.mcap", map(bags.make_image_record, range(5)), use_chunking=False
    )
    source.write_bytes(source.read_bytes()[:-100_000])
    result = run_replay(source.parent)
    assert (result.code, len(bags.read_mcap(result.output_path)["/front/detections"])) == (0, 4)
    assert "in_0.mcap is truncated or corrupt after the message at 1700000000.305 s" in result.err
