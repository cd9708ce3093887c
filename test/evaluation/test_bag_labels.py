import pytest
from support import bags
from support.labelled import RED_BOX, make_coco_json, write_text_file


def test_ground_truth_topic_is_matched_by_stamp(run_eval, write_bag):
    records = [
        bags.make_ground_truth_record(index, [("car", bags.get_red_box(index))]) for index in (50, 0, 7)
    ]
    delayed_records = [record._replace(log_time_ns=bags.START_TIME_NS * 2) for record in records]
    result = run_eval(write_bag(*delayed_records))
    assert (result.json["scored_frames"], result.accuracy["ap50"]) == (2, pytest.approx(1))
    assert "match no frame: 1" in result.err and "which are not scored: 1" in result.err
    assert "no labels have the stamp" in run_eval(write_bag(delayed_records[2])).err


@pytest.mark.parametrize(
    "indices_by_file_name",
    [
        {"frame_000002.png": 50, "frame_000000.png": 0},
        {"1.png": 0, "2.png": 25, "3.png": 50},
        {"1700000002500000000.png": 25},
        {"front_1700000005.000.jpg": 50, "front_1700000002.500.jpg": 25},
        {"mist-7.jpg": 0, "haze-3.jpg": 25, "fog-1.jpg": 50},
        {"drive_12.jpg": 50, "drive_10.jpg": 0, "drive_11.jpg": 25},
        {"1.png": 0, "3.png": 50},
    ],
    ids=["0-based", "1-based", "nanoseconds", "seconds", "list order", "shuffled", "sparse 1-based"],
)
def test_coco_images_are_matched_to_bag_frames(run_eval, write_bag, tmp_path, indices_by_file_name):
    content = make_coco_json(
        {name: [("car", bags.get_red_box(index))] for name, index in indices_by_file_name.items()}
    )
    result = run_eval(write_bag(), "--labels", write_text_file(tmp_path / "labels.json", content))
    assert (result.json["scored_frames"], result.accuracy["recall"]) == (len(indices_by_file_name), 1)


def test_coco_file_without_frame_mapping_is_rejected(run_eval, write_bag, tmp_path):
    label_path = write_text_file(tmp_path / "labels.json", make_coco_json({"fog-1.jpg": [("car", RED_BOX)]}))
    assert (
        "cannot match its 1 images to the bag's 3 frames" in run_eval(write_bag(), "--labels", label_path).err
    )
