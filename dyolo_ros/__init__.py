"""Road user detection in fog: `Pipeline()(bgr_image)` returns `Detections`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dyolo_ros.errors import DyoloError

if TYPE_CHECKING:
    from dyolo_ros.perception.detections import Detections
    from dyolo_ros.perception.pipeline import Pipeline
    from dyolo_ros.perception.stream import Stream

__all__ = ["Detections", "DyoloError", "Pipeline", "Stream"]

_MODULES_BY_EXPORT = {
    "Detections": "dyolo_ros.perception.detections",
    "Pipeline": "dyolo_ros.perception.pipeline",
    "Stream": "dyolo_ros.perception.stream",
}


def __getattr__(name: str) -> Any:
    """Import `name` on first access, so that the command line starts without loading NumPy and OpenCV."""
    if name not in _MODULES_BY_EXPORT:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES_BY_EXPORT[name]), name)
