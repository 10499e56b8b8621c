"""This module reads every version of an owner's files and notes, and rewrites those that hold a text to redact."""

from collections.abc import Iterator
from dataclasses import dataclass

from sqlalchemy import select, update

from codekeeper.store.content.files import files
from codekeeper.store.content.notes import notes
from codekeeper.store.content.versions import Packed, load_bytes, pack_keyframe, pack_version, versions
from codekeeper.store.database import Reader, Writer
from codekeeper.text.content import Content, ContentCache
from codekeeper.text.media import Attachment
from codekeeper.text.redaction import Redaction


@dataclass(frozen=True)
class VersionedRecord:
    """This is a file or a note, live or trashed."""

    # A file's key, or a note's id.
    subject: str
    # None for a note.
    file_name: str | None
    version: int

    @property
    def title(self) -> str:
        """Return the words by which a person is told of it."""
        return self.file_name or f"note {self.subject}"


def versioned_records(reader: Reader) -> list[VersionedRecord]:
    """List the owner's files by name, and then their notes."""
    execute = reader.connection.execute
    of_files = select(*files.c["key", "name", "version"]).where(files.c.owner_id == reader.owner_id)
    of_notes = select(*notes.c["id", "version"]).where(notes.c.owner_id == reader.owner_id)
    records = [VersionedRecord(*row) for row in execute(of_files.order_by(files.c.name))]
    records += [VersionedRecord(row.id, None, row.version) for row in execute(of_notes.order_by(notes.c.number))]
    return records


def each_version(reader: Reader, subject: str) -> Iterator[tuple[int, Content | Attachment]]:
    """Yield the number and content of each version, oldest first."""
    own = _with_own_cache(reader)
    query = select(*versions.c["number", "sha256", "media_type"]).where(versions.c.subject == subject)
    for number, sha256, media_type in own.connection.execute(query.order_by(versions.c.number)).all():
        data = load_bytes(own, subject, number)
        if data is None:
            # It was purged meanwhile.
            return
        if media_type:
            yield number, Attachment(data=data, media_type=media_type)
        else:
            content = Content.from_utf8(data)
            own.contents.put(sha256, content)
            yield number, content


def rewrite_versions(writer: Writer, record: VersionedRecord, redaction: Redaction, marker: str) -> dict[str, str]:
    """Redact each text version in place, and return the new hash of each by its old one.

    Every version from the first that changes is packed again, since it may be a delta against one that changed.
    """
    own = _with_own_cache(writer)
    packed: dict[tuple[str, int], Packed] = {}
    new_hashes = {}
    last = None
    for number, old in each_version(writer, record.subject):
        new = old
        if isinstance(old, Content) and redaction.is_in(old.text):
            new = Content(redaction.apply(old.text, marker))
            new_hashes[old.sha256] = new.sha256
        if new_hashes and record.file_name is None:
            packed[record.subject, number] = pack_keyframe(number, new)
        elif new_hashes:
            packed[record.subject, number] = pack_version(own, record.subject, number, new, last, packed)
        last = new if isinstance(new, Content) else None
    # Only now, because the old versions were being read through the old frames.
    for version in packed.values():
        _store_version(writer, record, version)
    return new_hashes


def _store_version(writer: Writer, record: VersionedRecord, version: Packed) -> None:
    execute = writer.connection.execute
    measures = {"sha256": version.sha256, "size": version.size}
    row = update(versions).filter_by(subject=record.subject, number=version.number)
    execute(row.values(**measures, lines=version.lines, base=version.base, frame=version.frame))
    if version.number != record.version:
        return
    if record.file_name is None:
        execute(update(notes).filter_by(id=record.subject).values(measures))
    else:
        execute(update(files).filter_by(key=record.subject).values(**measures, lines=version.lines))


def _with_own_cache(reader: Reader) -> Reader:
    """Borrow a reader's connection, so that a walk through all history does not flood the server's cache."""
    return Reader(lambda: reader.connection, ContentCache(), reader.space)
