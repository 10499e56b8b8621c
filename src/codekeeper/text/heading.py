"""What a markup scanner reports."""

from typing import NamedTuple


class Heading(NamedTuple):
    title: str
    level: int
    start: int
    """The offset of its first line."""
