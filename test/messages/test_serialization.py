import numpy as np
import pytest
from builtin_interfaces.msg import Time
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Float32, Header
from support.tracks import make_tracked_detections
from vision_msgs.msg import Detection2DArray, LabelInfo
from visualization_msgs.msg import Marker, MarkerArray

from dyolo_ros.errors import FrameError
from dyolo_ros.messages import serialization
from dyolo_ros.messages.deserialization import deserialize_image
from dyolo_ros.messages.markers import serialize_markers
from dyolo_ros.perception.detections import Detections

CLASS_NAMES = ("a", "bus", "person", "Fußgänger", "traffic light")
HEADERS = [
    Header(stamp=Time(sec=-1 + index, nanosec=999_999_999), frame_id="é_optical"[:index])
    for index in range(9)
]


def make_random_detections(detection_count, *, with_positions):
    rng = np.random.default_rng(detection_count)
    xyxy = np.sort(rng.uniform(0, 2000, (detection_count, 2, 2)), axis=1).reshape(-1, 4).astype(np.float32)
    optional_fields = {
        "track_ids": 10 ** rng.integers(0, 9, detection_count),
        "positions": rng.normal(size=(detection_count, 3)),
        "covariances": rng.normal(size=(detection_count, 3, 3)),
    }
    scores = rng.random(detection_count, np.float32)
    class_ids = rng.integers(0, len(CLASS_NAMES), detection_count)
    return Detections(xyxy, scores, class_ids, CLASS_NAMES, **(optional_fields if with_positions else {}))


@pytest.mark.parametrize("detection_count", [0, 1, 40])
@pytest.mark.parametrize("header", HEADERS, ids=lambda header: header.frame_id)
def test_rclpy_deserializes_every_detection_field(header, detection_count):
    detections = make_random_detections(detection_count, with_positions=True)
    message = deserialize_message(serialization.serialize_detections(header, detections), Detection2DArray)
    assert message.header == header
    assert len(message.detections) == detection_count
    for index, detection in enumerate(message.detections):
        (result,), box = detection.results, detection.bbox
        centre = np.array([box.center.position.x, box.center.position.y])
        half_size = np.array([box.size_x, box.size_y]) / 2
        position = result.pose.pose.position
        assert (detection.header, detection.id) == (header, str(detections.track_ids[index]))
        assert result.hypothesis.class_id == detections.names[index]
        assert result.hypothesis.score == detections.scores[index]
        assert [*centre - half_size, *centre + half_size] == detections.xyxy[index].tolist()
        assert [position.x, position.y, position.z] == detections.positions[index].tolist()
        assert np.array_equal(result.pose.covariance.reshape(6, 6)[:3, :3], detections.covariances[index])
        assert (result.pose.pose.orientation.w, box.center.theta) == (1, 0)


def test_detection_without_a_position_has_unknown_variance():
    serialized = serialization.serialize_detections(
        HEADERS[3], make_random_detections(1, with_positions=False)
    )
    (detection,) = deserialize_message(serialized, Detection2DArray).detections
    assert detection.id == ""
    assert (detection.results[0].pose.covariance[::7] >= 1e6).all()


@pytest.mark.parametrize("header", HEADERS[:5], ids=lambda header: header.frame_id)
def test_rclpy_deserializes_label_info_visibility_and_image(header):
    label_info = deserialize_message(serialization.serialize_label_info(header, CLASS_NAMES, 0.25), LabelInfo)
    assert [(entry.class_id, entry.class_name) for entry in label_info.class_map] == list(
        enumerate(CLASS_NAMES)
    )
    assert (label_info.header, label_info.threshold) == (header, 0.25)
    assert deserialize_message(serialization.serialize_float32(0.75), Float32).data == 0.75
    pixels = np.arange(60, dtype=np.uint8).reshape(4, 5, 3)[:, :3]
    expected = Image(header=header, height=4, width=3, encoding="bgr8", step=9, data=pixels.tobytes())
    assert deserialize_message(serialization.serialize_image(header, pixels), Image) == expected


