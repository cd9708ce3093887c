"""Resolution of the cameras' topic names under the node's namespace and remapping rules."""

from dataclasses import replace

from rclpy.node import Node

from dyolo_ros.errors import InputError
from dyolo_ros.messages.objects.outputs import ObjectOutput
from dyolo_ros.messages.topics import CameraTopics, build_camera_topics, get_camera_info_topic
from dyolo_ros.ros.parameters.schema import Settings
from dyolo_ros.ros.transport.graph import resolve_topic_name


def resolve_camera_topics(node: Node, settings: Settings) -> list[CameraTopics]:
    """Return the topics of each camera in `settings`.

    A remapping rule applies to one topic, except that remapping an image topic also remaps its
    CameraInfo topic, as in image_transport.

    Raises:
        InputError: There is no camera, a topic name is invalid, or two topics resolve to the same name.
    """
    if not settings.cameras:
        raise InputError("cameras must contain at least one image topic, got an empty list")
    image_topics = [resolve_topic_name(node, topic, apply_remapping=False) for topic in settings.cameras]
    cameras = build_camera_topics(
        image_topics, output_prefixes=settings.output_prefixes, camera_info_topics=settings.camera_info_topics
    )
    used_names = {resolve_topic_name(node, settings.odometry_topic)} if settings.odometry_topic else set()
    for camera in cameras:
        output_topics = (camera.detections, camera.overlay, camera.markers, camera.dehazed, camera.visibility)
        for topic in (camera.image, *output_topics, *(output.get_topic(camera) for output in ObjectOutput)):
            if (name := resolve_topic_name(node, topic)) in used_names:
                raise InputError(f"{name} would be used twice: check output_prefixes and the remapping rules")
            used_names.add(name)
    return [_remap_camera_info_topic(node, camera) for camera in cameras]


def _remap_camera_info_topic(node: Node, camera: CameraTopics) -> CameraTopics:
    """Derive the CameraInfo topic from the remapped image topic, unless the user set or remapped it."""
    if resolve_topic_name(node, camera.camera_info) != get_camera_info_topic(camera.image):
        return camera
    return replace(camera, camera_info=get_camera_info_topic(resolve_topic_name(node, camera.image)))
