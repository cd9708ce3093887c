"""Ground truth for a bag's frames, from a Detection2DArray topic or a COCO file."""

import math
import re
from bisect import bisect_left
from collections.abc import Sequence
from decimal import Decimal, InvalidOperation
from pathlib import Path, PureWindowsPath
from typing import Any

from dyolo_ros.bags import typestore
from dyolo_ros.bags.camera_topics import resolve_topic_name
from dyolo_ros.bags.frame_reader import NANOSECONDS_PER_SECOND, BagFrame, get_stamp_ns
from dyolo_ros.bags.reader import BagReader
from dyolo_ros.bags.storage.records import BagMessage
from dyolo_ros.errors import FrameError, InputError
from dyolo_ros.evaluation.datasets.coco import read_label_file
from dyolo_ros.evaluation.datasets.dataset import LabelledImage
from dyolo_ros.evaluation.datasets.image_sizes import validate_declared_size
from dyolo_ros.evaluation.datasets.labels import ImageRecord, LabelBox, build_dataset, parse_box, read_items
from dyolo_ros.imaging.image import ImageSize

_STAMP_TOLERANCE_NS = 1_000_000  # the maximum difference between the stamps of a frame and of its labels
_LABEL_TOPIC_PATTERN = re.compile(r"truth|annotation|label|(^|[/_])gt($|[/_])", re.IGNORECASE)
_STAMP_STEM_PATTERN = re.compile(r"(?:\D*[_-])?(\d+\.\d+|\d{18,19})")
_INDEX_STEM_PATTERN = re.compile(r"(?:frame|image|img)?[_-]?(\d{1,9})", re.IGNORECASE)


class BagLabels:
    """The label sets of a bag, indexed by stamp or by frame index.

    Args:
        source: The topic name or file path, for error messages.
        keys: The key of each label set: a stamp in nanoseconds if `keyed_by_stamp`, or else a frame index.
        label_sets: The boxes for each key.
        declared_classes: The class names that `source` declares.
        keyed_by_stamp: Whether `keys` are stamps.
        declared_sizes: For each key, the image size that `source` declares, if any.
    """

    def __init__(
        self,
        source: str,
        keys: list[int],
        label_sets: list[list[LabelBox]],
        declared_classes: list[str],
        *,
        keyed_by_stamp: bool,
        declared_sizes: Sequence[ImageSize | None] = (),
    ) -> None:
        if len(set(keys)) < len(keys):
            key_type = "stamp" if keyed_by_stamp else "frame index"
            raise InputError(
                f"{source}: each label set must have a unique {key_type}: "
                f"expected {len(keys)} distinct values, got {len(set(keys))}"
            )
        self.source, self._keyed_by_stamp = source, keyed_by_stamp
        key_order = sorted(range(len(keys)), key=keys.__getitem__)
        self._keys = [keys[index] for index in key_order]
        self._declared_sizes = [declared_sizes[index] if declared_sizes else None for index in key_order]
        self.dataset = build_dataset(
            [(Path(source), label_sets[index]) for index in key_order], declared_classes
        )
        self.unmatched_indices = set(range(len(keys)))

    def match_frame(self, frame: BagFrame) -> LabelledImage | None:
        """Return the label set of `frame`, or None. Each label set is returned at most once."""
        key, tolerance = (frame.stamp_ns, _STAMP_TOLERANCE_NS) if self._keyed_by_stamp else (frame.index, 0)
        insertion_index = bisect_left(self._keys, key)
        candidate_indices = [
            index
            for index in (insertion_index, insertion_index - 1)
            if index in self.unmatched_indices and abs(self._keys[index] - key) <= tolerance
        ]
        if not candidate_indices:
            return None
        nearest_index = min(candidate_indices, key=lambda index: abs(self._keys[index] - key))
        self.unmatched_indices.remove(nearest_index)
        image, declared_size = frame.decoded_image, self._declared_sizes[nearest_index]
        if declared_size and not isinstance(image, FrameError):
            validate_declared_size(declared_size, image.source_size, f"frame {frame.index}", self.source)
        return self.dataset.images[nearest_index]


def find_label_topics(bag: BagReader) -> list[str]:
    """Return the Detection2DArray topics of `bag` whose names indicate ground truth, not detector output."""
    return [name for name in bag.get_topic_names(typestore.DETECTIONS) if _LABEL_TOPIC_PATTERN.search(name)]


