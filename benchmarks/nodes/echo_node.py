"""Measures the overhead of DDS and rclpy: a node that publishes an empty result per frame, without decoding.

Arguments: the image topic and the detections topic.
"""

import sys
from contextlib import suppress

import rclpy
from rclpy.executors import ExternalShutdownException
from sensor_msgs.msg import CompressedImage, Image
from vision_msgs.msg import Detection2DArray

from dyolo_ros.messages.cdr import CdrWriter
from dyolo_ros.messages.deserialization import deserialize_image
from dyolo_ros.messages.topics import is_compressed


def run_echo_node(image_topic: str, detections_topic: str) -> None:
    """Publish an empty array on `detections_topic` for each message on `image_topic`, until SIGINT."""
    rclpy.init()
    node = rclpy.create_node("echo")
    publisher = node.create_publisher(Detection2DArray, detections_topic, 10)
    is_compressed_topic = is_compressed(image_topic)

    def on_image(serialized: bytes) -> None:
        header = deserialize_image(serialized, compressed=is_compressed_topic).header
        publisher.publish(CdrWriter().write_header(header).write_numbers("I", 0).to_bytes())

    node.create_subscription(
        CompressedImage if is_compressed_topic else Image, image_topic, on_image, 1, raw=True
    )
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(node)


if __name__ == "__main__":
    run_echo_node(*sys.argv[1:])
