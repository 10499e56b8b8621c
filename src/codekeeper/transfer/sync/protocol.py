"""This is what sync asks of a store, and the form that takes over HTTP. Names are relative to the synced prefix."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from io import BytesIO
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

from pydantic import TypeAdapter

from codekeeper import limits
from codekeeper.text.decoding import UTF8, Encoding, encode
from codekeeper.text.ingest import Body

T = TypeVar("T")
# A write that is refused for one of these fails its files, and downloads go on.
REFUSED_WRITES = ("insufficient_scope", "read_only", "outside_prefix", "body_too_large")
# For each step of a batch, the key and the version of the file that it changed, or None if it was refused.
Receipt = list[tuple[str, int] | None]
# The line of JSON before a batch's bytes has room for several names for each file.
_HEAD_BYTES = limits.SYNC_BATCH_FILES * 8 * limits.NAME_BYTES


class StoreEntry(NamedTuple):
    """An entry is a live file of the store. The hash is that of its text as UTF-8, or of an attachment's bytes."""

    key: str
    name: str
    version: int
    sha256: str
    # How its text is written on disk.
    encoding: str
    bom: bool

    @property
    def content(self) -> tuple[str, str, bool]:
        """Return a value that is equal for two entries that give the same bytes on disk."""
        return self.sha256, self.encoding, self.bom


@dataclass(frozen=True)
class Changes:
    """This is the store's answer about what has changed under a prefix since a cursor."""

    # Tells one owner's files in one store from all others.
    store_id: str
    cursor: str
    # Of all live files under the prefix. A client that counts more has missed a purge, and asks for everything.
    count: int | None
    entries: list[StoreEntry]
    # The keys of files that were trashed, or that changed outside the prefix.
    gone: list[str]
    # The cursor does not hold, as after a restore or a change of rights. `entries` is then everything.
    is_rewound: bool = False
    # The owner may have purged files since the cursor.
    has_purge: bool = False


@dataclass(frozen=True)
class Wanted:
    """This asks for a file's latest version with this hash, or with an empty hash, the version of this number."""

    key: str
    sha256: str
    version: int = 0


@dataclass(frozen=True)
class FoundVersion:
    """This describes the version whose bytes the store has found."""

    version: int
    is_text: bool


@dataclass(frozen=True)
class SyncStep:
    """A step is a change that is made only if the file is still `old`, or with None, only if the name is free.

    A put under another name than `old` has also renames the file.
    """

    action: Literal["put", "rename", "trash"]
    name: str
    old: StoreEntry | None = None
    # Of a put: how to read its bytes if they have no BOM, and the trashed file that they belong to.
    encoding: str = "utf-8"
    revives: str | None = None
    # Of a rename: the folder above the old name that moved on disk as a whole, if one did.
    moved_folder: str = ""


@dataclass(frozen=True)
class StepResult:
    """A result has the file that a step left, or the code and hint of its refusal."""

    entry: StoreEntry | None = None
    error: str | None = None
    hint: str = ""


@dataclass(frozen=True)
class EditingClient:
    """This is an agent's client that changed files on disk with its own tools, as its hooks tell."""

    client: str
    run: str
    # The changes were only seen while it ran a shell command, so someone else may have made them.
    in_shell: bool = False


# Returns who changed the file of this name on disk, or None for the person.
EditorOf = Callable[[str], EditingClient | None]


@dataclass(frozen=True)
class Batch:
    """A batch names the steps of one write, so that the store can be asked later what came of them."""

    id: str
    # The folder's batch before this one, whose receipt is no longer needed.
    previous: str = ""
    editor: EditingClient | None = None


class Remote(Protocol):
    """A remote is the store as sync uses it, in this process or on a server."""

    def changes(self, prefix: str, cursor: str | None) -> Changes:
        """Return what has changed under the prefix since the cursor, or without one, every live file."""

    def read(self, prefix: str, wanted: Sequence[Wanted]) -> list[tuple[FoundVersion | None, bytes]]:
        """Return the first few of the wanted versions, and at least one, each with its stored bytes."""

    def write(self, prefix: str, steps: Sequence[tuple[SyncStep, bytes]], batch: Batch | None) -> list[StepResult]:
        """Make the steps in one transaction, in which each succeeds or is refused by itself."""

    def recall(self, prefix: str, batch_id: str) -> Receipt:
        """Return what came of a batch. If it has not arrived, the receipt is empty, and it will never be written."""

    def close(self) -> None:
        """Let go of any connection."""

    def declare_roots(self, prefix: str, roots: dict[str, bool]) -> None:
        """Record the folders within which links are resolved, each with whether it is an Obsidian vault."""


def content_of(body: Body) -> tuple[str, str, bool]:
    """Return the `content` of the entry that storing this would give."""
    encoding = body.encoding or UTF8
    return body.content.sha256, encoding.name, encoding.bom


def as_on_disk(entry: StoreEntry, stored: bytes) -> bytes:
    """Return the bytes that a version has on disk: a text is written in its own encoding."""
    if Encoding(entry.encoding, entry.bom) == UTF8:
        return stored
    return encode(stored.decode(errors="replace"), entry.encoding, entry.bom)


def sha256(data: bytes) -> str:
    """Return the hash of some bytes in hex, as the store gives it."""
    return hashlib.sha256(data).hexdigest()


def pack(kind: Any, parts: Sequence[tuple[Any, bytes]]) -> bytes:
    """Encode records with their bytes: a line of JSON pairs each record with a length, and the bytes follow."""
    head = _adapter(list[tuple[kind, int]]).dump_json([(record, len(data)) for record, data in parts])
    return b"".join([head, b"\n", *(data for _, data in parts)])


def unpack(kind: Any, body: bytes) -> list[tuple[Any, bytes]]:
    """Decode what `pack` makes of at most one batch, and raise ValueError for anything else."""
    stream = BytesIO(body)
    head = from_json(list[tuple[kind, int]], stream.readline(_HEAD_BYTES))
    sizes = [size for _, size in head]
    if len(head) > limits.SYNC_BATCH_FILES or min(sizes, default=0) < 0 or stream.tell() + sum(sizes) != len(body):
        raise ValueError("the lengths do not fit the body")
    return [(record, stream.read(size)) for record, size in head]


def to_json(kind: type[T], value: T) -> bytes:
    """Encode a value of this type, such as a dataclass, as JSON."""
    text: bytes = _adapter(kind).dump_json(value)
    return text


def from_json(kind: type[T], text: bytes) -> T:
    """Decode JSON as a value of this type, with no coercion. Raise ValueError if it is not one."""
    value: T = _adapter(kind).validate_json(text, strict=True)
    return value


_adapter: Any = cache(TypeAdapter)
