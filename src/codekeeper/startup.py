"""Importing is most of a command's time."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def uncollected() -> Iterator[None]:
    """What imports make lives for ever, so the collector need not look at it, meanwhile or later."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def models_deferred() -> Iterator[None]:
    """Pydantic models that are defined meanwhile build their validators when first used.

    The MCP SDK defines hundreds, for three versions of the protocol, and a session uses a dozen.
    """
    from pydantic import BaseModel

    BaseModel.model_config["defer_build"] = True
    try:
        yield
    finally:
        del BaseModel.model_config["defer_build"]
