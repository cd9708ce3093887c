"""A restartable image publisher subprocess, and the node's results for its frames."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from rclpy.node import Node
from vision_msgs.msg import Detection2DArray, Detection3DArray

from benchmarks.soak.publisher import CORRUPT_FRAME_ID
from dyolo_ros.messages.serialization import get_stamp_seconds


class CameraProcess:
    """Runs `benchmarks.soak.publisher`, alternating between reliable and best-effort QoS at each start.

    Attributes:
        topic: The image topic.
        results: The receive time and the latency of each result, in seconds.
        outages: The time of each start or deactivation, and of the next result, which is infinite until then.
        start_count: The number of processes started.
        track_count: The number of objects received on `detections_3d`, summed over the messages.
        corrupt_result_count: The number of results received for corrupt frames.
    """

    def __init__(self, node: Node, index: int) -> None:
        self._namespace = f"/camera{index}"
        self.topic = f"{self._namespace}/image_raw"
        self.results: list[tuple[float, float]] = []
        self.outages: list[list[float]] = []
        self.start_count = self.track_count = self.corrupt_result_count = 0
        self._is_reliable = index % 2 == 1
        node.create_subscription(Detection2DArray, f"{self._namespace}/detections", self._on_detections, 100)
        node.create_subscription(Detection3DArray, f"{self._namespace}/detections_3d", self._on_tracks, 100)

    def start_process(self) -> None:
        """Start the publisher, and record the start of an outage."""
        self._is_reliable = not self._is_reliable
        self.start_count += 1
        self.begin_outage()
        reliability = "reliable" if self._is_reliable else "best-effort"
        self._process = subprocess.Popen(
            [sys.executable, "-m", "benchmarks.soak.publisher", self._namespace, reliability]
        )

    def begin_outage(self) -> None:
        """Record that no results are expected until the node has received a frame with a later stamp."""
        self.outages.append([time.time(), np.inf])

    def kill_process(self) -> None:
        """Send SIGKILL, and remove the Fast DDS shared memory segments that the process leaks as a result."""
        open_paths = [Path(os.path.realpath(fd)) for fd in Path(f"/proc/{self._process.pid}/fd").glob("*")]
        self._process.kill()
        self._process.wait()
        for path in open_paths:
            if re.fullmatch(r"/dev/shm/fast(rtps|dds)_[0-9a-f]+_el", str(path)):  # a segment's lock file
                path.with_name(path.name.removesuffix("_el")).unlink(missing_ok=True)
                path.unlink(missing_ok=True)

    @property
    def is_connected(self) -> bool:
        """Whether the node has published a result since the last outage began."""
        return self.outages[-1][1] < np.inf

    def _on_tracks(self, message: Detection3DArray) -> None:
        self.track_count += len(message.detections)

    def _on_detections(self, message: Detection2DArray) -> None:
        now, stamp = time.time(), get_stamp_seconds(message.header)
        self.results.append((now, now - stamp))
        self.corrupt_result_count += message.header.frame_id == CORRUPT_FRAME_ID
        if not self.is_connected and stamp > self.outages[-1][0]:
            self.outages[-1][1] = now
