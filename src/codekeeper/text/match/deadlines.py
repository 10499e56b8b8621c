"""This module stops a search at its deadline, which is a `time.monotonic()` value."""

import time

from codekeeper.refusal import Refusal


def check_deadline(deadline: float | None) -> None:
    """Refuse to go on if the deadline has passed. None never passes."""
    if deadline is not None and time.monotonic() >= deadline:
        raise timeout()


def timeout() -> Refusal:
    """Return the refusal of a search that ran out of time."""
    return Refusal("timeout", "The search ran out of time. Search less text, or use a literal or a simpler pattern.")
