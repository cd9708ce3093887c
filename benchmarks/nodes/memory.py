"""Reads the memory usage of processes from /proc."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple


class MemoryUsage(NamedTuple):
    """Sizes in MB. RSS counts a shared page in each process that maps it, and PSS divides it among them."""

    peak_rss: float
    rss: float  # the sum of the last three fields
    pss: float
    anonymous_rss: float
    file_rss: float
    shared_rss: float  # the DDS segments of the process and of the publisher


_PROC_FIELDS = ("VmHWM", "VmRSS", "Pss", "RssAnon", "RssFile", "RssShmem")


def read_total_memory_usage(pids: Iterable[int]) -> MemoryUsage:
    """Return the memory usage summed over the processes `pids`."""
    text = "".join(
        Path(f"/proc/{pid}/{file_name}").read_text()
        for pid in pids
        for file_name in ("status", "smaps_rollup")
    )
    kilobytes = (re.findall(rf"^{field}:\s*(\d+)", text, re.MULTILINE) for field in _PROC_FIELDS)
    return MemoryUsage(*(sum(map(int, values)) * 1024e-6 for values in kilobytes))
