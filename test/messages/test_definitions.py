"""The bundled message definitions, against the type hashes of the upstream packages' own definitions."""

import pytest

from dyolo_ros.bags.typestore import load_typestore

UPSTREAM_TYPE_HASHES = {
    "vision_msgs/msg/Detection2DArray": (
        "RIHS01_214274120007f4a683866481336b70310268cfa107aebe9d594a6acf75bda968"
    ),
    "vision_msgs/msg/Detection3DArray": (
        "RIHS01_793f5eab9595ac1c0da07873cc859db42eae51f0ee76056db8562515d830e018"
    ),
    "autoware_perception_msgs/msg/TrackedObjects": (
        "RIHS01_3559bd4e62ce8a4d96e32720c02bbe656cc090bb2b3f3f91f52a7c3ab095417a"
    ),
    "tier4_perception_msgs/msg/DetectedObjectsWithFeature": (
        "RIHS01_57ca7ba338d93c8174ea5a411ed093a01cd22df19c934ffb977103c98d697291"
    ),
    "tf2_msgs/msg/TFMessage": ("RIHS01_e369d0f05a23ae52508854b66f6aa0437f3449d652e8cbf22d5abe85d020f087"),
}


@pytest.mark.parametrize("message_type", UPSTREAM_TYPE_HASHES)
def test_bundled_definition_has_the_upstream_type_hash(message_type):
    assert load_typestore().hash_rihs01(message_type) == UPSTREAM_TYPE_HASHES[message_type]
