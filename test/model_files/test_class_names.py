import pytest

from dyolo_ros.model_files.class_names import normalise_class_name


@pytest.mark.parametrize(
    ("expected", "aliases"),
    [
        ("person", ["Person", "PEDESTRIAN", " people "]),
        ("bicycle", ["Bicycle", "bike"]),
        ("motorbike", ["motorcycle", "Motorbike", "motor", "Motor_Cycle", "motor-bike"]),
        ("bus", ["Bus"]),
        ("traffic light", ["Traffic_Light", "traffic  light"]),
        ("rider", ["Rider"]),
    ],
)
def test_aliases_normalise_to_the_same_class_name(expected, aliases):
    assert {normalise_class_name(name) for name in [expected, *aliases]} == {expected}
