"""This module gives freed memory back to the system."""

import sys


def trim_heap() -> None:
    """Have glibc give back what threads have freed, which after a burst of large writes is hundreds of megabytes."""
    import ctypes

    if sys.platform == "linux":
        # Other C libraries lack it.
        trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
        if trim:
            trim(0)
