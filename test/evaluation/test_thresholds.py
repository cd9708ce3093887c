import pytest
from support import bags


@pytest.mark.parametrize(
    ("options", "expected_exit_code"),
    [
        (["--fail-under", "0.7", "--fail-under", "recall=0.75", "--max-latency", "1e6"], 0),
        (["--fail-under", "0.8"], 3),
        (["--fail-under", "precision=0.1", "--min-score", "0.95"], 3),
        (["--max-latency", "0"], 3),
        (["--fail-under", "70"], 1),
        (["--fail-under", "nan"], 1),
        (["--fail-under", "speed=0.5"], 1),
    ],
)
def test_thresholds_set_exit_code(run_eval, car_dataset, options, expected_exit_code):
    assert run_eval(car_dataset, *options).code == expected_exit_code


def test_minimum_fails_when_few_labelled_frames_are_scored(run_eval, write_bag):
    label_records = [
        bags.make_ground_truth_record(index, [("car", bags.get_red_box(index))]) for index in (0, 7, 8)
    ]
    result = run_eval(write_bag(*label_records), "--fail-under", "0.5")
    assert (result.code, result.accuracy["ap50"]) == (3, pytest.approx(1))
    assert "only 1 of 3 labelled frames" in result.err
