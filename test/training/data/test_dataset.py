import pytest

from dyolo_training.data.dataset import split_validation_items


@pytest.mark.parametrize(("item_count", "fraction"), [(1, 0.5), (20, 0.1), (5000, 0.1), (50, 0)])
def test_validation_split_is_disjoint_and_has_the_requested_fraction(item_count, fraction):
    training_items, validation_items = split_validation_items(range(item_count), fraction)
    assert sorted(training_items + validation_items) == list(range(item_count))
    assert training_items
    assert len(validation_items) == pytest.approx(int(item_count * fraction), rel=0.1)
