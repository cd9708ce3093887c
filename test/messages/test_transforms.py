import math

import pytest
from support.transforms import (
    OPTICAL_ROTATION,
    make_optical_quaternion,
    make_pitch_quaternion,
    make_transform,
)

from dyolo_ros.errors import InputError
from dyolo_ros.messages.transforms import TransformTree


@pytest.mark.parametrize(
    "ground_transform", [make_transform("ground", "base", 0.3), make_transform("base", "ground", -0.3)]
)
def test_mount_is_computed_from_a_transform_chain_in_either_direction(ground_transform):
    tree = TransformTree()
    tree.add_transforms(
        [
            make_transform("/base", "camera", 1.2, make_pitch_quaternion(0.1)),
            make_transform("camera", "optical", 0, OPTICAL_ROTATION),
        ]
    )
    assert tree.compute_mount("optical", "ground") is None
    tree.add_transforms([ground_transform])
    mount = tree.compute_mount("/optical", "ground")
    assert mount.height == pytest.approx(1.5)
    assert mount.down == pytest.approx((0, math.cos(0.1), math.sin(0.1)))


def test_non_optical_frame_is_rejected():
    tree = TransformTree()
    tree.add_transforms([make_transform("ground", "camera", 1.5, make_pitch_quaternion(0.1))])
    with pytest.raises(InputError, match="optical"):
        tree.compute_mount("camera", "ground")


@pytest.mark.parametrize(("roll", "expected_rotation"), [(0, 0), (30, 0), (80, 90), (180, 180), (-95, 270)])
def test_rotation_is_the_roll_to_the_nearest_quarter_turn(roll, expected_rotation):
    tree = TransformTree()
    tree.add_transforms([make_transform("base", "optical", -0.1, make_optical_quaternion(roll))])
    assert tree.compute_rotation("optical", "base") == expected_rotation


@pytest.mark.parametrize("pitch", [0, 0.1, -0.3, 0.8])
def test_pitched_body_frame_gives_no_rotation(pitch):
    tree = TransformTree()
    tree.add_transforms([make_transform("base", "camera", 1.5, make_pitch_quaternion(pitch))])
    assert tree.compute_rotation("camera", "base") is None


def test_lookup_terminates_on_a_transform_cycle():
    tree = TransformTree()
    tree.add_transforms([make_transform("a", "b", 1), make_transform("b", "a", 1)])
    assert tree.compute_mount("a", "ground") is None
