"""The node's parameters: their names, defaults, descriptions and allowed values."""

from array import array
from contextlib import suppress
from dataclasses import dataclass, field, fields
from typing import Any

from dyolo_ros.choices import (
    DEFAULT_CORRIDOR_HALF_WIDTH,
    DEFAULT_GROUND_FRAME,
    ROTATION_FROM_TF,
    Backend,
    Choice,
    Dehaze,
)
from dyolo_ros.errors import InputError

_TYPE_DESCRIPTIONS = {bool: "true or false", float: "a number", str: "a string"}


@dataclass(frozen=True)
class ParameterSpec:
    """The type and constraints of one parameter."""

    description: str
    value_type: type  # bool, float, str or a Choice; the element type if `is_array`
    is_array: bool = False
    value_range: tuple[float, float] | None = None  # inclusive
    is_dynamic: bool = False  # whether it can be set while the node runs
    unset_element: Any = None  # the array element that selects the default; None means 0 or ""

    def get_unset_element(self) -> Any:
        return self.value_type() if self.unset_element is None else self.unset_element

    def parse_value(self, name: str, value: Any) -> Any:
        """Validate `value` for the parameter `name`, and convert it to `value_type` or a tuple of it.

        An int is accepted for a float. A scalar or a comma-separated string is accepted for an array.

        Raises:
            InputError: `value` has the wrong type or is out of range.
        """
        if not self.is_array:
            return self._parse_scalar(name, value)
        if isinstance(value, str):
            value = [element.strip() for element in value.split(",")]
            with suppress(ValueError):  # `_parse_scalar` rejects the unconverted strings
                value = [float(element) for element in value] if self.value_type is float else value
        raw_elements = value if isinstance(value, list | tuple | array) else [value]
        elements = [self._parse_scalar(name, element) for element in raw_elements]
        return tuple(elements) if set(elements) - {self.get_unset_element()} else ()

    def _parse_scalar(self, name: str, value: Any) -> Any:
        if issubclass(self.value_type, Choice):
            return self.value_type.parse(value).value
        if self.value_type is float and type(value) is int:
            value = float(value)
        if not isinstance(value, self.value_type):
            raise InputError(f"{name} must be {_TYPE_DESCRIPTIONS[self.value_type]}, got {value!r}")
        if self.value_range and isinstance(value, float):
            minimum, maximum = self.value_range
            if not minimum <= value <= maximum:
                raise InputError(f"{name} must be from {minimum:g} to {maximum:g}, got {value:g}")
        return value


def _define_parameter(default: Any, value_type: type, description: str, **spec_options: Any) -> Any:
    """Return a dataclass field whose metadata holds a ParameterSpec. A tuple `default` defines an array."""
    spec = ParameterSpec(description, value_type, is_array=isinstance(default, tuple), **spec_options)
    return field(default=default, metadata={"spec": spec})


@dataclass
class Settings:
    """The current parameter values. Any thread may read them: the GIL makes each assignment atomic."""

    cameras: tuple[str, ...] = _define_parameter(
        ("/camera/image_raw",), str, "Topics of type Image, CompressedImage or CompressedVideo."
    )
    model: str = _define_parameter("default", str, "A name from `dyolo models`, or the path of an ONNX file.")
    class_names: tuple[str, ...] = _define_parameter(
        (), str, "The model's class names in output order, if its metadata has none."
    )
    input_size: str = _define_parameter(
        "", str, "The network's input size as WIDTHxHEIGHT. Empty selects it by each camera's aspect ratio."
    )
    backend: str = _define_parameter(
        "auto", Backend, "The inference backend. auto is TensorRT with an NVIDIA GPU, and OpenVINO without."
    )
    autostart: bool = _define_parameter(True, bool, "Configure and activate without a lifecycle manager.")
    min_score: float | None = _define_parameter(
        None,
        float,
        "The minimum score of a published detection. The default is the model's threshold.",
        value_range=(0, 1),
        is_dynamic=True,
    )
    class_min_scores: tuple[str, ...] = _define_parameter(
        (), str, "Thresholds that replace min_score for some classes, as in bus=0.2.", is_dynamic=True
    )
    classes: tuple[str, ...] = _define_parameter(
        (), str, "Publish only these classes. Empty means all.", is_dynamic=True
    )
    dehaze: str = _define_parameter(
        "auto",
        Dehaze,
        "Dehaze before detection. auto dehazes when that improves the model's accuracy.",
        is_dynamic=True,
    )
    tracking: bool = _define_parameter(True, bool, "Assign track IDs and publish tracks.", is_dynamic=True)
    output_prefixes: tuple[str, ...] = _define_parameter(
        (), str, "Per camera, the namespace of its output topics. Empty means the image topic's namespace."
    )
    camera_info_topics: tuple[str, ...] = _define_parameter(
        (), str, "Per camera, its CameraInfo topic. Empty means camera_info in the image topic's namespace."
    )
    camera_heights: tuple[float, ...] = _define_parameter(
        (),
        float,
        "Per camera, its height above the road in metres. 0 reads the height and pitch from TF.",
        value_range=(0, 100),
    )
    camera_pitches: tuple[float, ...] = _define_parameter(
        (),
        float,
        "Per camera with a height, its pitch below the horizon in radians.",
        value_range=(-1.57, 1.57),
    )
    camera_rotations: tuple[float, ...] = _define_parameter(
        (),
        float,
        "Per camera, the degrees clockwise that make its image upright: 0, 90, 180 or 270. -1 reads TF.",
        unset_element=ROTATION_FROM_TF,
    )
    camera_masks: tuple[str, ...] = _define_parameter(
        (), str, "Per camera, an image file whose black pixels are ignored. Empty means no mask."
    )
    camera_rectified: tuple[str, ...] = _define_parameter(
        (), str, "Per camera, rectified, raw or auto. Empty means auto, which guesses from the topic's name."
    )
    corridor_half_width: float = _define_parameter(
        DEFAULT_CORRIDOR_HALF_WIDTH,
        float,
        "The distance in metres on each side of a camera's axis that counts for the time to collision.",
        value_range=(0, 100),
    )
    ground_frame: str = _define_parameter(
        DEFAULT_GROUND_FRAME, str, "A TF frame on the road surface, with z up."
    )
    target_frame: str = _define_parameter(
        "", str, "The TF frame of the 3D outputs. Empty means each image's frame."
    )
    odometry_topic: str = _define_parameter(
        "", str, "The vehicle's nav_msgs/Odometry, which Autoware's tracked_objects needs. Empty means none."
    )
    camera_timeout: float = _define_parameter(
        1.5,
        float,
        "The time in seconds without a frame after which a camera's status is ERROR.",
        value_range=(0.1, 3600),
        is_dynamic=True,
    )
    debug_rate: float = _define_parameter(
        10.0,
        float,
        "The maximum rate of debug images and markers per camera, in Hz.",
        value_range=(0.1, 100),
        is_dynamic=True,
    )
    debug_size: float = _define_parameter(
        640.0,
        float,
        "The maximum length of a debug image's longer side, in pixels.",
        value_range=(32, 4096),
        is_dynamic=True,
    )


PARAMETER_SPECS: dict[str, ParameterSpec] = {
    settings_field.name: settings_field.metadata["spec"] for settings_field in fields(Settings)
}
