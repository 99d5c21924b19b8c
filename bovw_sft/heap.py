"""Keep freed memory in the process, for work that needs the same large buffers for every picture."""

import ctypes
import platform
from functools import cache

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # of malloc.h
_KEPT_BYTES = 384 << 20  # OpenCV's SIFT needs about 220 MB for 1280x720
_LARGEST_BYTES = 32 << 20  # the most that glibc allows


@cache
def keep_freed_memory() -> None:
    """glibc hands large blocks back at once. Faulting them in again takes over a third of the time of OpenCV's SIFT."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, _LARGEST_BYTES)
        libc.mallopt(_M_TRIM_THRESHOLD, _KEPT_BYTES)
