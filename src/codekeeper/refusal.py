"""This module has the one exception that callers are meant to see."""

from collections.abc import Mapping
from typing import Any, Literal, Self, cast

from codekeeper.refusal_codes import Code

# A way forward that depends on the front end. Tools and commands each have their own words for it.
Remedy = Literal[
    "append",
    "delete_note",
    "export_as_utf8",
    "find_note",
    "list_boards",
    "list_changes",
    "list_collections",
    "list_files",
    "list_items",
    "list_proposals",
    "list_refs",
    "list_repos",
    "list_shares",
    "list_tree",
    "name_encoding",
    "name_version",
    "partial_undo",
    "resend_file",
    "resend_note",
    "restore_file",
    "restore_note",
    "retry",
    "review_again",
    "save_over",
    "set_value",
    "settle_clashes",
    "upload",
]


class Refusal(Exception):
    """A refusal says that a request was understood and not carried out.

    `code` is for programs, `hint` says what is wrong or what to do, and `details` become keys of the answer.
    """

    def __init__(self, code: Code, hint: str, remedy: Remedy | None = None, /, **details: Any) -> None:
        super().__init__(code, hint)
        self.code: Code = code
        self.hint = hint
        self.remedy = remedy
        self.details = details

    @classmethod
    def relayed(cls, code: str, hint: str) -> Self:
        """Return the refusal that a server sent, whose release may have codes that this one lacks."""
        return cls(cast(Code, code), hint)

    def worded(self, remedies: Mapping[Remedy, str]) -> str:
        """Return the hint, followed by the remedy if this front end has words for it."""
        return with_remedy(self.hint, self.remedy, remedies)

    def __str__(self) -> str:
        return f"{self.code}: {self.hint}"


def with_remedy(hint: str, remedy: Remedy | None, remedies: Mapping[Remedy, str]) -> str:
    """Return a hint, followed by the remedy if this front end has words for it."""
    if remedy and remedy in remedies:
        return f"{hint} {remedies[remedy]}"
    return hint
