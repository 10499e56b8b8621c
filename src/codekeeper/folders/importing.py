"""Bringing files from disk into the store, without losing what was changed there since the last import."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from codekeeper import limits
from codekeeper.folders.outcomes import Outcome, Status
from codekeeper.folders.reading import read_text
from codekeeper.folders.walking import Source
from codekeeper.refusal import Refusal
from codekeeper.store import files, writes
from codekeeper.store.database import Author, Store, Writer
from codekeeper.store.files import File
from codekeeper.store.guard import UNGUARDED
from codekeeper.store.imports import Origin, imported_as, origin_of, record_origin
from codekeeper.store.revisions import replace_with, revise
from codekeeper.text.content import Content
from codekeeper.text.decoding import Decoded, decode

BATCH_FILES = 50
BATCH_BYTES = limits.MIB
# SQLite has no queue: a waiting writer polls, and gets in only if the lock is free for a fair part of the time.
PAUSE_PER_SECOND_HELD = 0.5


@dataclass(frozen=True)
class _Incoming:
    path: str
    text: str
    origin: Origin

    def outcome(self, status: Status, reason: str | None = None) -> Outcome:
        return Outcome(status, self.path, reason)


@dataclass(frozen=True)
class Import:
    store: Store
    author: Author
    encoding: str = "utf-8"
    force: bool = False

    def run(self, found: Iterable[Source | Outcome]) -> Iterator[Outcome]:
        """An outcome for each, given only once it is committed."""
        decode(b"", self.encoding, strict=True)  # A wrong label is refused once, not for every file.
        batch: list[_Incoming] = []
        weight = 0
        for each in found:
            read = each if isinstance(each, Outcome) else self._read(each)
            if isinstance(read, Outcome):
                yield read
                continue
            batch.append(read)
            weight += len(read.text)
            if len(batch) == BATCH_FILES or weight >= BATCH_BYTES:
                yield from self._store(batch)
                batch, weight = [], 0
        yield from self._store(batch)

    def _read(self, source: Source) -> _Incoming | Outcome:
        path = str(source.path)
        try:
            read = self._text_of(source)
        except OSError as error:
            return Outcome(Status.FAILED, path, f"{error.strerror}.")
        except Refusal as refusal:
            if refusal.code == "code_too_large":
                return Outcome(Status.SKIPPED, path, f"larger than {limits.FILE_BYTES // limits.MIB} MiB")
            return Outcome(Status.FAILED, path, refusal.hint)
        if read is None:
            return Outcome(Status.SKIPPED, path, "binary")
        content, decoded = read
        return _Incoming(path, content.text, Origin(source.name, content.sha256, decoded.encoding, decoded.bom))

    def _text_of(self, source: Source) -> tuple[Content, Decoded] | None:
        try:
            return read_text(source.path, self.encoding)
        except Refusal as refusal:
            # Only then, since a one-byte encoding would also read a file that was since converted to UTF-8.
            if refusal.code == "undecodable" and (named_before := self._last_encoding(source.name)):
                return read_text(source.path, named_before)
            raise

    def _last_encoding(self, name: str) -> str | None:
        with self.store.reading(self.author.user_id) as reader:
            file = imported_as(reader, name)
            last = origin_of(reader, file) if file else None
        return last.encoding if last and not last.bom else None

    def _store(self, batch: list[_Incoming]) -> list[Outcome]:
        with self.store.writing(self.author) as writer:
            started = time.monotonic()
            outcomes = [self._take(writer, incoming) for incoming in batch]
        if self.store.is_sqlite:
            time.sleep((time.monotonic() - started) * PAUSE_PER_SECOND_HELD)
        return outcomes

    def _take(self, writer: Writer, incoming: _Incoming) -> Outcome:
        new = incoming.origin
        file = files.find_file(writer, new.name) or imported_as(writer, new.name)
        last = origin_of(writer, file) if file else None
        if file and not self.force and (change := _change_in_store(file, last, new)):
            if last and (last.name, last.sha256) == (new.name, new.sha256):
                return incoming.outcome(Status.LEFT, f"{change}, and the same on disk as at the last import")
            return incoming.outcome(Status.FAILED, f"{change}, so it is left as it is. --force imports it.")
        stored = _write(writer, file, incoming)
        if stored != file or last != new:
            record_origin(writer, stored, new)
        if file is None or stored.key != file.key:
            return incoming.outcome(Status.ADDED)
        return incoming.outcome(Status.UNCHANGED if stored == file else Status.UPDATED)


def _change_in_store(file: File, last: Origin | None, new: Origin) -> str | None:
    """What an import would undo."""
    if file.deleted_at:
        return "moved to the trash in the store"
    if file.name != new.name:
        return f"renamed to {file.name} in the store"
    if file.sha256 == new.sha256:
        return None
    if last is None or last.name != new.name:
        return "the store has another text under this name, which no import put there"
    return None if file.sha256 == last.sha256 else "edited in the store"


def _write(writer: Writer, file: File | None, incoming: _Incoming) -> File:
    if file is None or file.name != incoming.origin.name:
        return writes.create(writer, incoming.origin.name, incoming.text)
    if file.deleted_at:
        file = writes.untrash(writer, file)
    if file.sha256 == incoming.origin.sha256:
        return file
    return writes.commit(writer, revise(writer, file, replace_with(incoming.text), UNGUARDED))
