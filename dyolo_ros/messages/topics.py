"""The input and output topic names of each camera."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from dyolo_ros.errors import InputError

NODE_NAME = "dyolo_perception"
_COMPRESSED_SUFFIX = "/compressed"
TRANSPORT_SUFFIXES = (_COMPRESSED_SUFFIX, "/foxglove")  # that image_transport appends to a raw topic
_OVERLAY_SUFFIX, _DEHAZED_SUFFIX = "detections/image", "image_dehazed"
OUTPUT_IMAGE_SUFFIXES = (_OVERLAY_SUFFIX, _DEHAZED_SUFFIX)  # of the image topics that the node publishes


@dataclass(frozen=True)
class CameraTopics:
    """The topic names of one camera. The output topics start with `prefix`, which is empty or ends in "/"."""

    image: str
    camera_info: str
    prefix: str

    @property
    def detections(self) -> str:
        return f"{self.prefix}detections"

    @property
    def overlay(self) -> str:
        return f"{self.prefix}{_OVERLAY_SUFFIX}"

    @property
    def markers(self) -> str:
        return f"{self.prefix}detections/markers"

    @property
    def dehazed(self) -> str:
        return f"{self.prefix}{_DEHAZED_SUFFIX}"

    @property
    def visibility(self) -> str:
        return f"{self.prefix}visibility"


def is_compressed(topic: str) -> bool:
    return topic.endswith(_COMPRESSED_SUFFIX)


def remove_transport_suffix(topic: str) -> str:
    return topic.rpartition("/")[0] if topic.endswith(TRANSPORT_SUFFIXES) else topic


def get_camera_info_topic(image_topic: str) -> str:
    """Return the CameraInfo topic for `image_topic`, following the image_transport convention."""
    return f"{_get_namespace(image_topic)}camera_info"


def build_camera_topics(
    image_topics: Sequence[str],
    *,
    output_prefixes: Sequence[str] = (),
    camera_info_topics: Sequence[str] = (),
) -> list[CameraTopics]:
    """Return the topic names of each camera, with output topics that are unique across cameras.

    By default, outputs are in the namespace of the image topic. If another camera uses that namespace,
    the image topic itself is the prefix.

    Args:
        image_topics: One image topic per camera.
        output_prefixes: Empty, or one prefix per camera. An empty string selects the default.
        camera_info_topics: Empty, or one CameraInfo topic per camera. An empty string selects the default.

    Raises:
        InputError: A sequence has the wrong length, or an image topic or output topic is duplicated.
    """
    camera_count = len(image_topics)
    for name, values in (("output_prefixes", output_prefixes), ("camera_info_topics", camera_info_topics)):
        if values and len(values) != camera_count:
            raise InputError(
                f"{name} must have one entry per camera: expected {camera_count}, got {len(values)}"
            )
    if duplicate_images := _find_duplicates(image_topics):
        raise InputError(f"the camera {duplicate_images[0]} is listed twice")
    defaults = [""] * camera_count
    explicit_prefixes = [prefix and f"{prefix.rstrip('/')}/" for prefix in output_prefixes or defaults]
    conflicting_prefixes = _find_duplicates(
        [
            prefix or _get_namespace(topic)
            for prefix, topic in zip(explicit_prefixes, image_topics, strict=True)
        ]
    )
    cameras = []
    for image_topic, info_topic, explicit_prefix in zip(
        image_topics, camera_info_topics or defaults, explicit_prefixes, strict=True
    ):
        namespace = _get_namespace(image_topic)
        prefix = explicit_prefix or (f"{image_topic}/" if namespace in conflicting_prefixes else namespace)
        cameras.append(CameraTopics(image_topic, info_topic or get_camera_info_topic(image_topic), prefix))
    if duplicate_outputs := _find_duplicates([camera.detections for camera in cameras]):
        raise InputError(
            f"two cameras would publish on {duplicate_outputs[0]}: set a unique output prefix for each"
        )
    return cameras


def _get_namespace(image_topic: str) -> str:
    """Return the namespace of `image_topic` with its trailing slash, ignoring a transport suffix."""
    namespace, separator, _ = remove_transport_suffix(image_topic).rpartition("/")
    return namespace + separator


def _find_duplicates(names: Sequence[str]) -> list[str]:
    return [name for name, occurrence_count in Counter(names).items() if occurrence_count > 1]
