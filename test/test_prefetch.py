from dyolo_ros.prefetch import prefetch_items


def test_prefetch_preserves_order_and_falsy_items():
    assert list(prefetch_items([0, None, [], 3])) == [0, None, [], 3]
    assert list(prefetch_items([])) == []
