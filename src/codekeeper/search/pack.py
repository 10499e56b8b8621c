"""The corpus file: batches of blobs, appended and never changed.

    batch  = checksum, table size, text size, vocabulary size, table, text, vocabulary
    table  = for each blob: its size, its flags, the size of its key, its key
    text   = the blobs end to end, each `terminated`, so that neighbours are searched as one

Each checksum is seeded with the one before it. The last one therefore stands for the whole file, and reading stops at
the first batch that a crash left incomplete.
"""

import mmap
import os
import struct
import sys
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from codekeeper.limits import KIB
from codekeeper.text.match.query import terminated
from codekeeper.text.spans import Bytes

BATCH_BYTES = 256 * KIB
# The first seed. A file of another format fails its first checksum and is built anew.
FORMAT = 3

_CHECKSUM = struct.Struct("<Q")
_SIZES = struct.Struct("<III")
_ENTRY = struct.Struct("<IBB")
_UNTERMINATED = 0x80  # the other flags are its spellings
# Windows can neither replace nor delete a file that any process has mapped, so there it is read into memory.
MAPPED = sys.platform != "win32"

Item = tuple[bytes, bytes]


class Blob(NamedTuple):
    """Where a text lies in the file. `stop` is `end`, or one past it where an LF was added.

    `words` is where the vocabulary of its batch lies.
    """

    start: int
    end: int
    stop: int
    spellings: int
    words: tuple[int, int]


class Pack:
    """What has been read and verified of one file. It only grows, so a `Blob` stays valid in every later `view`."""

    def __init__(self) -> None:
        self.identity = object()
        self.view = memoryview(b"")
        self.blobs: dict[bytes, Blob] = {}
        self.end = 0
        self.checksum = FORMAT
        self._inode: tuple[int, int] | None = None
        self._last_batch = (0, FORMAT)
        self._copy = memoryview(bytearray())

    @property
    def is_torn(self) -> bool:
        return self.end < len(self.view)

    def follow(self, descriptor: int) -> bool:
        """Take in what was appended. False if the file no longer begins with what was read."""
        status = os.fstat(descriptor)
        inode = (status.st_dev, status.st_ino)
        # Touching a mapped page past the end of a file kills the process, so the size is checked first.
        if self._inode not in (None, inode) or status.st_size < len(self.view):
            return False
        self._inode = inode
        if self.end and self._verified(*self._last_batch) != self.checksum:
            return False
        if not MAPPED:
            if not self._read(descriptor, status.st_size):
                return False
        elif status.st_size > len(self.view):
            self.view = memoryview(mmap.mmap(descriptor, status.st_size, access=mmap.ACCESS_READ))
        while (checksum := self._verified(self.end, self.checksum)) is not None:
            self._last_batch = (self.end, self.checksum)
            self.end, self.checksum = self._index(self.end), checksum
        return True

    def _read(self, descriptor: int, size: int) -> bool:
        """Copy what was appended. False if the file has another checksum where the last batch was."""
        known, last = len(self.view), self._last_batch[0]
        with open(descriptor, "rb", closefd=False) as file:
            file.seek(last)
            if self.end and file.read(_CHECKSUM.size) != _CHECKSUM.pack(self.checksum):
                return False
            if size > len(self._copy):
                self._copy = memoryview(bytearray(size + size // 4))
                self._copy[:known] = self.view
            file.seek(known)
            self.view = self._copy[: known + file.readinto(self._copy[known:size])].toreadonly()
        return True

    def _verified(self, start: int, seed: int) -> int | None:
        body = start + _CHECKSUM.size
        if body + _SIZES.size > len(self.view):
            return None
        end = body + _SIZES.size + sum(_SIZES.unpack_from(self.view, body))
        checksum: int = _CHECKSUM.unpack_from(self.view, start)[0]
        return checksum if end <= len(self.view) and _hash(self.view[body:end], seed) == checksum else None

    def _index(self, batch: int) -> int:
        """Record the blobs of a batch, and return where it ends."""
        table_size, text_size, words_size = _SIZES.unpack_from(self.view, batch + _CHECKSUM.size)
        entry = batch + _CHECKSUM.size + _SIZES.size
        start = table_end = entry + table_size
        words: tuple[int, int] = (start + text_size, start + text_size + words_size)
        while entry < table_end:
            size, flags, key_size = _ENTRY.unpack_from(self.view, entry)
            entry += _ENTRY.size + key_size
            blob = Blob(start, start + size, start + size + bool(flags & _UNTERMINATED), flags & ~_UNTERMINATED, words)
            self.blobs[bytes(self.view[entry - key_size : entry])] = blob
            start = blob.stop
        return words[1]


def batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    batch: list[Item] = []
    size = 0
    for key, text in items:
        batch.append((key, text))
        size += len(key) + len(text)
        if size >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def encode(batch: list[Item], seed: int) -> tuple[bytes, int]:
    """The bytes of a batch of valid UTF-8 texts, and the seed of the next."""
    from codekeeper.text.match.spelling import DECOMPOSED, ESCAPED, normalised, spellings_in
    from codekeeper.text.match.vocabulary import vocabulary

    entries, texts = [], []
    respelt: list[Bytes] = []
    for key, text in batch:
        texts.append(terminated(text))
        spellings = spellings_in(text)
        flags = spellings | _UNTERMINATED * (len(texts[-1]) > len(text))
        # The vocabulary holds each form in which some query sees the text.
        forms = {spellings & DECOMPOSED, spellings & (DECOMPOSED | ESCAPED)} - {0}
        respelt += [normalised(texts[-1], form) for form in forms]
        entries.append(_ENTRY.pack(len(text), flags, len(key)) + key)
    table, lines = b"".join(entries), b"".join(texts)
    parts = [table, lines, vocabulary(b"".join([lines, *respelt]))]
    body = b"".join([_SIZES.pack(*map(len, parts)), *parts])
    checksum = _hash(body, seed)
    return _CHECKSUM.pack(checksum) + body, checksum


def _hash(data: Bytes, seed: int) -> int:
    import stringzilla

    return int(stringzilla.hash(data, seed=seed))
