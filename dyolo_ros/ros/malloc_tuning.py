"""glibc malloc settings for a process that allocates and frees large frame buffers."""

import ctypes
import gc

MMAP_THRESHOLD_BYTES = 32 << 20
TRIM_THRESHOLD_BYTES = 256 << 20

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def tune_malloc() -> None:
    """Raise the mmap and trim thresholds, so that malloc reuses freed frame buffers.

    Mapping new pages for a frame takes longer than receiving the frame.
    """
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_THRESHOLD, MMAP_THRESHOLD_BYTES)
    libc.mallopt(_M_TRIM_THRESHOLD, TRIM_THRESHOLD_BYTES)


def release_unused_memory() -> None:
    """Collect reference cycles, and return the heap's free pages to the kernel. Call this only while idle.

    Closed camera handlers are in cycles that hold the model and the last frames. Without this call, each
    lifecycle cycle allocates new ones first, and the raised trim threshold keeps the heap at that size.
    """
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
