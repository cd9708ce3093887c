"""The per-camera settings that the node's parameters and the commands' options give."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from dyolo_ros.choices import DEFAULT_CORRIDOR_HALF_WIDTH, ROTATION_FROM_TF, Rectification
from dyolo_ros.errors import InputError
from dyolo_ros.imaging.image import ImageSize
from dyolo_ros.imaging.mask import CameraMask
from dyolo_ros.imaging.rotation import normalise_rotation, rotate_size
from dyolo_ros.perception.calibration.mount import Mount
from dyolo_ros.perception.motion.collision import validate_corridor_half_width
from dyolo_ros.perception.stream import Stream

ValueT = TypeVar("ValueT")


@dataclass(frozen=True)
class CameraSetup:
    """The mounting settings of one camera. A `mount` or `rotation` of None is taken from TF."""

    mount: Mount | None = None
    rotation: int | None = None  # degrees clockwise that make the frames upright
    mask: CameraMask | None = None
    rectification: Rectification = Rectification.AUTO
    corridor_half_width: float = DEFAULT_CORRIDOR_HALF_WIDTH

    def apply_to_stream(self, stream: Stream) -> None:
        stream.mount, stream.rotation, stream.mask = self.mount, self.rotation, self.mask
        stream.corridor_half_width = self.corridor_half_width

    def rotate_sizes(self, input_sizes: Iterable[ImageSize]) -> tuple[ImageSize, ...]:
        """Return the network's `input_sizes` in the orientation of the frames, as the target for decoding."""
        return tuple(rotate_size(size, self.rotation or 0) for size in input_sizes)


def build_camera_setups(
    camera_count: int,
    *,
    heights: Sequence[float] = (),
    pitches: Sequence[float] = (),
    rotations: Sequence[float] = (),
    mask_paths: Sequence[str] = (),
    rectifications: Sequence[str] = (),
    corridor_half_width: float = DEFAULT_CORRIDOR_HALF_WIDTH,
) -> list[CameraSetup]:
    """Return the setup of each camera. Each sequence is empty, or has one entry per camera.

    Args:
        camera_count: The number of cameras.
        heights: Metres above the road, or 0 to use TF.
        pitches: Radians below the horizon.
        rotations: Degrees clockwise that make the frames upright, or `ROTATION_FROM_TF`.
        mask_paths: Image files, or "" for no mask.
        rectifications: Values of `Rectification`. "" means auto.
        corridor_half_width: Metres, for the time to collision of every camera.

    Raises:
        InputError: A sequence has the wrong length, a value is out of range, or a mask is invalid.
    """
    heights = _expand_per_camera("heights", heights, camera_count, 0.0)
    pitches = _expand_per_camera("pitches", pitches, camera_count, 0.0)
    rotations = _expand_per_camera("rotations", rotations, camera_count, ROTATION_FROM_TF)
    mask_paths = _expand_per_camera("masks", mask_paths, camera_count, "")
    rectifications = _expand_per_camera("rectifications", rectifications, camera_count, "")
    return [
        CameraSetup(
            _build_mount(height, pitch),
            None if rotation == ROTATION_FROM_TF else normalise_rotation(rotation),
            CameraMask(mask_path) if mask_path else None,
            Rectification.parse(rectification or "auto"),
            validate_corridor_half_width(corridor_half_width),
        )
        for height, pitch, rotation, mask_path, rectification in zip(
            heights, pitches, rotations, mask_paths, rectifications, strict=True
        )
    ]


def _expand_per_camera(
    name: str, values: Sequence[ValueT], camera_count: int, default: ValueT
) -> Sequence[ValueT]:
    """Return `values`, or `default` for each camera if it is empty."""
    if values and len(values) != camera_count:
        raise InputError(
            f"the camera {name} must have one entry per camera: expected {camera_count}, got {len(values)}"
        )
    return values or [default] * camera_count


def _build_mount(height: float, pitch: float) -> Mount | None:
    if pitch and not height:
        raise InputError(f"a camera pitch of {pitch:g} requires that camera's height to be > 0, got 0")
    return Mount.from_pitch(height, pitch) if height else None
