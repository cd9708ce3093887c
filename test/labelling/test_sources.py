from dyolo_ros.labelling.sources import create_selection_filter

START_NS, PERIOD_NS = 1_700_000_000 * 10**9, 40_000_000


def find_accepted_indices(frame_filter):
    return [index for index in range(100) if frame_filter("camera", START_NS + index * PERIOD_NS)]


def test_selection_filter_accepts_the_selected_frame_and_its_subsampled_context():
    seconds = [(START_NS + 50 * PERIOD_NS) / 10**9]
    assert find_accepted_indices(create_selection_filter(seconds, includes_context=False)) == [50]
    assert find_accepted_indices(create_selection_filter(seconds, includes_context=True)) == [
        *range(36, 65, 2)
    ]
