"""A minimal rclpy node for Ultralytics on OpenVINO, run as a script in the baseline's environment.

Arguments: the exported model's directory, the image topic and the detections topic.
ROS_PYTHON_PATH lists the directories of rclpy and the message packages, which are appended to `sys.path`.
"""

import os
import sys
from contextlib import suppress
from typing import Any

sys.path += os.environ["ROS_PYTHON_PATH"].split(os.pathsep)

import cv2
import numpy as np
import rclpy
import ultralytics
from rclpy.executors import ExternalShutdownException
from sensor_msgs.msg import CompressedImage, Image
from vision_msgs.msg import Detection2D, Detection2DArray, ObjectHypothesisWithPose

_INPUT_SIZE = (384, 640)  # height, width
_BGR_CONVERSION_CODES = {
    "rgb8": cv2.COLOR_RGB2BGR,
    "bayer_rggb8": cv2.COLOR_BayerBG2BGR,
    "yuv422": cv2.COLOR_YUV2BGR_UYVY,
}


def run_baseline_node(model_directory: str, image_topic: str, detections_topic: str) -> None:
    """Publish the detections for each message on `image_topic` on `detections_topic`, until SIGINT."""
    model = ultralytics.YOLO(model_directory, task="detect")
    rclpy.init()
    node = rclpy.create_node("baseline")
    publisher = node.create_publisher(Detection2DArray, detections_topic, 10)

    def on_image(message: Any) -> None:
        (result,) = model.predict(_convert_to_bgr(message), imgsz=_INPUT_SIZE, verbose=False)
        publisher.publish(_build_detection_array(message.header, result))

    message_type = CompressedImage if image_topic.endswith("/compressed") else Image
    node.create_subscription(message_type, image_topic, on_image, 1)
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(node)


def _convert_to_bgr(message: Any) -> Any:
    """Return the pixels of `message` as a BGR array, without the copy that cv_bridge makes."""
    data = np.frombuffer(message.data, np.uint8)
    if isinstance(message, CompressedImage):
        return cv2.imdecode(data, cv2.IMREAD_COLOR)
    pixels = data.reshape(message.height, message.width, -1)
    if message.encoding == "bgr8":
        return pixels
    return cv2.cvtColor(pixels, _BGR_CONVERSION_CODES[message.encoding])


def _build_detection_array(header: Any, result: Any) -> Any:
    message = Detection2DArray(header=header)
    for left, top, right, bottom, score, class_id in result.boxes.data.tolist():
        prediction = ObjectHypothesisWithPose()
        prediction.hypothesis.class_id, prediction.hypothesis.score = result.names[int(class_id)], score
        detection = Detection2D(header=header, results=[prediction])
        box = detection.bbox
        box.center.position.x, box.center.position.y = (left + right) / 2, (top + bottom) / 2
        box.size_x, box.size_y = right - left, bottom - top
        message.detections.append(detection)
    return message


if __name__ == "__main__":
    run_baseline_node(*sys.argv[1:])
