"""Giving freed memory back to the system."""

import sys


def trim_heap() -> None:
    """glibc keeps what each thread has freed, which after a burst of large writes is hundreds of megabytes."""
    import ctypes

    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
