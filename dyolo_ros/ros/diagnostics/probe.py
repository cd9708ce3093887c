"""The camera checks of `dyolo doctor`."""

import os
import time
from collections.abc import Callable, Iterator, Mapping

import rclpy
from rclpy.node import Node
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import CameraInfo

from dyolo_ros.errors import FrameError, InputError
from dyolo_ros.imaging.image import ImageSize
from dyolo_ros.imaging.rotation import rotate_image
from dyolo_ros.messages.camera_info import MountCache, parse_camera_info
from dyolo_ros.messages.image_conversion import convert_message_to_bgr
from dyolo_ros.messages.topics import get_camera_info_topic
from dyolo_ros.perception.camera_setup import CameraSetup
from dyolo_ros.perception.visibility.estimation import Condition, estimate_visibility
from dyolo_ros.ros.context import open_ros_context
from dyolo_ros.ros.diagnostics.status import HealthStatus, Severity
from dyolo_ros.ros.transport import graph
from dyolo_ros.ros.transport.image_subscription import ImageSubscription
from dyolo_ros.ros.transport.middleware import get_message_loss_hint, get_middleware_name
from dyolo_ros.ros.transport.subscription import MatchedSubscription
from dyolo_ros.ros.transport.tf_listener import subscribe_to_static_transforms

_DISCOVERY_DELAY_SECONDS = 2.0
_DISCOVERY_TIMEOUT_SECONDS = 4.0  # Fast DDS repeats a lost announcement after 3 s


def describe_middleware() -> str:
    """Return the RMW implementation and the domain ID, which must match the camera drivers'."""
    return f"{get_middleware_name()}, ROS_DOMAIN_ID={os.environ.get('ROS_DOMAIN_ID', 0)}"


def probe_cameras(
    setups_by_topic: Mapping[str, CameraSetup], duration_seconds: float, ground_frame: str
) -> list[tuple[str, HealthStatus]]:
    """Subscribe to image topics, and check their frames and calibrations.

    Args:
        setups_by_topic: The image topics to check. If empty, all image topics that have a publisher.
        duration_seconds: The time to receive messages, after the publishers are discovered.
        ground_frame: The TF frame that gives the rotation of a camera whose setup has none.

    Returns:
        Pairs of a topic and the result of one check. A topic can have several.
    """
    with open_ros_context():
        node = Node("dyolo_doctor")
        try:
            mount_cache = subscribe_to_static_transforms(node, ground_frame)
            if not setups_by_topic:
                time.sleep(_DISCOVERY_DELAY_SECONDS)
                setups_by_topic = dict.fromkeys(graph.find_image_topics(node), CameraSetup())
            probes = [
                _CameraProbe(node, graph.resolve_topic_name(node, topic), setup, mount_cache)
                for topic, setup in setups_by_topic.items()
            ]
            if not probes:
                return [("cameras", HealthStatus(Severity.WARN, graph.NO_IMAGE_TOPICS_MESSAGE))]
            _spin_until(
                node,
                _DISCOVERY_TIMEOUT_SECONDS,
                lambda: all(node.count_publishers(probe.topic) for probe in probes),
            )
            _spin_until(node, duration_seconds)
            return [(probe.topic, status) for probe in probes for status in probe.run_checks()]
        finally:
            node.destroy_node()


def _spin_until(node: Node, timeout_seconds: float, condition: Callable[[], bool] = lambda: False) -> None:
    deadline = time.monotonic() + timeout_seconds
    while time.monotonic() < deadline and not condition():
        rclpy.spin_once(node, timeout_sec=0.1)


