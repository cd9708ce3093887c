"""A client node and a simulated camera that communicate with the node under test through DDS."""

import itertools
import time

import cv2
import rclpy
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.srv import ChangeState, GetState
from rcl_interfaces.srv import SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header
from support.detectors import make_scene
from support.ros_process import TIMEOUT_SECONDS
from vision_msgs.msg import Detection2DArray

RELIABLE = QoSProfile(depth=100)
BEST_EFFORT = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)
TRANSIENT_LOCAL = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
OK, WARN, ERROR = b"\0", b"\1", b"\2"

_POLL_PERIOD_SECONDS = 0.05
_REQUEST_RETRY_SECONDS = 10
_frame_counter = itertools.count(1)


def make_image_message(image=None, *, compressed=False):
    """Return a message with the current time as its stamp. The default `image` changes on each call."""
    frame_index = next(_frame_counter)
    if image is None:
        image = make_scene()
        image[:4, :4, :2] = frame_index % 64 * 4
    seconds, nanoseconds = divmod(time.time_ns(), 10**9)
    header = Header(stamp=Time(sec=seconds, nanosec=nanoseconds), frame_id="optical")
    if compressed:
        return CompressedImage(header=header, format="png", data=cv2.imencode(".png", image)[1].tobytes())
    height, width = image.shape[:2]
    message = Image(header=header, height=height, width=width, encoding="bgr8", step=3 * width)
    message.data.frombytes(image.tobytes())
    return message


def get_xyxy(detection):
    """Return the box of a Detection2D as [x_min, y_min, x_max, y_max]."""
    box = detection.bbox
    x, y = box.center.position.x, box.center.position.y
    return [x - box.size_x / 2, y - box.size_y / 2, x + box.size_x / 2, y + box.size_y / 2]


class RosClient:
    """A user's node. Its callbacks run only inside `wait_until`."""

    def __init__(self, context):
        self.node = rclpy.create_node("test_client", context=context)
        self._executor = SingleThreadedExecutor(context=context)
        self._executor.add_node(self.node)
        self._reports = []
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._reports.append, RELIABLE)

    def close(self):
        self._executor.shutdown()
        self.node.destroy_node()

    def wait_until(self, condition, on_poll=lambda: None):
        """Spin until `condition` returns a truthy value, and return it. `on_poll` is called at 20 Hz."""
        deadline, next_poll_time = time.monotonic() + TIMEOUT_SECONDS, 0
        while not (value := condition()):
            assert time.monotonic() < deadline, f"timed out; diagnostics:\n{self._format_statuses()}"
            if time.monotonic() > next_poll_time:
                on_poll()
                next_poll_time = time.monotonic() + _POLL_PERIOD_SECONDS
            self._executor.spin_once(timeout_sec=0.01)
        return value

    def collect_messages(self, message_type, topic, qos=RELIABLE):
        """Wait for a publisher on `topic`, subscribe, and return the list that receives the messages."""
        self.wait_until(lambda: self.node.count_publishers(topic))
        messages = []
        self.node.create_subscription(message_type, topic, messages.append, qos)
        return messages

    def create_matched_publisher(self, message_type, topic, qos=RELIABLE):
        """Create a publisher on `topic`, and return it when it has a subscription."""
        publisher = self.node.create_publisher(message_type, topic, qos)
        self.wait_until(publisher.get_subscription_count)
        return publisher

    def wait_for_status(self, name, level=None, substring="", on_poll=lambda: None, *, clear_history=True):
        """Wait for a diagnostic status, and return its message and values as a dict.

        Args:
            name: An image topic, or "backend".
            level: The expected level, or None for any.
            substring: Text that the status message must contain.
            on_poll: Passed to `wait_until`.
            clear_history: Discard earlier reports. A transient status from an earlier wait is then missed.
        """
        if clear_history:
            self._reports.clear()

        def find_status():
            for status in self._iter_statuses():
                has_name = status.name.endswith(f": {name}")
                if has_name and level in (None, status.level) and substring in status.message:
                    return status
            return None

        status = self.wait_until(find_status, on_poll)
        return {"message": status.message, **{pair.key: pair.value for pair in status.values}}

    def call_service(self, service_type, service_name, **request_fields):
        """Return the service's response. Retry, because Fast DDS can drop the response to a new client."""
        service_client, futures = self.node.create_client(service_type, service_name), []
        self.wait_until(service_client.service_is_ready)
        last_request_time = 0

        def send_request():
            nonlocal last_request_time
            if time.monotonic() - last_request_time > _REQUEST_RETRY_SECONDS:
                last_request_time = time.monotonic()
                futures.append(service_client.call_async(service_type.Request(**request_fields)))

        return self.wait_until(lambda: [future for future in futures if future.done()], send_request)[
            0
        ].result()

    def set_parameters(self, node_name="/dyolo_perception", **values):
        """Set parameters of `node_name`, and return the reason for each rejected value."""
        parameters = [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]
        response = self.call_service(SetParameters, f"{node_name}/set_parameters", parameters=parameters)
        return [result.reason for result in response.results if not result.successful]

    def get_state(self, node_name):
        """Return the label of the lifecycle state of `node_name`."""
        return self.call_service(GetState, f"{node_name}/get_state").current_state.label

    def change_state(self, node_name, transition_label):
        """Request a lifecycle transition of `node_name`, and return whether it succeeded."""
        transition = ChangeState.Request().transition
        transition.label = transition_label
        return self.call_service(ChangeState, f"{node_name}/change_state", transition=transition).success

    def _iter_statuses(self):
        return (status for report in self._reports for status in report.status)

    def _format_statuses(self):
        return "\n".join(
            dict.fromkeys(f"{status.name}: {status.message}" for status in self._iter_statuses())
        )


class SimulatedCamera:
    """Publishes frames on `topic`, and collects the node's Detection2DArray messages in `results`."""

    def __init__(self, client, topic, detection_topic, qos=RELIABLE, *, frame=None):
        self.client, self.topic, self._is_compressed = client, topic, topic.endswith("/compressed")
        self.results = client.collect_messages(Detection2DArray, detection_topic)
        self.publisher = None
        self.recreate_publisher(qos)
        # Repeat `frame` until the node discovers the subscription.
        client.wait_until(lambda: self.results, lambda: self.send_frame(frame))
        self.send_and_wait(frame)
        self.results.clear()

    def recreate_publisher(self, qos):
        """Replace the image publisher by one with `qos`, and wait until the node has matched it."""
        if self.publisher:
            self.client.node.destroy_publisher(self.publisher)
        message_type = CompressedImage if self._is_compressed else Image
        self.publisher = self.client.create_matched_publisher(message_type, self.topic, qos)
        if qos is BEST_EFFORT:  # DDS drops messages until the subscription has also discovered the publisher
            self.client.wait_until(lambda: self.client.wait_for_status(self.topic)["qos"] == "best effort")

    def send_frame(self, frame=None):
        """Publish `frame` (a message, an array, or None for the default scene), and return its header."""
        is_message = hasattr(frame, "header")
        message = frame if is_message else make_image_message(frame, compressed=self._is_compressed)
        self.publisher.publish(message)
        return message.header

    def get_results(self, header):
        """Return the received results that have `header`."""
        return [result for result in self.results if result.header == header]

    def send_and_wait(self, frame=None):
        """Publish `frame`, and return the result that has its header."""
        header = self.send_frame(frame)
        return self.client.wait_until(lambda: self.get_results(header))[0]
