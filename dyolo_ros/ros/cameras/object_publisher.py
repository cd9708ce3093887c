"""Publishing of one camera's planner outputs, which are serialized only for subscribers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from rclpy.node import Node

from dyolo_ros.messages.ego.state import NO_ODOMETRY_TOPIC_REASON, EgoState, EgoStateSource
from dyolo_ros.messages.objects.outputs import (
    ObjectOutput,
    ObjectSerializer,
    describe_withheld_outputs,
    find_withheld_outputs,
    get_requested_outputs,
)
from dyolo_ros.messages.serialization import get_stamp_seconds
from dyolo_ros.messages.topics import CameraTopics
from dyolo_ros.perception.detections import Detections
from dyolo_ros.ros.transport import graph


@dataclass
class _Frame:
    """A processed frame. Without a subscriber, only the slower diagnostics look up its state."""

    header: Any
    detections: Detections
    ego_source: EgoStateSource

    @cached_property
    def ego_state(self) -> EgoState:
        return self.ego_source.look_up_state(self.header.frame_id, get_stamp_seconds(self.header))


class ObjectPublisher:
    """Publishes each `ObjectOutput` whose message package is installed.

    One worker thread at a time calls `publish_frame` and `clear_frame`, and the executor's thread calls the
    other methods. They share only `_last_frame`, which is replaced in a single assignment.
    """

    def __init__(self, node: Node, topics: CameraTopics, ego_source: EgoStateSource) -> None:
        self._node, self._ego_source = node, ego_source
        self._serializer = ObjectSerializer(graph.resolve_topic_name(node, topics.image))
        self._requested_outputs = get_requested_outputs(ego_source)
        self._last_frame: _Frame | None = None
        self._publishers: dict[ObjectOutput, Any] = {}
        self._disabled_outputs: dict[ObjectOutput, str] = {}
        for output in ObjectOutput:
            if output is ObjectOutput.TRACKED_OBJECTS and not ego_source.odometry_topic:
                self._disabled_outputs[output] = NO_ODOMETRY_TOPIC_REASON
            elif message_class := graph.import_message_class(output.value):
                self._publishers[output] = node.create_publisher(message_class, output.get_topic(topics), 10)
            else:
                self._disabled_outputs[output] = f"{output.value.partition('/')[0]} is not installed"

    def publish_frame(self, header: Any, detections: Detections) -> None:
        """Publish the outputs of `detections` that have a subscriber and are not withheld."""
        frame = _Frame(header, detections, self._ego_source)
        if outputs := self._get_subscribed_outputs():
            ego_state = frame.ego_state
            outputs -= find_withheld_outputs(detections, ego_state).keys()
            for output, data in self._serializer.serialize_outputs(outputs, header, detections, ego_state):
                self._publishers[output].publish(data)
        self._last_frame = frame

    def clear_frame(self) -> None:
        """Record that the latest frame has failed."""
        self._last_frame = None

    def get_warnings(self) -> list[str]:
        """Return why the outputs that are configured or subscribed to are missing."""
        if (last_frame := self._last_frame) is None:
            return []
        expected_outputs = self._requested_outputs | self._get_subscribed_outputs()
        if last_frame.detections.ranging_error:  # a calibration was given, so ranges are expected
            expected_outputs.add(ObjectOutput.TIME_TO_COLLISION)
        reasons = self._find_reasons()
        return describe_withheld_outputs({key: reasons[key] for key in reasons if key in expected_outputs})

    def get_metrics(self, *, is_unavailable: bool) -> dict[str, str]:
        """Return "on", or "off" with the reason, for each output. `is_unavailable` means a camera timeout."""
        reasons = self._find_reasons(is_unavailable=is_unavailable)
        return {
            output.base_name: f"off: {reasons[output]}" if output in reasons else "on"
            for output in ObjectOutput
        }

    def close(self) -> None:
        for publisher in self._publishers.values():
            self._node.destroy_publisher(publisher)

    def _get_subscribed_outputs(self) -> set[ObjectOutput]:
        return {
            output for output, publisher in self._publishers.items() if publisher.get_subscription_count()
        }

    def _find_reasons(self, *, is_unavailable: bool = False) -> dict[ObjectOutput, str]:
        if (last_frame := self._last_frame) is None or is_unavailable:
            return dict.fromkeys(ObjectOutput, "no processed frame") | self._disabled_outputs
        return find_withheld_outputs(last_frame.detections, last_frame.ego_state) | self._disabled_outputs
