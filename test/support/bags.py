"""Test bags, written and read independently of the product's readers, with `mcap` and `sqlite3`."""

import sqlite3
from contextlib import closing
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from mcap.reader import make_reader
from mcap.writer import Writer
from mcap_ros2._dynamic import serialize_dynamic
from mcap_ros2.decoder import DecoderFactory
from rosbags import rosbag1
from rosbags.typesys import Stores
from support.detectors import make_scene
from support.transforms import make_optical_quaternion

from dyolo_ros.bags import typestore

START_TIME_NS = 1_700_000_000 * 10**9
FRAME_PERIOD_NS = 10**8
LOG_DELAY_NS = 5_000_000  # from a message's stamp to its log time


class Record(NamedTuple):
    topic: str
    type: str
    log_time_ns: int
    data: bytes


@cache
def get_definition(message_type):
    return typestore.load_typestore().generate_msgdef(message_type, ros_version=2)[0]


@cache
def _get_serializer(message_type):
    return serialize_dynamic(message_type, get_definition(message_type))[message_type]


def make_record(topic, message_type, index, **fields):
    log_time_ns = START_TIME_NS + index * FRAME_PERIOD_NS + LOG_DELAY_NS
    return Record(topic, message_type, log_time_ns, _get_serializer(message_type)(fields))


def make_header(index, frame_id="optical"):
    sec, nanosec = divmod(START_TIME_NS + index * FRAME_PERIOD_NS, 10**9)
    return {"stamp": {"sec": sec, "nanosec": nanosec}, "frame_id": frame_id}


def get_red_box(index):
    """Return the xyxy box of the red rectangle in frame `index`."""
    return 40 + 2 * (index % 60), 60, 120 + 2 * (index % 60), 140


def make_image_record(index, pixels=None, topic="/front/image_raw", encoding="bgr8"):
    pixels = make_scene(box=get_red_box(index)) if pixels is None else pixels
    height, width = pixels.shape[:2]
    layout = {"height": height, "width": width, "encoding": encoding, "step": pixels[0].nbytes}
    return make_record(
        topic, typestore.IMAGE, index, header=make_header(index), data=pixels.tobytes(), **layout
    )


def make_compressed_image_record(index, data=None, topic="/front/image_raw/compressed"):
    data = cv2.imencode(".png", make_scene(box=get_red_box(index)))[1].tobytes() if data is None else data
    return make_record(
        topic, typestore.COMPRESSED_IMAGE, index, header=make_header(index), format="png", data=data
    )


def make_camera_info_record(index, topic="/front/camera_info", focal_length=300.0, d=()):
    k = [focal_length, 0.0, 160.0, 0.0, focal_length, 96.0, 0.0, 0.0, 1.0]
    fields = {"height": 192, "width": 320, "distortion_model": "plumb_bob", "r": [0.0] * 9, "p": [0.0] * 12}
    return make_record(topic, typestore.CAMERA_INFO, index, header=make_header(index), k=k, d=d, **fields)


def make_static_transform_record(index, height, roll_degrees=0, parent="base_footprint"):
    """Return a /tf_static record for a camera with zero pitch, `height` metres above the road."""
    rotation = dict(zip("xyzw", make_optical_quaternion(roll_degrees), strict=True))
    transform = {"translation": {"z": height}, "rotation": rotation}
    header = make_header(index, parent)
    stamped_transform = {"header": header, "child_frame_id": "optical", "transform": transform}
    return make_record("/tf_static", typestore.TRANSFORMS, index, transforms=[stamped_transform])


def make_ground_truth_record(index, objects, topic="/front/ground_truth"):
    """Return a Detection2DArray record for `objects`, which are (class name, xyxy) pairs."""
    detections = []
    for class_name, xyxy in objects:
        left, top, right, bottom = map(float, xyxy)
        centre = {"position": {"x": (left + right) / 2, "y": (top + bottom) / 2}}
        result = {"hypothesis": {"class_id": class_name, "score": 1.0}, "pose": {"covariance": [0.0] * 36}}
        detections.append(
            {"results": [result], "bbox": {"center": centre, "size_x": right - left, "size_y": bottom - top}}
        )
    return make_record(topic, typestore.DETECTIONS, index, header=make_header(index), detections=detections)


def make_noise_image_record(index):
    """Return an incompressible frame, so that file offsets are proportional to frame indices."""
    return make_image_record(index, np.random.default_rng(index).integers(0, 256, (192, 320, 3), np.uint8))


def write_mcap(path, records, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        writer = Writer(file, **options)
        writer.start("ros2")

        @cache
        def get_schema_id(message_type):
            return writer.register_schema(message_type, "ros2msg", get_definition(message_type).encode())

        @cache
        def get_channel_id(topic, message_type):
            return writer.register_channel(topic, "cdr", get_schema_id(message_type))

        for record in records:
            channel_id = get_channel_id(record.topic, record.type)
            writer.add_message(channel_id, record.log_time_ns, record.data, record.log_time_ns)
        writer.finish()
    return path


def populate_sqlite(database, records):
    """Insert `records` into `database` with Humble's schema, which has no message definitions."""
    database.executescript(
        "CREATE TABLE topics(id INTEGER PRIMARY KEY, name TEXT, type TEXT, serialization_format TEXT,"
        " offered_qos_profiles TEXT);"
        "CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id INTEGER, timestamp INTEGER, data BLOB);"
        "CREATE INDEX timestamp_idx ON messages (timestamp ASC);"
    )
    topic_statement = "INSERT INTO topics VALUES (NULL, ?, ?, 'cdr', '')"
    get_topic_id = cache(lambda *topic: database.execute(topic_statement, topic).lastrowid)
    for record in records:
        row = get_topic_id(record.topic, record.type), record.log_time_ns, record.data
        database.execute("INSERT INTO messages VALUES (NULL, ?, ?, ?)", row)
    database.commit()


def write_sqlite(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as database:
        populate_sqlite(database, records)
    return path


def write_ros1(path, records, compression=None):
    writer = rosbag1.Writer(path)
    if compression:
        writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
    with writer:
        noetic_typestore = typestore.load_typestore(Stores.ROS1_NOETIC)
        get_connection = cache(lambda *topic: writer.add_connection(*topic, typestore=noetic_typestore))
        for record in records:
            data = typestore.load_typestore().cdr_to_ros1(record.data, record.type)
            writer.write(get_connection(record.topic, record.type), record.log_time_ns, data)
    return path


def read_mcap(path):
    """Return the (log time, message) pairs of each topic, decoded with the definitions in the file."""
    topics = {}
    with next(path.glob("*.mcap"), path).open("rb") as file:
        reader = make_reader(file, validate_crcs=True, decoder_factories=[DecoderFactory()])
        for _, channel, message, decoded_message in reader.iter_decoded_messages():
            topics.setdefault(channel.topic, []).append((message.log_time, decoded_message))
    return topics
