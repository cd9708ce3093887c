"""Camera calibration from CameraInfo and camera mounts from TF, cached for the node and for bags."""

import logging
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache
from typing import Any

from dyolo_ros.choices import Rectification
from dyolo_ros.errors import InputError
from dyolo_ros.messages.transforms import BODY_FRAME, TransformTree
from dyolo_ros.perception.calibration import Calibration, Mount
from dyolo_ros.perception.camera_setup import CameraSetup

logger = logging.getLogger(__name__)

_RECTIFIED_TOPIC_PATTERN = re.compile(r"(?<![a-z])(rect|rectified|undistort(ed)?)(?![a-z])", re.IGNORECASE)
_STAMP_END_OFFSET = 12  # the 4-byte CDR encapsulation header (ROS 1: sequence number), then the stamp


def parse_camera_info(
    camera_info: Any, image_topic: str, rectification: Rectification = Rectification.AUTO
) -> Calibration:
    """Convert a CameraInfo message to a `Calibration`.

    Args:
        camera_info: Any object with the fields of a ROS 1 or ROS 2 CameraInfo.
        image_topic: The camera's image topic.
        rectification: Whether the images are rectified. AUTO guesses it from the name of `image_topic`,
            as in `image_rect_color`.

    Raises:
        InputError: The camera is not calibrated, or its calibration is invalid.
    """
    roi, is_guessed = camera_info.roi, rectification is Rectification.AUTO
    has_rectified_name = bool(_RECTIFIED_TOPIC_PATTERN.search(image_topic))
    # ROS 1 has upper-case field names.
    matrices = {
        name: getattr(camera_info, name if hasattr(camera_info, name) else name.upper()) for name in "kdrp"
    }
    return Calibration(
        width=camera_info.width,
        height=camera_info.height,
        distortion_model=camera_info.distortion_model,
        binning=(camera_info.binning_x, camera_info.binning_y),
        roi=(roi.x_offset, roi.y_offset, roi.width, roi.height),
        rectified=has_rectified_name if is_guessed else rectification is Rectification.RECTIFIED,
        is_rectification_guessed=is_guessed,
        **matrices,
    )


class CalibrationCache:
    """The latest calibration of one camera, parsed again only when its CameraInfo changes.

    Attributes:
        calibration: None before the first message, and after an invalid message.
        error_message: The reason why the latest message is invalid, otherwise None.
    """

    def __init__(self, image_topic: str, rectification: Rectification = Rectification.AUTO) -> None:
        self.calibration: Calibration | None = None
        self.error_message: str | None = None
        self._image_topic, self._rectification = image_topic, rectification
        self._cache_key: bytes | None = None

    def update_calibration(
        self, serialized: bytes | memoryview, deserialize: Callable[[], Any]
    ) -> Calibration | None:
        """Update `calibration` from a CameraInfo message and return it.

        An invalid message clears the calibration and logs a warning, once per change.

        Args:
            serialized: The message in CDR or ROS 1 serialization.
            deserialize: Returns the deserialized message. Called only if the bytes after the stamp differ
                from those of the previous message.
        """
        cache_key = bytes(serialized[_STAMP_END_OFFSET:])
        if cache_key != self._cache_key:
            self._cache_key = cache_key
            try:
                self.calibration = parse_camera_info(deserialize(), self._image_topic, self._rectification)
                self.error_message = None
            except (InputError, RuntimeError, UnicodeError) as error:  # rclpy raises the last two
                self.calibration, self.error_message = None, str(error)
                logger.warning("%s: ranging disabled: %s", self._image_topic, error)
        return self.calibration


class MountCache:
    """The mount and the rotation of each optical frame, computed once per change to the static transforms.

    One thread may add transforms while others get mounts: the cache is replaced in a single assignment,
    which the GIL makes atomic.

    Args:
        ground_frame: The TF frame on the road surface, with its z axis pointing up.
        on_unconnected: Called with a message if an optical frame has no TF path to `ground_frame`.
    """

    def __init__(self, ground_frame: str, *, on_unconnected: Callable[[str], None] | None = None) -> None:
        self.ground_frame, self._on_unconnected = ground_frame, on_unconnected
        self.transform_tree = TransformTree()
        self.add_transforms([])

    def add_transforms(self, transforms: Iterable[Any]) -> None:
        """Add `transforms`, objects with the fields of TransformStamped, and invalidate the cache."""
        self.transform_tree.add_transforms(transforms)
        # Unlike cache_clear(), a new cache also discards the result of a lookup that is in progress.
        self._get_cached_mount = lru_cache(self._compute_mount)
        self._get_cached_rotation = lru_cache(self._compute_rotation)

    def get_mount(self, optical_frame: str) -> Mount | None:
        """Return the mount of `optical_frame`, or None if TF has no valid pose for it."""
        return self._get_cached_mount(optical_frame)

    def complete_setup(self, setup: CameraSetup, optical_frame: str, *, is_calibrated: bool) -> CameraSetup:
        """Fill the unset fields of `setup` from TF. Only a camera that `is_calibrated` needs a mount."""
        return replace(
            setup,
            mount=setup.mount or (self.get_mount(optical_frame) if is_calibrated else None),
            rotation=self._get_cached_rotation(optical_frame) if setup.rotation is None else setup.rotation,
        )

    def _compute_rotation(self, optical_frame: str) -> int | None:
        rotation = self.transform_tree.compute_rotation(optical_frame, self.ground_frame)
        if rotation is None:
            rotation = self.transform_tree.compute_rotation(optical_frame, BODY_FRAME)
        if rotation:
            logger.info("%s: frames are rotated by %d degrees clockwise, from TF", optical_frame, rotation)
        return rotation

    def _compute_mount(self, optical_frame: str) -> Mount | None:
        try:
            mount = self.transform_tree.compute_mount(optical_frame, self.ground_frame)
        except InputError as error:
            logger.warning("ground-plane ranging disabled for %s: %s", optical_frame, error)
            return None
        if mount is None and self._on_unconnected is not None:
            frame_names = ", ".join(self.transform_tree.get_frame_names()) or "none"
            self._on_unconnected(
                f"ground-plane ranging disabled for {optical_frame!r}: /tf_static does not connect it to the "
                f"ground frame {self.ground_frame!r}. Set the ground frame or the camera's height. "
                f"Frames in /tf_static: {frame_names}"
            )
        return mount
