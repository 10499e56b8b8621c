"""A Change is a plain value that lists steps. It can be shown, stored and committed, and holds no behaviour."""

from dataclasses import dataclass, field
from functools import cache

from pydantic import ConfigDict, TypeAdapter

from codekeeper.core.changes.bookkeeping import Bookkeeping
from codekeeper.store.content.collections import Collection, CollectionItem
from codekeeper.store.content.files import File
from codekeeper.store.content.instructions import Instructions
from codekeeper.store.content.notes import Anchor, Board, Note
from codekeeper.store.content.versions import Packed
from codekeeper.store.database import Author
from codekeeper.store.spaces import Space

Record = File | Note | Board | Collection | CollectionItem | Instructions


@dataclass(frozen=True)
class Step:
    """A step takes one record from the state that was seen to a new one, and becomes one event.

    `before` is None for a new record, and `after` for one that is removed. Trashed files and notes keep their records.
    """

    # The kind of the event, such as "edited" or "note_created".
    event: str
    before: Record | None
    after: Record | None
    # The new text or attachment of a file or a note.
    version: Packed | None = None
    # Where a file's new text leaves the notes on its lines, by their ids.
    anchors: dict[str, Anchor] = field(default_factory=dict)
    # The numbers of the events that this step takes back.
    undoes: tuple[int, ...] = ()

    @property
    def record(self) -> Record:
        """Return the record as the step leaves it, or as it was last seen if the step removes it."""
        record = self.after or self.before
        assert record is not None
        return record


@dataclass(frozen=True)
class Preconditions:
    """These are what the steps were worked out from. If an event after `as_of` touches any, that is done again."""

    as_of: int
    # The keys of files, each with the notes on it.
    files: frozenset[str] = frozenset()
    # The owner's names that must still be free, as files and as folders.
    names: frozenset[str] = frozenset()
    every_file: bool = False
    # Boards, collections, instructions, and the notes that are on no saved file.
    other_records: bool = False


@dataclass(frozen=True)
class ProposalTarget:
    """This is the proposal that some steps are to join, in place of being stored."""

    id: str
    # Its id, revision and rewrites when the steps were worked out, or None if it was not open yet.
    seen: tuple[str, int, int] | None


@dataclass(frozen=True)
class SpaceChange:
    """This is the part of a change that lies in one owner's space."""

    space: Space
    preconditions: Preconditions
    steps: tuple[Step, ...]
    bookkeeping: tuple[Bookkeeping, ...]
    proposal: ProposalTarget | None = None


@dataclass(frozen=True)
class Change:
    """A change is stored whole or not at all, even where it spans several owners."""

    __pydantic_config__ = ConfigDict(extra="forbid", ser_json_bytes="base64", val_json_bytes="base64")

    id: str
    parts: tuple[SpaceChange, ...]
    is_undo: bool = False
    # Who wrote it, where it was proposed and whoever commits it only accepts it.
    author: Author | None = None

    def to_json(self) -> bytes:
        """Write the change in a form that can be kept and committed later."""
        return _adapter().dump_json(self)

    @staticmethod
    def from_json(data: bytes) -> "Change":
        """Read what `to_json` wrote."""
        return _adapter().validate_json(data)


@cache
def _adapter() -> TypeAdapter[Change]:
    return TypeAdapter(Change)
