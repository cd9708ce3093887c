"""The same frames in each format that the commands read. H.264 needs the `video` extra."""

import json
from collections.abc import Iterable, Sequence
from itertools import cycle, islice, product
from pathlib import Path

import av

from benchmarks.common.bag_generation import FRAME_RATE, compute_frame_stamp, write_bag, write_messages
from benchmarks.common.frames import Encoding
from dyolo_ros.bags import typestore
from dyolo_ros.bags.frame_reader import BagFrameReader
from dyolo_ros.bags.reader import BagReader
from dyolo_ros.bags.storage import mcap
from dyolo_ros.imaging.image import Image, ImageSize
from dyolo_ros.imaging.media_files import VideoReader, decode_image_file, is_video, write_image
from dyolo_ros.messages.cdr import CdrWriter
from dyolo_ros.messages.deserialization import Header
from dyolo_ros.messages.topics import build_camera_topics

_CLASS_NAMES = ("person", "bicycle", "car", "motorbike", "bus", "truck")


def write_inputs(directory: Path, frames: Sequence[Image], frame_count: int) -> None:
    """Write `frame_count` of the cyclically repeated `frames` to `directory`.

    The inputs are `images`, `dataset` with one box per class in each image, `h264.mp4`, `jpeg-bag` and
    `h264-bag`.
    """
    repeated_frames = list(islice(cycle(frames), frame_count))
    for index, frame in enumerate(repeated_frames):
        write_image(directory / "images" / f"{index}.jpg", frame)
    _write_dataset(directory / "dataset", directory / "images", frame_count)
    write_bag(directory / "jpeg-bag", mcap, frames, Encoding.JPEG, frame_count)
    _write_video(directory / "h264.mp4", repeated_frames)
    write_messages(
        directory / "h264-bag", mcap, _serialize_packets(directory / "h264.mp4"), is_compressed=True
    )


def decode_input_frames(path: Path, input_sizes: tuple[ImageSize, ...]) -> Iterable[object]:
    """Yield each frame of the input at `path`, decoded as the commands do for `input_sizes`."""
    if is_video(path):
        yield from VideoReader(path)
    elif path.name.endswith("-bag"):
        with BagReader(path) as bag:
            cameras = build_camera_topics(bag.get_topic_names(typestore.COMPRESSED_IMAGE))
            yield from BagFrameReader(bag, cameras).read_frames(bag, input_sizes)
    else:
        yield from (decode_image_file(file, input_sizes) for file in path.with_name("images").iterdir())


def _write_dataset(directory: Path, image_directory: Path, image_count: int) -> None:
    pairs = product(range(image_count), range(len(_CLASS_NAMES)))
    labels = {
        "images": [{"id": index, "file_name": f"{index}.jpg"} for index in range(image_count)],
        "annotations": [
            {"id": index, "image_id": image_id, "category_id": class_id, "bbox": [50 * class_id, 99, 99, 99]}
            for index, (image_id, class_id) in enumerate(pairs)
        ],
        "categories": [{"id": index, "name": name} for index, name in enumerate(_CLASS_NAMES)],
    }
    directory.mkdir()
    (directory / "images").symlink_to(image_directory)
    (directory / "annotations.json").write_text(json.dumps(labels))


def _write_video(path: Path, frames: Sequence[Image]) -> None:
    """Encode `frames` as a camera does: without B-frames, and with a keyframe every second."""
    with av.open(path, "w") as container:
        options = {"preset": "veryfast", "bf": "0", "g": str(FRAME_RATE)}
        stream = container.add_stream("h264", FRAME_RATE, options)
        stream.height, stream.width = ImageSize.from_image(frames[0])
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "bgr24")))
        container.mux(stream.encode())


def _serialize_packets(video_path: Path) -> Iterable[bytes]:
    """Yield a sensor_msgs/CompressedImage in Annex B format for each packet of `video_path`."""
    with av.open(video_path) as container:
        bitstream_filter = av.BitStreamFilterContext("h264_mp4toannexb", container.streams.video[0])
        packets = (output for packet in container.demux() for output in bitstream_filter.filter(packet))
        for index, packet in enumerate(packets):
            writer = CdrWriter().write_header(Header(compute_frame_stamp(index), "camera"))
            yield writer.write_string("h264").write_numbers("I", packet.size).to_bytes(bytes(packet))
