"""Camera intrinsics, and the back-projection of pixels to rays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dyolo_ros.errors import InputError
from dyolo_ros.imaging.image import ImageSize
from dyolo_ros.perception.calibration.distortion import InverseDistortion

_FISHEYE_MODELS = ("equidistant", "fisheye")
_MAX_COEFFICIENT_COUNTS = {"plumb_bob": 8, "rational_polynomial": 8, **dict.fromkeys(_FISHEYE_MODELS, 4)}
_FOCAL_LENGTH_RANGE = (0.05, 30.0)  # in image widths: pinhole fields of view from 169 to 2 degrees
_MAX_PIXEL_ASPECT_RATIO = 2.5
_MAX_ASPECT_RATIO_ERROR = 0.02  # between the frame and the calibration; rounding and padding cause less


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """The fields of a sensor_msgs/CameraInfo, and whether the frames are `rectified` or raw.

    Raises:
        InputError: The values are invalid, as for an uncalibrated camera, whose `k` is zero.
    """

    width: int  # of the full sensor, at calibration time
    height: int
    k: Sequence[float]  # the 3x3 camera matrix, row-major
    d: Sequence[float] = ()  # distortion coefficients
    distortion_model: str = "plumb_bob"
    r: Sequence[float] = ()  # the 3x3 rectification matrix; empty or zeros mean no rotation
    p: Sequence[float] = ()  # the 3x4 projection matrix; empty or zeros mean the same as `k`
    binning: tuple[int, int] = (1, 1)  # x, y; 0 means 1
    roi: tuple[int, int, int, int] = (0, 0, 0, 0)  # x_offset, y_offset, width, height; zeros mean no crop
    rectified: bool = False
    is_rectification_guessed: bool = False  # if so, covariances also cover the opposite of `rectified`

    def __post_init__(self) -> None:
        for name in ("k", "d", "r", "p"):  # stored as tuples, so that equal calibrations compare equal
            object.__setattr__(self, name, tuple(float(value) for value in getattr(self, name)))
        if len(self.k) != 9 or len(self.r) not in (0, 9) or len(self.p) not in (0, 12):
            raise InputError(
                "invalid calibration: expected len(k)=9, len(r) in (0, 9) and len(p) in (0, 12); "
                f"got {len(self.k)}, {len(self.r)} and {len(self.p)}"
            )
        if not np.isfinite([*self.k, *self.d, *self.r, *self.p]).all():
            raise InputError("the camera is not calibrated: k, d, r and p must be finite, got NaN or inf")
        diagonal = self._get_camera_matrix().diagonal().tolist()
        if min(self.width, self.height, *diagonal) <= 0:
            raise InputError(
                "the camera is not calibrated: expected a positive image size and camera matrix diagonal, "
                f"got {self.width}x{self.height} and {diagonal}; calibrate it to enable ranging"
            )
        self._validate_camera_matrix()
        if min(*self.binning, *self.roi) < 0 or min(self._compute_active_sensor_size()) < 1:
            raise InputError(
                "binning and roi must be non-negative and leave at least one pixel, "
                f"got binning={self.binning} and roi={self.roi}"
            )
        if self._is_distorted:
            max_count = _MAX_COEFFICIENT_COUNTS.get(self.distortion_model)
            if max_count is None or any(self.d[max_count:]):
                supported_models = ", ".join(
                    f"{model} (up to {count})" for model, count in _MAX_COEFFICIENT_COUNTS.items()
                )
                raise InputError(
                    f"unsupported distortion_model {self.distortion_model!r} with {len(self.d)} values in d: "
                    f"expected one of {supported_models}; use the rectified image"
                )

    @cached_property
    def alternative(self) -> "Calibration | None":
        """The calibration with the opposite `rectified`, if that is only a guess and changes the rays."""
        if not self.is_rectification_guessed:
            return None
        try:
            other_calibration = replace(self, rectified=not self.rectified, is_rectification_guessed=False)
        except InputError:
            return None
        has_same_matrix = np.array_equal(self._get_camera_matrix(), other_calibration._get_camera_matrix())
        is_rotated = any(self.r) and not np.array_equal(self.r, np.eye(3).ravel())
        return (
            other_calibration
            if self._is_distorted or other_calibration._is_distorted or is_rotated or not has_same_matrix
            else None
        )

    def describe_mismatch(self, image_size: ImageSize) -> str | None:
        """Return why a frame of `image_size` cannot be a resized frame of this calibration, or None."""
        height, width = self._compute_active_sensor_size()
        height, width = height // (self.binning[1] or 1), width // (self.binning[0] or 1)
        if abs(image_size.width * height / (image_size.height * width) - 1) <= _MAX_ASPECT_RATIO_ERROR:
            return None
        return (
            f"the calibration's {width}x{height} and the frame's {image_size.width}x{image_size.height} have "
            "different aspect ratios: calibrate at the frame's size, or describe the crop in roi"
        )

    def compute_rays(
        self, x: NDArray[np.floating], y: NDArray[np.floating], image_size: ImageSize
    ) -> NDArray[np.float64]:
        """Back-project pixel coordinates to rays in the optical frame.

        Args:
            x: Horizontal coordinates. The origin is the image's top left corner, as for boxes.
            y: Vertical coordinates, in the same shape.
            image_size: The frame's size. If it differs from the calibrated size, the frame is assumed
                to be resized. `describe_mismatch` checks that this is possible.

        Returns:
            Unnormalised rays of shape (3, ...), with NaN outside the distortion model's valid range.
        """
        (fx, _, cx), (_, fy, cy), _ = self._get_camera_matrix().tolist()
        sensor_size = self._compute_active_sensor_size()
        normalised_x = (x * (sensor_size.width / image_size.width) + (self.roi[0] - 0.5 - cx)) / fx
        normalised_y = (y * (sensor_size.height / image_size.height) + (self.roi[1] - 0.5 - cy)) / fy
        if self._is_distorted:
            return self._inverse_distortion.compute_rays(normalised_x, normalised_y)
        rays = np.array([normalised_x, normalised_y, np.ones_like(normalised_x)], np.float64)
        if self.rectified and any(self.r):  # rotate from the rectified frame to the optical frame
            return (np.reshape(self.r, (3, 3)).T @ rays.reshape(3, -1)).reshape(rays.shape)
        return rays

    @property
    def _is_distorted(self) -> bool:
        return not self.rectified and (any(self.d) or self.distortion_model in _FISHEYE_MODELS)

    @cached_property
    def _inverse_distortion(self) -> InverseDistortion:
        return InverseDistortion(self.d, is_fisheye=self.distortion_model in _FISHEYE_MODELS)

    def _validate_camera_matrix(self) -> None:
        (fx, _, cx), (_, fy, cy), _ = self._get_camera_matrix().tolist()
        min_focal_length, max_focal_length = (factor * self.width for factor in _FOCAL_LENGTH_RANGE)
        if not min_focal_length <= fx <= max_focal_length or max(fx / fy, fy / fx) > _MAX_PIXEL_ASPECT_RATIO:
            raise InputError(
                f"implausible focal length for an image width of {self.width}: expected similar fx and fy "
                f"from {min_focal_length:g} to {max_focal_length:g} pixels, got fx={fx:g}, fy={fy:g}"
            )
        if not (0 < cx < self.width - 1 and 0 < cy < self.height - 1):
            raise InputError(
                f"implausible principal point: expected it inside the {self.width}x{self.height} image, got "
                f"cx={cx:g} and cy={cy:g}; the camera matrix may be for another image size"
            )

    def _compute_active_sensor_size(self) -> ImageSize:
        """Return the size, in unbinned pixels, of the sensor region that a frame covers."""
        width, height = self.roi[2] or self.width, self.roi[3] or self.height
        return ImageSize(height - height % (self.binning[1] or 1), width - width % (self.binning[0] or 1))

    def _get_camera_matrix(self) -> NDArray[np.float64]:
        if self.rectified and any(self.p):
            return np.reshape(self.p, (3, 4))[:, :3]
        return np.reshape(self.k, (3, 3))
