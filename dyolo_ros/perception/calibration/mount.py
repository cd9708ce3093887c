"""A camera's height and orientation relative to the road."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from dyolo_ros.errors import InputError


@dataclass(frozen=True)
class Mount:
    """A camera's pose relative to the ground plane.

    Attributes:
        height: Metres above the road.
        down: The downward unit normal of the road, in the optical frame.
    """

    height: float
    down: tuple[float, float, float] = (0.0, 1.0, 0.0)

    def __post_init__(self) -> None:
        object.__setattr__(self, "down", tuple(map(float, self.down)))  # it is used as a cache key
        if not 0 < self.height < math.inf:
            raise InputError(f"the camera must be above the road: expected height > 0 m, got {self.height:g}")
        if not math.isclose(norm := math.hypot(*self.down), 1, abs_tol=1e-3):
            raise InputError(
                f"the camera orientation is not a valid rotation: expected down to have norm 1, got {norm:g}"
            )

    @classmethod
    def from_pitch(cls, height: float, pitch: float) -> "Mount":
        """Create a mount without roll, at `height` metres and `pitch` radians below the horizon."""
        if not abs(pitch) <= math.pi / 2:
            raise InputError(f"the camera pitch must be in radians, from -1.57 to 1.57, got {pitch:g}")
        return cls(height, (0.0, math.cos(pitch), math.sin(pitch)))

    def roll_to_rotation(self, rotation: int) -> "Mount":
        """Return this mount, rolled by quarter turns so that `rotation` makes its frames upright."""
        down_x, down_y, down_z = self.down
        for _ in range((rotation - compute_upright_rotation(self.down)) // 90 % 4):
            down_x, down_y = down_y, -down_x
        return Mount(self.height, (down_x, down_y, down_z))


def compute_upright_rotation(down: Sequence[float]) -> int:
    """Return the clockwise rotation, 0, 90, 180 or 270, that best aligns the y axis with `down`."""
    return round(math.atan2(down[0], down[1]) / (math.pi / 2)) % 4 * 90


def compute_level_down(rotation: int) -> tuple[float, float, float]:
    """Return `Mount.down` for a camera without pitch, whose frames `rotation` makes upright."""
    return Mount(height=1.0).roll_to_rotation(rotation).down