def read_bag_labels(bag: BagReader, label_source: str, frame_count: int) -> BagLabels:
    """Read `label_source`, a topic of `bag` or a JSON file, for a camera with `frame_count` frames."""
    if label_source.lower().endswith(".json"):
        return _read_json_labels(Path(label_source), frame_count)
    topic = resolve_topic_name(
        bag, label_source, bag.get_topic_names(typestore.DETECTIONS), "Detection2DArray"
    )
    stamped_boxes = read_items(
        enumerate(bag.read_messages({topic})), lambda item: _parse_label_message(*item)
    )
    stamps_ns, label_sets = [stamp for stamp, _ in stamped_boxes], [boxes for _, boxes in stamped_boxes]
    return BagLabels(topic, stamps_ns, label_sets, [], keyed_by_stamp=True)


def _parse_label_message(message_index: int, message: BagMessage) -> tuple[int, list[LabelBox]]:
    """Return the stamp in nanoseconds and the boxes of a serialized Detection2DArray."""
    location = f"{message.topic.name}, message {message_index}"
    try:
        detection_array = typestore.deserialize_message(message)
    except FrameError as error:
        raise InputError(f"{location}: {error}; expected the definition of vision_msgs 4") from error
    stamp_ns = get_stamp_ns(detection_array.header, message.log_time_ns)
    return stamp_ns, [_parse_detection(detection, location) for detection in detection_array.detections]


def _parse_detection(detection: Any, location: str) -> LabelBox:
    hypotheses = (result.hypothesis for result in detection.results)
    best_hypothesis = max(hypotheses, key=lambda hypothesis: hypothesis.score, default=None)
    centre, width, height = detection.bbox.center.position, detection.bbox.size_x, detection.bbox.size_y
    corners = centre.x - width / 2, centre.y - height / 2, centre.x + width / 2, centre.y + height / 2
    class_name = best_hypothesis.class_id if best_hypothesis else ""
    return parse_box(class_name, corners, location, rotation=math.degrees(detection.bbox.center.theta))


def _read_json_labels(path: Path, frame_count: int) -> BagLabels:
    """Key the images of `path` by stamp, or else by the index in their names, or else by their order."""
    records, class_names = read_label_file(path)
    stamps_ns = [_parse_stamp_ns(record) for record in records]
    stem_matches = [_INDEX_STEM_PATTERN.fullmatch(_get_stem(record)) for record in records]
    keys = [int(match[1]) for match in stem_matches if match]
    if keyed_by_stamp := None not in stamps_ns:
        keys = [stamp_ns or 0 for stamp_ns in stamps_ns]
    elif len(keys) == len(records):
        is_one_based = min(keys) == 1 and max(keys) >= frame_count  # ffmpeg numbers frames from 1
        keys = [key - is_one_based for key in keys]
    elif len(records) == frame_count:
        keys = _infer_frame_indices(records)
    else:
        raise InputError(
            f"{path}: cannot match its {len(records)} images to the bag's {frame_count} frames: give each "
            "image a `stamp`, or name it by its stamp or its frame index, as in frame_000042.png"
        )
    label_sets = [record.boxes for record in records]
    return BagLabels(
        str(path),
        keys,
        label_sets,
        class_names,
        keyed_by_stamp=keyed_by_stamp,
        declared_sizes=[record.declared_size for record in records],
    )


def _infer_frame_indices(records: list[ImageRecord]) -> list[int]:
    """Order `records` by number if their names are one prefix and consecutive numbers, or else as listed."""
    stem_matches = [match for record in records if (match := re.match(r"(\D*)(\d+)", _get_stem(record)))]
    frame_numbers = [int(match[2]) for match in stem_matches]
    first_number = min(frame_numbers, default=0)
    numbered_indices, listed_indices = (
        [frame_number - first_number for frame_number in frame_numbers],
        list(range(len(records))),
    )
    has_common_prefix = len({match[1] for match in stem_matches}) == 1
    return (
        numbered_indices
        if has_common_prefix and sorted(numbered_indices) == listed_indices
        else listed_indices
    )


def _parse_stamp_ns(record: ImageRecord) -> int | None:
    """Parse the `stamp` key or else the file name: seconds with a decimal point, nanoseconds without."""
    stem_match = _STAMP_STEM_PATTERN.fullmatch(_get_stem(record))
    text = str(record.json_entry.get("stamp", stem_match[1] if stem_match else ""))
    try:
        return int(Decimal(text) * (NANOSECONDS_PER_SECOND if "." in text else 1)) if text else None
    except (InvalidOperation, ValueError, OverflowError) as error:
        raise InputError(f"{record.location}: stamp must be a number, got {text!r}") from error


def _get_stem(record: ImageRecord) -> str:
    return PureWindowsPath(record.file_name).stem
