"""The one exception that callers are meant to see."""

from typing import Any


class Refusal(Exception):
    """A request that was understood and not carried out.

    `code` is for programs, `hint` says what to do instead, and `details` become keys of the answer.
    """

    def __init__(self, code: str, hint: str, /, **details: Any) -> None:
        super().__init__(code, hint)
        self.code = code
        self.hint = hint
        self.details = details

    def __str__(self) -> str:
        return f"{self.code}: {self.hint}"
