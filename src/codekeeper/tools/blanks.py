"""This module reads a blank that a client sends in place of a number."""

from typing import Any

from pydantic import BeforeValidator


def blank_means(number: int) -> BeforeValidator:
    """Return a validator that takes an empty string for this number."""

    def read(sent: Any) -> Any:
        if sent == "":
            return number
        return sent

    return BeforeValidator(read)
