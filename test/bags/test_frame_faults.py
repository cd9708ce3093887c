"""In a replay, a frame without a scene gets no array, and a degraded one a lower visibility."""

import numpy as np
import pytest
from support import bags, frame_faults
from support.photographs import read_photograph

from dyolo_ros.bags import typestore

PHOTOGRAPH = read_photograph(frame_faults.WIDTH, frame_faults.HEIGHT)


@pytest.fixture
def replay_records(run_replay, tmp_path):
    """Provide a function that returns a replay's visibilities, array count and error output."""

    def replay_bag(records):
        result = run_replay(bags.write_mcap(tmp_path / "in.mcap", records))
        topics = bags.read_mcap(result.output_path)
        visibilities = [message.data for _, message in topics["/front/visibility"]]
        return visibilities, len(topics["/front/detections"]), result.err

    return replay_bag


@pytest.mark.parametrize("name", [*frame_faults.RAW_FAULTS, "torn JPEG"])
def test_corrupt_frame_gets_no_array_and_its_cause_is_logged(replay_records, name):
    if name in frame_faults.RAW_FAULTS:
        get_fields, expected_cause = frame_faults.RAW_FAULTS[name]
        fields = {"header": bags.make_header(1), **get_fields(PHOTOGRAPH)}
        records = [
            bags.make_image_record(0),
            bags.make_record("/front/image_raw", typestore.IMAGE, 1, **fields),
        ]
    else:
        expected_cause, data = "corrupt or truncated", frame_faults.make_jpeg_with_lost_data(PHOTOGRAPH)
        records = [bags.make_compressed_image_record(0), bags.make_compressed_image_record(1, data)]
    visibilities, array_count, error_output = replay_records(records)
    assert ([visibility > 0 for visibility in visibilities], array_count) == ([True, False], 1)
    assert expected_cause in " ".join(error_output.split())


@pytest.mark.parametrize(
    "images",
    [
        [frame_faults.cover_left_third(PHOTOGRAPH)],
        [np.rot90(PHOTOGRAPH)],
        [frame_faults.add_sensor_noise(PHOTOGRAPH, seed) for seed in (0, 1)] * 2,
    ],
    ids=["obstructed", "rotated", "frozen"],
)
def test_degraded_frame_gets_an_array_and_lower_visibility(replay_records, images):
    records = [bags.make_image_record(index, image) for index, image in enumerate([PHOTOGRAPH, *images])]
    visibilities, array_count, _ = replay_records(records)
    assert array_count == len(records)
    assert 0 < visibilities[-1] < 0.7 * visibilities[0]


@pytest.mark.parametrize(("delay_seconds", "expected_ratio"), [(0.2, 1), (30, 0.25), (10**8, 1)])
def test_old_stamp_lowers_visibility_unless_the_clocks_are_unrelated(
    replay_records, delay_seconds, expected_ratio
):
    records = [bags.make_image_record(index, PHOTOGRAPH) for index in (0, 1)]
    records[1] = records[1]._replace(log_time_ns=records[1].log_time_ns + round(delay_seconds * 1e9))
    visibilities, array_count, _ = replay_records(records)
    assert (visibilities[1] / visibilities[0], array_count) == (pytest.approx(expected_ratio), 2)
