"""What an import of a backup did."""

from collections import Counter
from dataclasses import dataclass, field

from codekeeper.text.names import as_label

SHOWN_NAME_CHARS = 200


@dataclass(frozen=True)
class Left:
    """Something that was not carried."""

    what: str
    why: str


@dataclass(frozen=True)
class Report:
    # By kind: files, boards, notes, collections and collection items.
    carried: Counter[str] = field(default_factory=Counter)
    already_here: Counter[str] = field(default_factory=Counter)
    # What is invalid, over a limit, or in the way of something in the store.
    left: list[Left] = field(default_factory=list)
    # What has no counterpart here.
    unsupported: list[Left] = field(default_factory=list)


def quoted(name: str) -> str:
    """A name from the backup, safe to show on one line."""
    return f'"{as_label(name, SHOWN_NAME_CHARS)}"'
