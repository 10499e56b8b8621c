"""What a command works on: the store, as one user."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Annotated, BinaryIO

import typer

from codekeeper.auth.caller import Caller
from codekeeper.refusal import Refusal
from codekeeper.services.runtime import Runtime
from codekeeper.settings import load_settings

UserOption = Annotated[str, typer.Option("--user", metavar="NAME", help="The user to act as.")]


@contextmanager
def opened() -> Iterator[Runtime]:
    with closing(Runtime(load_settings())) as runtime:
        yield runtime


@contextmanager
def acting_as(user: str) -> Iterator[tuple[Runtime, Caller]]:
    with opened() as runtime:
        yield runtime, runtime.local_caller(user, via="cli", is_agent=False)


def standard_input() -> BinaryIO:
    if sys.stdin is None:
        raise Refusal("closed_stream", "There is no stdin to read from.")
    return sys.stdin.buffer
