"""An image publisher that waits for the node's result for each frame, so that no frame is dropped."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import Image as ImageMessage
from std_msgs.msg import Header
from vision_msgs.msg import Detection2DArray, LabelInfo

from demo.node import NodeProcess, create_loopback_environment, run_node
from dyolo_ros.backends.gpu_detection import has_nvidia_gpu
from dyolo_ros.commands.console import print_stderr
from dyolo_ros.errors import DyoloError
from dyolo_ros.imaging.image import Image
from dyolo_ros.messages.serialization import serialize_image
from dyolo_ros.messages.topics import NODE_NAME, build_camera_topics
from dyolo_ros.perception.detections import Detections
from dyolo_ros.ros.context import open_ros_context

_STARTUP_TIMEOUT_SECONDS = 1200  # building a TensorRT engine takes minutes
_RESULT_TIMEOUT_SECONDS = 10
_MAX_ATTEMPTS = 3  # the first frame can be lost while DDS discovery is incomplete


class FramePlayer:
    """Publishes frames to the node in `namespace`, one at a time. The constructor waits until it is ready.

    Attributes:
        round_trip_seconds: For each processed frame, the time from publication to receipt of the result.
    """

    def __init__(self, node_process: NodeProcess, namespace: str) -> None:
        self.round_trip_seconds: list[float] = []
        self._node_process = node_process
        self._backend_status_name = f"{namespace.lstrip('/')}/{NODE_NAME}: backend"
        self._label_infos: list[LabelInfo] = []
        self._results: list[Detection2DArray] = []
        self._node = node = rclpy.create_node("demo_player")
        (topics,) = build_camera_topics([_get_image_topic(namespace)])
        latched_qos = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        node.create_subscription(
            LabelInfo, f"{namespace}/{NODE_NAME}/label_info", self._label_infos.append, latched_qos
        )
        node.create_subscription(Detection2DArray, topics.detections, self._results.append, 10)
        self._image_publisher = node.create_publisher(ImageMessage, topics.image, 1)
        if not self._wait_until(
            lambda: self._label_infos and self._image_publisher.get_subscription_count(),
            _STARTUP_TIMEOUT_SECONDS,
        ):
            raise node_process.create_error(f"was not ready within {_STARTUP_TIMEOUT_SECONDS} s")
        self._class_names = tuple(entry.class_name for entry in self._label_infos[-1].class_map)

    def process_frame(self, frame: Image) -> Detections:
        """Publish `frame`, and return the detections that the node publishes for it.

        Raises:
            DyoloError: If the node exits, or publishes no result in `_MAX_ATTEMPTS` attempts.
        """
        for _ in range(_MAX_ATTEMPTS):
            if (result := self._publish_and_wait(frame)) is not None:
                return convert_to_detections(result, self._class_names)
        frame_number = len(self.round_trip_seconds) + 1
        raise self._node_process.create_error(f"published no result for frame {frame_number}")

    def describe_backend(self) -> str:
        """Return the runtime, the precision and the device that the node reports in /diagnostics."""
        values: dict[str, str] = {}

        def read_backend_status(report: DiagnosticArray) -> None:
            for status in report.status:
                if status.name == self._backend_status_name:
                    values.update((entry.key, entry.value) for entry in status.values)

        self._node.create_subscription(DiagnosticArray, "/diagnostics", read_backend_status, 10)
        if not self._wait_until(lambda: values, _RESULT_TIMEOUT_SECONDS):
            raise self._node_process.create_error("published no diagnostics")
        return f"{values['runtime']} in {values['precision'].upper()} on {values['device']}"

    def _publish_and_wait(self, frame: Image) -> Detection2DArray | None:
        header = Header(stamp=self._node.get_clock().now().to_msg(), frame_id="camera")
        self._results.clear()
        start_time = time.perf_counter()
        self._image_publisher.publish(serialize_image(header, frame))
        if not self._wait_until(
            lambda: self._results and self._results[-1].header == header, _RESULT_TIMEOUT_SECONDS
        ):
            return None
        self.round_trip_seconds.append(time.perf_counter() - start_time)
        return self._results[-1]

    def _wait_until(self, condition: Callable[[], object], timeout_seconds: float) -> bool:
        deadline = time.monotonic() + timeout_seconds
        while not condition() and time.monotonic() < deadline:
            self._node_process.check_running()
            rclpy.spin_once(self._node, timeout_sec=0.1)
        return bool(condition())


@contextmanager
def open_frame_player(node_parameters: Sequence[str], log_path: Path) -> Iterator[FramePlayer]:
    """Start the node with `node_parameters`, each as NAME:=VALUE, and yield a connected `FramePlayer`.

    If the node cannot start on the NVIDIA GPU, and `node_parameters` selects no backend, it is restarted on
    the CPU. The first log is then kept, with the suffix `.gpu.log`.
    """
    gpu_log_path = log_path.with_suffix(".gpu.log")
    gpu_log_path.unlink(missing_ok=True)
    with ExitStack() as stack:
        try:
            player = stack.enter_context(_start_node_and_player(node_parameters, log_path))
        except DyoloError as error:
            if not has_nvidia_gpu() or any(entry.startswith("backend:=") for entry in node_parameters):
                raise
            log_path.replace(gpu_log_path)
            cpu_parameters = [*node_parameters, "backend:=openvino"]
            player = stack.enter_context(_start_node_and_player(cpu_parameters, log_path))
            # Only now is it certain that the GPU was the cause, and not a parameter.
            reason = str(error).replace(str(log_path), str(gpu_log_path))
            print_stderr(f"Running on the CPU, because on the GPU {reason}")
        yield player


@contextmanager
def _start_node_and_player(node_parameters: Sequence[str], log_path: Path) -> Iterator[FramePlayer]:
    os.environ.update(create_loopback_environment())
    namespace = f"/demo_{os.getpid()}"  # unique, so that no other local node subscribes to the images
    ros_arguments = ["-r", f"__ns:={namespace}"]
    for parameter in (*node_parameters, f"cameras:=[{_get_image_topic(namespace)}]"):
        ros_arguments += ["-p", parameter]
    with run_node(ros_arguments, log_path) as node_process, open_ros_context():
        yield FramePlayer(node_process, namespace)


def convert_to_detections(message: Detection2DArray, class_names: tuple[str, ...]) -> Detections:
    """Convert `message` to `Detections`, whose class ids are indices into `class_names`."""
    boxes = [detection.bbox for detection in message.detections]
    centres = np.reshape([(box.center.position.x, box.center.position.y) for box in boxes], (-1, 2))
    half_sizes = np.reshape([(box.size_x, box.size_y) for box in boxes], (-1, 2)) / 2
    hypotheses = [detection.results[0].hypothesis for detection in message.detections]
    track_ids = [int(detection.id) for detection in message.detections if detection.id]
    return Detections(
        xyxy=np.hstack([centres - half_sizes, centres + half_sizes]).astype(np.float32),
        scores=np.array([hypothesis.score for hypothesis in hypotheses], np.float32),
        class_ids=np.array([class_names.index(hypothesis.class_id) for hypothesis in hypotheses], np.int64),
        class_names=class_names,
        track_ids=np.array(track_ids, np.int64) if track_ids else None,
    )


def _get_image_topic(namespace: str) -> str:
    return f"{namespace}/camera/image_raw"
