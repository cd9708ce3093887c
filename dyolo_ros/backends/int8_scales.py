"""The JSON file that stores a model's INT8 calibration for TensorRT."""

import json
import math
from pathlib import Path

from dyolo_ros.errors import ModelError
from dyolo_ros.files import write_atomically

# Maps the output name of each INT8 convolution to the quantisation scale of its input.
Int8Scales = dict[str, float]

_FORMAT_VERSION = 1


def write_scales(path: Path, scales: Int8Scales) -> None:
    """Write `scales` and the format version to `path` atomically."""
    document = {"format_version": _FORMAT_VERSION, "scales": scales}
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(json.dumps(document, indent=1) + "\n")


def read_scales(path: Path) -> Int8Scales:
    """Read the scales that `write_scales` wrote to `path`.

    Raises:
        ModelError: The file is corrupt, or has another format version.
    """
    try:
        document = json.loads(path.read_bytes())
        version, scales = document["format_version"], dict(document["scales"])
        if version == _FORMAT_VERSION and scales and all(0 < scale < math.inf for scale in scales.values()):
            return scales
    except (ValueError, TypeError, KeyError):
        pass
    raise ModelError(
        f"{path} is corrupt or from another release: expected JSON with format_version {_FORMAT_VERSION} "
        "and positive, finite scales; regenerate it with `dyolo-train quantise`"
    )