class _CameraProbe:
    """Records one camera's frame arrival times, latest image and latest CameraInfo."""

    def __init__(self, node: Node, topic: str, setup: CameraSetup, mount_cache: MountCache) -> None:
        self.topic, self._node = topic, node
        self._setup, self._mount_cache = setup, mount_cache
        self._arrival_times: list[float] = []
        self._serialized_image = self._serialized_camera_info = b""
        self._image_size: ImageSize | None = None
        self._image_subscription = ImageSubscription(node, topic, self._on_image)
        self._camera_info_subscription = MatchedSubscription(
            node, CameraInfo, get_camera_info_topic(topic), self._on_camera_info
        )
        node.create_timer(0.1, self._match_publishers)

    def run_checks(self) -> Iterator[HealthStatus]:
        """Yield the statuses of the latest frame, of any message loss, and of the calibration."""
        if not self._arrival_times:
            cause = graph.diagnose_missing_frames(self._node, self.topic)
            yield HealthStatus(Severity.ERROR, f"no frames: {cause}")
            return
        yield self._check_frame()
        if lost_count := self._image_subscription.subscription.lost_count:
            sent_count = lost_count + len(self._arrival_times)
            hint = get_message_loss_hint()
            yield HealthStatus(Severity.WARN, f"{lost_count} of {sent_count} frames were lost. {hint}")
        yield self._check_calibration()

    def _match_publishers(self) -> None:
        self._image_subscription.match_publishers()
        self._camera_info_subscription.match_publishers()

    def _on_image(self, serialized: bytes) -> None:
        self._arrival_times.append(time.monotonic())
        self._serialized_image = serialized

    def _on_camera_info(self, serialized: bytes) -> None:
        self._serialized_camera_info = serialized

    def _check_frame(self) -> HealthStatus:
        try:
            if (message := self._image_subscription.read_frame(self._serialized_image)) is None:
                raise FrameError("the video packets contain no complete frame")
            image = convert_message_to_bgr(message)
        except FrameError as error:
            return HealthStatus(Severity.ERROR, f"{error}. Check the driver's settings")
        self._image_size = ImageSize.from_image(image)
        setup = self._mount_cache.complete_setup(self._setup, message.header.frame_id, is_calibrated=False)
        rotation, valid_pixels = setup.rotation or 0, None
        if setup.mask:
            try:
                setup.mask.validate_frame_size(self._image_size)
            except FrameError as error:
                return HealthStatus(Severity.ERROR, str(error))
            valid_pixels = setup.mask.get_resized(self._image_size, rotation).valid_pixels
        estimate = estimate_visibility(rotate_image(image, rotation), mask=valid_pixels, rotation=rotation)
        if estimate.condition is Condition.BLANK:
            return HealthStatus(Severity.ERROR, f"the image is blank: {estimate.blank_cause}")
        elapsed_seconds = self._arrival_times[-1] - self._arrival_times[0]
        interval_count = len(self._arrival_times) - 1
        frame_rate = f"{interval_count / elapsed_seconds:.1f} Hz" if elapsed_seconds else "one frame"
        return HealthStatus(
            Severity.OK,
            f"{image.shape[1]}x{image.shape[0]} {getattr(message, 'encoding', 'compressed')}, {frame_rate}, "
            f"{self._image_subscription.subscription.qos_description}, "
            f"visibility {estimate.visibility:.2f} ({estimate.condition.value})"
            + (f", after a rotation by {rotation} degrees" if rotation else ""),
        )

    def _check_calibration(self) -> HealthStatus:
        if not self._serialized_camera_info:
            topic = get_camera_info_topic(self.topic)
            return HealthStatus(
                Severity.WARN, f"ranging disabled: publish CameraInfo on {topic}, or set camera_info_topics"
            )
        try:
            camera_info = deserialize_message(self._serialized_camera_info, CameraInfo)
            calibration = parse_camera_info(camera_info, self.topic)
        except InputError as error:
            return HealthStatus(Severity.WARN, f"ranging disabled: {error}")
        if self._image_size and (mismatch := calibration.describe_mismatch(self._image_size)):
            return HealthStatus(Severity.WARN, f"ranging disabled: {mismatch}")
        return HealthStatus(Severity.OK, "calibrated")
