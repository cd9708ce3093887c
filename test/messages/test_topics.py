import pytest

from dyolo_ros.errors import InputError
from dyolo_ros.messages.topics import build_camera_topics


@pytest.mark.parametrize(
    ("image_topics", "output_prefixes", "expected"),
    [
        (["/front/image_raw", "/rear/image_raw/compressed"], [], ["/front/detections", "/rear/detections"]),
        (["/image", "image"], [], ["/detections", "detections"]),
        (["/stereo/left", "/stereo/right"], [], ["/stereo/left/detections", "/stereo/right/detections"]),
        (["/a/raw", "/a/raw/compressed"], [], ["/a/raw/detections", "/a/raw/compressed/detections"]),
        (["/a/left", "/a/right"], ["", "/b/"], ["/a/detections", "/b/detections"]),
        (["/a/left", "/b/right"], ["", "/a"], ["/a/left/detections", "/a/detections"]),
    ],
)
def test_output_topics_are_unique_across_cameras(image_topics, output_prefixes, expected):
    assert [
        camera.detections for camera in build_camera_topics(image_topics, output_prefixes=output_prefixes)
    ] == expected


def test_camera_info_topic_defaults_to_the_image_namespace():
    cameras = build_camera_topics(["/a/image/compressed", "/b/image"], camera_info_topics=["", "/lens"])
    assert [camera.camera_info for camera in cameras] == ["/a/camera_info", "/lens"]


@pytest.mark.parametrize(
    ("image_topics", "output_prefixes", "expected_error"),
    [
        (["/a/image", "/a/image"], [], "listed twice"),
        (["/a/image", "/b/image"], ["/c"], "one entry per camera"),
        (["/a/image", "/b/image"], ["/c", "/c/"], "two cameras would publish on /c/detections"),
    ],
)
def test_duplicate_topics_and_wrong_prefix_count_are_rejected(image_topics, output_prefixes, expected_error):
    with pytest.raises(InputError, match=expected_error):
        build_camera_topics(image_topics, output_prefixes=output_prefixes)