@pytest.mark.parametrize("header", HEADERS[:5], ids=lambda header: header.frame_id)
@pytest.mark.parametrize("encoding", ["", "rgb8", "mono8", "mono16", "yuv422_yuy2"])
def test_images_serialized_by_rclpy_are_deserialized(header, encoding):
    raw_image = Image(
        header=header, height=2, width=3, encoding=encoding, is_bigendian=1, step=7, data=b"pixels"
    )
    expected_header = ((header.stamp.sec, header.stamp.nanosec), header.frame_id)
    deserialized_image = deserialize_image(serialize_message(raw_image), compressed=False)
    assert deserialized_image == (expected_header, 2, 3, encoding, 1, 7, b"pixels")
    compressed_image = CompressedImage(header=header, format=encoding, data=b"jpeg")
    deserialized_image = deserialize_image(serialize_message(compressed_image), compressed=True)
    assert deserialized_image == (expected_header, encoding, b"jpeg")


def test_big_endian_message_is_deserialized():
    serialized = bytes.fromhex("00000000 00000005 00000006 00000002 6300 0000 00000004 706e6700 00000001 ff")
    assert deserialize_image(serialized, compressed=True) == (((5, 6), "c"), "png", b"\xff")


def test_message_truncated_at_any_offset_raises_frame_error():
    serialized = serialization.serialize_image(HEADERS[4], np.zeros((2, 2, 3), np.uint8))
    for length in range(len(serialized)):
        with pytest.raises(FrameError, match="truncated"):
            deserialize_image(serialized[:length], compressed=False)


@pytest.mark.parametrize("header", HEADERS, ids=lambda header: header.frame_id)
def test_markers_are_serialized_only_for_detections_with_a_position(header):
    detections = make_random_detections(3, with_positions=True)
    detections.covariances[:] = np.diag([0.0, 0.25, 4.0]), np.eye(3) * 1e6, np.eye(3)
    serialized = serialize_markers(header, detections, 2.5)
    delete_marker, *markers = deserialize_message(serialized, MarkerArray).markers
    assert (delete_marker.action, delete_marker.ns) == (Marker.DELETEALL, "")
    assert [(marker.id, marker.type) for marker in markers] == [
        (index, marker_type) for index in (0, 2) for marker_type in (Marker.SPHERE, Marker.TEXT_VIEW_FACING)
    ]
    ellipsoid, label = markers[:2]
    assert (ellipsoid.header, ellipsoid.lifetime.sec, ellipsoid.lifetime.nanosec) == (header, 2, 500_000_000)
    position, scale = ellipsoid.pose.position, ellipsoid.scale
    assert [position.x, position.y, position.z] == detections.positions[0].tolist()
    assert (scale.x, scale.y, scale.z, ellipsoid.pose.orientation.w) == (0.5, 2, 8, 1)
    assert label.text.startswith(f"{detections.names[0]} #{detections.track_ids[0]}\n")
    serialized = serialize_markers(header, make_random_detections(3, with_positions=False))
    assert len(deserialize_message(serialized, MarkerArray).markers) == 1


@pytest.mark.parametrize("header", HEADERS[:5], ids=lambda header: header.frame_id)
def test_markers_show_the_range_and_the_measured_velocity_of_each_track(header):
    detections = make_tracked_detections([(1, 0, 8.26), (0, 0, 41.7)], (0.5, 0, -3.04))
    detections.tracks.velocity_covariances[1] = 100 * np.eye(3)
    _, _, label, arrow, _, new_label = deserialize_message(
        serialize_markers(header, detections[:0]), MarkerArray
    ).markers
    assert (label.text, new_label.text) == ("car #7\n8.3 m\n-3.0 m/s", "Pedestrian #8\n42 m")
    assert (arrow.type, arrow.pose.position.z) == (Marker.ARROW, 8.26)
    assert [(point.x, point.z) for point in arrow.points] == [(0, 0), (0.5, -3.04)]
