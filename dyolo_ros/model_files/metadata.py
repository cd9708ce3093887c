"""The metadata stored in a model file. The field names are the file format."""

import json
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

from dyolo_ros.errors import ModelError
from dyolo_ros.imaging.image import ImageSize

if TYPE_CHECKING:
    import onnx

# From version 2, an exported graph holds the state dict, and a detector's input size may be dynamic.
FORMAT_VERSION = 2
_METADATA_KEY = "dyolo_ros"


@dataclass(frozen=True, kw_only=True)
class Metadata:
    """A model's properties, stored as JSON in the ONNX file's `metadata_props`."""

    format_version: int = FORMAT_VERSION
    kind: str  # "detector" or "dehazer"
    input_size: ImageSize  # the only size of a static graph, or the default of a dynamic one
    parameters: int  # the parameter count
    gflops: float | None = None
    class_names: tuple[str, ...] = ()
    min_score: float = 0.25  # the default score threshold
    dehazer: str = "aod-net"  # the model that runs before this detector when dehazing is on
    dehaze_up_to: float = 0.0  # the maximum visibility at which `auto` dehazes: 0 is never, 1 is always
    recipe: dict[str, Any] = field(default_factory=dict)

    def write_to_model(self, model: "onnx.ModelProto") -> None:
        """Replace all `metadata_props` of `model` with this metadata."""
        del model.metadata_props[:]
        model.metadata_props.add(key=_METADATA_KEY, value=json.dumps(asdict(self)))

    @classmethod
    def from_model(cls, model: "onnx.ModelProto") -> "Metadata | None":
        """Parse the metadata of `model`, or return None if another tool exported it.

        Raises:
            ModelError: The metadata is corrupt, or has an unsupported format version.
        """
        json_text = next((entry.value for entry in model.metadata_props if entry.key == _METADATA_KEY), None)
        if json_text is None:
            return None
        try:
            fields = dict(json.loads(json_text))
            version = fields["format_version"]
            if version in range(1, FORMAT_VERSION + 1):
                fields.update({key: tuple(value) for key, value in fields.items() if isinstance(value, list)})
                fields["input_size"] = ImageSize(*fields["input_size"])
                return cls(**fields)
        except (ValueError, TypeError, KeyError) as error:
            raise ModelError(f"the metadata is corrupt ({error})") from error
        raise ModelError(
            f"unsupported format version {version}, expected at most {FORMAT_VERSION}: upgrade dyolo_ros"
        )
