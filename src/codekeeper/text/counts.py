"""This module words a number of things."""


def counted(number: int, noun: str, plural: str = "") -> str:
    """Return a number with its noun, such as `1 file` or `2 files`. `plural` is for an irregular noun."""
    if number != 1:
        noun = plural or f"{noun}s"
    return f"{number:,} {noun}"
