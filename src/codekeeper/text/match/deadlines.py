"""The deadline of a search, as a `time.monotonic()` value."""

import time

from codekeeper.refusal import Refusal


def check_deadline(deadline: float | None) -> None:
    if deadline is not None and time.monotonic() >= deadline:
        raise timeout()


def timeout() -> Refusal:
    return Refusal("timeout", "The search ran out of time. Search less text, or use a literal or a simpler pattern.")
