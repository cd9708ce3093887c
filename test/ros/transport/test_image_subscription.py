"""Video topics through DDS. The node first subscribes to /side/image_raw as an Image topic."""

import pytest
from sensor_msgs.msg import CompressedImage
from std_msgs.msg import Header
from support.ros_graph import ERROR, SimulatedCamera, get_xyxy
from support.video import encode_packets, get_moving_box
from vision_msgs.msg import Detection2DArray

from dyolo_ros.ros.transport import graph

TOPIC = "/side/image_raw"


class VideoCamera:
    """Publishes the packets of 24 frames with a keyframe every 8. A frame's stamp is its index."""

    def __init__(self, client, codec, message_class):
        self._client, self._codec, self._message_class = client, codec, message_class
        self._packets = dict(encode_packets(codec, 24, 8))
        self._publisher = client.create_matched_publisher(message_class, TOPIC)
        self._results = client.collect_messages(Detection2DArray, "/side/detections")
        client.wait_until(lambda: self._results, lambda: self.send_packets([0]))

    def send_packets(self, indices):
        for index in indices:
            header = Header(frame_id="optical")
            header.stamp.sec = index
            fields = {"timestamp": header.stamp, "frame_id": header.frame_id}
            fields = {"header": header} if self._message_class is CompressedImage else fields
            self._publisher.publish(
                self._message_class(format=self._codec, data=self._packets[index], **fields)
            )

    def wait_for_frame(self, index):
        """Wait for the result of the frame at `index`, and return the boxes of all results by index."""
        self._client.wait_until(lambda: self._results[-1].header.stamp.sec == index)
        return {result.header.stamp.sec: get_xyxy(result.detections[0]) for result in self._results}


@pytest.mark.parametrize(("codec", "type_name"), [("h264", "Image"), ("h265", "Image"), ("h264", "Video")])
def test_every_packet_is_decoded_and_a_loss_fails_until_the_next_keyframe(
    node_process, client, codec, type_name
):
    message_class = CompressedImage
    if type_name == "Video":
        message_class = pytest.importorskip(
            "foxglove_msgs.msg", reason="foxglove_msgs has no wheel"
        ).CompressedVideo
    camera = VideoCamera(client, codec, message_class)
    camera.send_packets(range(1, 11))  # a burst, of which the node drops frames
    camera.wait_for_frame(10)
    camera.send_packets(range(12, 16))
    client.wait_for_status(TOPIC, ERROR, "no result until the next keyframe")
    camera.send_packets(range(16, 20))
    for index, xyxy in camera.wait_for_frame(19).items():
        assert not 10 < index < 16
        assert xyxy == pytest.approx(get_moving_box(index), abs=2.5)


def test_raw_publisher_can_replace_a_video_publisher(node_process, client):
    publisher = client.create_matched_publisher(CompressedImage, TOPIC)
    client.node.destroy_publisher(publisher)
    assert SimulatedCamera(client, TOPIC, "/side/detections").send_and_wait().detections


def test_diagnostic_names_the_missing_message_package(client, monkeypatch):
    foxglove_messages = pytest.importorskip("foxglove_msgs.msg", reason="foxglove_msgs has no wheel")
    client.node.create_publisher(foxglove_messages.CompressedVideo, "/video", 1)
    client.wait_until(lambda: graph.find_readable_types(client.node, "/video"))
    monkeypatch.setattr(graph, "import_message_class", lambda type_name: None)
    assert "ros-$ROS_DISTRO-foxglove-msgs" in graph.diagnose_missing_frames(client.node, "/video")
