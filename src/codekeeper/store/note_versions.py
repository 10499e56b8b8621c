"""The texts of a note. Whoever holds a Note has had its owner checked."""

from dataclasses import dataclass, fields, replace
from datetime import datetime

from sqlalchemy import bindparam, insert, select

from codekeeper.refusal import Refusal
from codekeeper.store.database import Reader, Writer
from codekeeper.store.notes import Note
from codekeeper.store.schema import note_versions


@dataclass(frozen=True)
class NoteVersion:
    number: int
    sha256: str
    length: int
    saved_at: datetime
    via: str


_of_note = note_versions.c.note_id == bindparam("note")
_is_wanted = _of_note & (note_versions.c.number == bindparam("number"))

_ALL = select(*(note_versions.c[field.name] for field in fields(NoteVersion))).order_by(note_versions.c.number.desc())
_ONE = _ALL.where(_is_wanted)
_WITH_HASH = _ALL.where(_of_note, note_versions.c.sha256 == bindparam("sha256")).limit(1)
_DOWN_FROM = _ALL.where(_of_note, note_versions.c.number <= bindparam("number")).limit(bindparam("limit"))
_TEXT = select(note_versions.c.content).where(_is_wanted)
_INSERT = insert(note_versions)


def text_of(reader: Reader, note: Note) -> str:
    text: str | None = reader.connection.scalar(_TEXT, {"note": note.id, "number": note.version})
    if text is None:
        raise _purged()
    return text


def at_version(reader: Reader, note: Note, number: int) -> Note:
    if not 1 <= number <= note.version:
        raise Refusal("version_not_found", f"The note has versions 1 to {note.version}.", latest_version=note.version)
    row = reader.connection.execute(_ONE, {"note": note.id, "number": number}).first()
    if row is None:
        raise _purged()
    return replace(note, version=number, sha256=row.sha256, updated_at=row.saved_at)


def latest_with_hash(reader: Reader, note: Note, sha256: str) -> Note | None:
    row = reader.connection.execute(_WITH_HASH, {"note": note.id, "sha256": sha256}).first()
    return at_version(reader, note, row.number) if row else None


def versions_down_from(reader: Reader, note: Note, number: int, limit: int) -> list[NoteVersion]:
    rows = reader.connection.execute(_DOWN_FROM, {"note": note.id, "number": min(number, note.version), "limit": limit})
    return [NoteVersion(*row) for row in rows]


def add_version(writer: Writer, note: Note, text: str, event: int) -> None:
    version = NoteVersion(note.version, note.sha256, len(text), note.updated_at, writer.author.via)
    writer.connection.execute(_INSERT, {**vars(version), "note_id": note.id, "event": event, "content": text})


def _purged() -> Refusal:
    return Refusal("not_found", "The note was purged while it was being read.")
