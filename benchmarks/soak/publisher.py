"""A 1920x1080 camera at 30 Hz: `python -m benchmarks.soak.publisher NAMESPACE reliable|best-effort`."""

import sys
import time
from itertools import cycle

import numpy as np
import rclpy
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from benchmarks.common.camera_info import create_camera_info
from benchmarks.common.frames import FULL_HD_SIZE, load_street_frames
from dyolo_ros.messages.serialization import serialize_image
from dyolo_ros.ros.context import open_ros_context
from dyolo_ros.ros.transport.subscription import Qos

FRAME_RATE_HZ = 30
CORRUPT_FRAME_ID = "corrupt"
_CORRUPT_FRAME_PERIOD = 100  # frames


def publish_frames(namespace: str, reliability: str) -> None:
    """Publish in `namespace` until the process is killed. `reliability` is "reliable" or "best-effort"."""
    frames = load_street_frames(FULL_HD_SIZE, 8)
    camera_info = create_camera_info(FULL_HD_SIZE)
    rng = np.random.default_rng(0)
    with open_ros_context():
        node = rclpy.create_node("soak_camera", namespace=namespace)
        profile = Qos(reliable=reliability == "reliable").to_profile()
        image_publisher = node.create_publisher(Image, "image_raw", profile)
        camera_info_publisher = node.create_publisher(CameraInfo, "camera_info", profile)
        for frame_number, frame in enumerate(cycle([*frames, *frames[-2:0:-1]]), 1):  # no scene cut
            time.sleep(-time.monotonic() % (1 / FRAME_RATE_HZ))
            header = Header(stamp=node.get_clock().now().to_msg(), frame_id="camera")
            camera_info_publisher.publish(camera_info)
            frame[:8, :8] = rng.integers(0, 256, 3)  # the node publishes no tracks for a repeated frame
            corruption_count, remainder = divmod(frame_number, _CORRUPT_FRAME_PERIOD)
            if remainder:
                image_publisher.publish(serialize_image(header, frame))
            else:
                header.frame_id = CORRUPT_FRAME_ID
                image_publisher.publish(_create_corrupt_message(header, corruption_count))


def _create_corrupt_message(header: Header, index: int) -> Image | bytes:
    """Return a blank frame, a frame whose data length depends on `index`, or one in an unknown encoding."""
    height, width = FULL_HD_SIZE
    if index % 3 == 0:
        return serialize_image(header, np.zeros((height, width, 3), np.uint8))
    encoding = "bgr8" if index % 3 == 1 else "unknown"
    return Image(
        header=header, height=height, width=width, encoding=encoding, step=3 * width, data=bytes(index)
    )


if __name__ == "__main__":
    publish_frames(*sys.argv[1:])
