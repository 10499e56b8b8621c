"""This module makes imports quicker, since they take most of a command's time."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def uncollected() -> Iterator[None]:
    """Keep the garbage collector from looking at what the block makes, then or later. Imports live for ever."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def models_deferred() -> Iterator[None]:
    """Have the Pydantic models that the block defines build their validators only when they are first used.

    The MCP SDK defines hundreds, for three versions of the protocol, and a session uses a dozen.
    """
    from pydantic import BaseModel

    BaseModel.model_config["defer_build"] = True
    try:
        yield
    finally:
        del BaseModel.model_config["defer_build"]
