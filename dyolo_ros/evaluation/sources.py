"""A common interface to the evaluation samples of a dataset and of a bag."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from dyolo_ros.bags import typestore
from dyolo_ros.bags.camera_topics import find_camera_topics
from dyolo_ros.bags.file_frames import read_video_frames
from dyolo_ros.bags.frame_reader import BagFrame, BagFrameReader
from dyolo_ros.bags.reader import BagReader
from dyolo_ros.bags.storage.file_discovery import is_bag
from dyolo_ros.errors import FrameError, InputError
from dyolo_ros.evaluation.bag_labels import BagLabels, find_label_topics, read_bag_labels
from dyolo_ros.evaluation.datasets.dataset import Dataset, LabelledImage
from dyolo_ros.evaluation.datasets.layouts import EVALUATION_SPLITS, read_dataset
from dyolo_ros.imaging.image import ImageSize
from dyolo_ros.imaging.image_decoder import DecodedImage
from dyolo_ros.imaging.media_files import VideoReader, decode_image_file, is_video
from dyolo_ros.messages.topics import build_camera_topics
from dyolo_ros.perception.camera_setup import CameraSetup, build_camera_setups


@dataclass(frozen=True)
class Sample:
    """One decoded frame, or its decoding error, with its ground truth if it has any."""

    name: str
    decoded_image: DecodedImage | FrameError
    labels: LabelledImage | None
    bag_frame: BagFrame | None = None  # None for a dataset image
    setup: CameraSetup = field(default_factory=CameraSetup)  # of a dataset image


@dataclass(frozen=True)
class SampleSource:
    """An open dataset or bag.

    `read_samples` takes the network's input size, can be called only once, and appends warnings to `notes`.
    """

    path: Path
    sample_count: int
    read_samples: Callable[[Sequence[ImageSize]], Iterator[Sample]]
    dataset: Dataset | None  # the ground truth; None for a bag without labels
    notes: list[str] = field(default_factory=list)
    has_lost_frames: Callable[[], bool] = lambda: False  # after reading: whether corrupt data was skipped


@contextmanager
def open_sample_source(
    path: Path,
    *,
    split: str | None = None,
    cameras: Sequence[str] = (),
    labels: str | None = None,
    rotations: Sequence[int] = (),
    mask_paths: Sequence[str] = (),
) -> Iterator[SampleSource]:
    """Open a dataset, a bag or a video for evaluation.

    Args:
        path: The dataset, bag or video.
        split: For a dataset, the split's name.
        cameras: For a bag, the image topics. Empty selects them automatically.
        labels: For a bag, the ground-truth topic or COCO file. None selects a topic by its name.
        rotations: Per camera, as for `build_camera_setups`. A dataset is one camera.
        mask_paths: Per camera, likewise.

    Raises:
        InputError: `path` is invalid, or an argument does not apply to its type.
    """
    build_setups = partial(build_camera_setups, rotations=rotations, mask_paths=mask_paths)
    is_video_file = is_video(path) and path.is_file()
    if split and (is_video_file or is_bag(path)):
        raise InputError(f"--split requires a dataset, got the recording {path}")
    if (cameras or labels) and not is_bag(path):
        raise InputError(f"--camera and --labels require a bag, got {path}, which is not a bag")
    if is_bag(path):
        with BagReader(path) as bag:
            yield _create_bag_source(bag, cameras, labels, build_setups)
    elif is_video_file:
        video = VideoReader(path)
        frames = read_video_frames(video, build_setups(1)[0])
        yield SampleSource(path, video.frame_count, lambda _: map(_create_frame_sample, frames), None)
    else:
        dataset = read_dataset(path, split, prefer=EVALUATION_SPLITS)
        notes: list[str] = []
        read_samples = partial(_read_dataset_samples, dataset, build_setups(1)[0], notes)
        yield SampleSource(path, len(dataset.images), read_samples, dataset, notes)


def _read_dataset_samples(
    dataset: Dataset, setup: CameraSetup, notes: list[str], input_sizes: Sequence[ImageSize]
) -> Iterator[Sample]:
    """Yield the images of `dataset`, and then append to `notes` if boxes lie outside their images."""
    input_sizes, mismatched_paths = setup.rotate_sizes(input_sizes), []
    for labels in dataset.images:
        try:
            image = decode_image_file(labels.path, input_sizes)
        except FrameError as error:
            yield Sample(str(labels.path), error, labels)
            continue
        if (labels.xyxy[~labels.ignored, :2] >= image.source_size.to_opencv()).any():
            mismatched_paths.append(labels.path)
        yield Sample(str(labels.path), image, labels, setup=setup)
    if mismatched_paths:
        notes.append(
            "images with a box outside them, as after resizing or an EXIF rotation: "
            f"{len(mismatched_paths)}, first: {mismatched_paths[0]}"
        )


def _create_frame_sample(frame: BagFrame, labels: LabelledImage | None = None) -> Sample:
    return Sample(f"{frame.camera.image}, frame {frame.index}", frame.decoded_image, labels, frame)


def _create_bag_source(
    bag: BagReader,
    requested_cameras: Sequence[str],
    labels: str | None,
    build_setups: Callable[[int], list[CameraSetup]],
) -> SampleSource:
    image_topics, notes = find_camera_topics(bag, requested_cameras), []
    label_sources = [labels] if labels else find_label_topics(bag)
    if len(label_sources) > 1:
        raise InputError(
            f"{bag.path}: select one ground-truth topic with --labels: {', '.join(label_sources)}"
        )
    if label_sources and len(image_topics) > 1:
        raise InputError(
            f"{bag.path}: select the camera that {label_sources[0]} labels with --camera: "
            f"{', '.join(image_topics)}"
        )
    if not label_sources and (detection_topics := bag.get_topic_names(typestore.DETECTIONS)):
        notes.append(
            "nothing is scored; if one of these is ground truth, give it as --labels: "
            f"{', '.join(detection_topics)}"
        )
    frame_reader = BagFrameReader(
        bag, build_camera_topics(image_topics), setups=build_setups(len(image_topics))
    )
    bag_labels = read_bag_labels(bag, label_sources[0], frame_reader.frame_count) if label_sources else None
    read_samples = partial(_read_bag_samples, bag, frame_reader, bag_labels, notes)
    dataset = bag_labels.dataset if bag_labels else None
    return SampleSource(
        bag.path, frame_reader.frame_count, read_samples, dataset, notes, lambda: bag.has_checksum_errors
    )


def _read_bag_samples(
    bag: BagReader,
    frame_reader: BagFrameReader,
    bag_labels: BagLabels | None,
    notes: list[str],
    input_sizes: Sequence[ImageSize],
) -> Iterator[Sample]:
    """Yield the frames of `bag`, and then append to `notes` any corruption and any unmatched labels."""
    unlabelled_count = 0
    for frame in frame_reader.read_frames(bag, input_sizes):
        labels = bag_labels.match_frame(frame) if bag_labels else None
        unlabelled_count += labels is None
        yield _create_frame_sample(frame, labels)
    notes += bag.corruption_warnings.values()
    if not bag_labels:
        return
    unmatched_count = len(bag_labels.unmatched_indices)
    if unmatched_count == len(bag_labels.dataset.images):
        raise InputError(
            f"{bag_labels.source}: no labels have the stamp, within 1 ms, or the index of a frame"
        )
    if unmatched_count:
        notes.append(f"{bag_labels.source}: label sets that match no frame: {unmatched_count}")
    if unlabelled_count:
        notes.append(
            f"frames without labels in {bag_labels.source}, which are not scored: {unlabelled_count}"
        )
