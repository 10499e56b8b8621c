"""This module runs blocking work for the event loop."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple

import anyio

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

THREADS = 40
# Most calls end sooner. A longer one holds up the others for this long and no more.
LOOP_WAIT_SECONDS = 0.004

_pool = ThreadPoolExecutor(THREADS, "call")


async def in_thread(function: Callable[[*Arguments], T], *arguments: *Arguments, unless: bool = False) -> T:
    """Run a function in a thread, and return its result.

    With `unless`, it runs on the loop. That is for work that cannot block, since the trip to a thread and back takes as
    long as a plain read.

    The loop stands still for a moment first, which is cheaper than two threads passing the GIL at every query.

    The work is never abandoned: whoever is cancelled, or shutting down, waits for a write that has begun.
    """
    if unless:
        return function(*arguments)
    finished = threading.Lock()
    finished.acquire()
    future = _pool.submit(function, *arguments)
    future.add_done_callback(lambda _: finished.release())
    if finished.acquire(timeout=LOOP_WAIT_SECONDS):
        return future.result()
    with anyio.CancelScope(shield=True):
        await asyncio.wrap_future(future)
    return future.result()
