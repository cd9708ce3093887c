from functools import partial

import pytest
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import CameraInfo, RegionOfInterest
from support.transforms import OPTICAL_ROTATION, make_transform

from dyolo_ros.choices import Rectification
from dyolo_ros.errors import InputError
from dyolo_ros.messages.camera_info import CalibrationCache, MountCache, parse_camera_info

CAMERA_MATRIX = (500.0, 0.0, 320.0, 0.0, 500.0, 240.0, 0.0, 0.0, 1.0)


@pytest.mark.parametrize(
    ("topic", "is_rectified"),
    [
        ("/a/image_raw", False),
        ("/direct/image", False),
        ("/a/image_rect_color", True),
        ("/a/rect/image", True),
        ("/a/image_undistorted", True),
        ("/a/image_unrectified", False),
    ],
)
def test_camera_info_fields_are_copied_to_the_calibration(topic, is_rectified):
    roi = RegionOfInterest(x_offset=1, y_offset=2, width=30, height=40)
    camera_info = CameraInfo(width=640, height=480, k=CAMERA_MATRIX, binning_x=2, binning_y=4, roi=roi)
    calibration = parse_camera_info(camera_info, topic)
    assert (calibration.width, calibration.height, calibration.k) == (640, 480, CAMERA_MATRIX)
    assert (calibration.binning, calibration.roi, calibration.rectified) == (
        (2, 4),
        (1, 2, 30, 40),
        is_rectified,
    )


@pytest.mark.parametrize("topic", ["/image_raw", "/image_rect"])
def test_explicit_rectification_overrides_the_topic_name(topic):
    camera_info = CameraInfo(
        width=640, height=480, k=CAMERA_MATRIX, d=[-0.3, 0.1], distortion_model="plumb_bob"
    )
    assert parse_camera_info(camera_info, topic).alternative is not None
    for rectification in (Rectification.RAW, Rectification.RECTIFIED):
        calibration = CalibrationCache(topic, rectification).update_calibration(
            bytes(16), lambda: camera_info
        )
        assert calibration.rectified == (rectification is Rectification.RECTIFIED)
        assert calibration.alternative is None


def test_uncalibrated_camera_info_is_rejected():
    with pytest.raises(InputError, match="not calibrated"):
        parse_camera_info(CameraInfo(width=640, height=480), "/image")


def serialize_camera_info(stamp_seconds, **fields):
    camera_info = CameraInfo(width=640, height=480, **fields)
    camera_info.header.stamp.sec = camera_info.header.stamp.nanosec = stamp_seconds
    return serialize_message(camera_info)


def update_cache(cache, serialized):
    return cache.update_calibration(serialized, partial(deserialize_message, serialized, CameraInfo))


def test_calibration_cache_parses_only_when_fields_after_the_stamp_change():
    cache = CalibrationCache("/image")
    serialized = serialize_camera_info(1, k=CAMERA_MATRIX)
    calibration = update_cache(cache, serialized)
    assert calibration.k == CAMERA_MATRIX
    # Reuse the body, because rclpy leaves alignment padding uninitialised.
    assert update_cache(cache, serialize_camera_info(2**30)[:12] + serialized[12:]) is calibration
    assert update_cache(cache, serialize_camera_info(1, k=CAMERA_MATRIX, binning_x=2)).binning[0] == 2


@pytest.mark.parametrize(
    "invalid_message",
    [serialize_camera_info(1), serialize_camera_info(1)[:30]],
    ids=["uncalibrated", "truncated"],
)
def test_invalid_camera_info_clears_the_calibration_and_warns_once(invalid_message, caplog):
    cache, valid_message = CalibrationCache("/image"), serialize_camera_info(1, k=CAMERA_MATRIX)
    update_cache(cache, valid_message)
    assert [update_cache(cache, invalid_message) for _ in range(2)] == [None, None]
    assert caplog.messages == [f"/image: ranging disabled: {cache.error_message}"]
    assert update_cache(cache, valid_message).k == CAMERA_MATRIX
    assert cache.error_message is None


def test_mount_cache_reports_an_unconnected_frame_once_and_is_invalidated_by_new_transforms():
    messages = []
    cache = MountCache("ground", on_unconnected=messages.append)
    cache.add_transforms([make_transform("base_link", "lidar", 1.5)])
    assert [cache.get_mount("optical") for _ in range(2)] == [None, None]
    cache.add_transforms([make_transform("ground", "optical", 1.5, OPTICAL_ROTATION)])
    assert cache.get_mount("optical").height == pytest.approx(1.5)
    (message,) = messages
    assert "'optical'" in message
    assert message.endswith("Frames in /tf_static: base_link, lidar")


def test_mount_cache_warns_once_for_an_invalid_pose(caplog):
    cache = MountCache("ground")
    cache.add_transforms([make_transform("ground", "camera", 1.5)])
    assert [cache.get_mount("camera") for _ in range(2)] == [None, None]
    (warning,) = caplog.messages
    assert "not the optical frame" in warning
