"""A pack is the file of a corpus. It holds batches of texts, called blobs, which are appended and never changed.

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
# This flag says that an LF was added after the blob. The other flags are its spellings.
_UNTERMINATED = 0x80
# Windows can neither replace nor delete a file that any process has mapped, so there it is read into memory.
MAPPED = sys.platform != "win32"

# A key and its text.
Item = tuple[bytes, bytes]


class Blob(NamedTuple):
    """A blob says where one text lies in the file."""

    start: int
    end: int
    # This is `end`, or one past it where an LF was added.
    stop: int
    # The flags of `text.match.spelling`, for the unusual ways in which the text spells its letters.
    spellings: int
    # Where the vocabulary of its batch starts and ends.
    vocabulary: tuple[int, int]


class Pack:
    """A pack is as much of one file as has been read and verified.

    It only grows, so a `Blob` stays valid in every later `view`.
    """

    def __init__(self) -> None:
        self.identity = object()
        self.view = memoryview(b"")
        self.blobs: dict[bytes, Blob] = {}
        # Where the last sound batch ends, and its checksum.
        self.end = 0
        self.checksum = FORMAT
        self._inode: tuple[int, int] | None = None
        # Where that batch starts, and the seed of its checksum.
        self._last_start = 0
        self._last_seed = FORMAT
        # The file's bytes, where it is not mapped.
        self._copy = memoryview(bytearray())

    @property
    def is_torn(self) -> bool:
        """Tell whether the file ends in a batch that is incomplete or damaged."""
        return self.end < len(self.view)

    def text(self, blob: Blob) -> bytes:
        """Return a copy of a blob's text."""
        return bytes(self.view[blob.start : blob.end])

    def follow(self, descriptor: int) -> bool:
        """Take in what was appended to the open file. Return False if it no longer begins with what was read."""
        status = os.fstat(descriptor)
        inode = (status.st_dev, status.st_ino)
        # Touching a mapped page past the end of a file kills the process, so the size is checked first.
        if self._inode not in (None, inode) or status.st_size < len(self.view):
            return False
        self._inode = inode
        if self.end and self._verified(self._last_start, self._last_seed) != self.checksum:
            return False
        if not MAPPED:
            if not self._read(descriptor, status.st_size):
                return False
        elif status.st_size > len(self.view):
            self.view = memoryview(mmap.mmap(descriptor, status.st_size, access=mmap.ACCESS_READ))
        while True:
            checksum = self._verified(self.end, self.checksum)
            if checksum is None:
                return True
            self._last_start = self.end
            self._last_seed = self.checksum
            self.end = self._index(self.end)
            self.checksum = checksum

    def _read(self, descriptor: int, size: int) -> bool:
        """Copy what was appended. Return False if the file has another checksum where the last batch was."""
        known = len(self.view)
        with open(descriptor, "rb", closefd=False) as file:
            file.seek(self._last_start)
            if self.end and file.read(_CHECKSUM.size) != _CHECKSUM.pack(self.checksum):
                return False
            if size > len(self._copy):
                self._copy = memoryview(bytearray(size + size // 4))
                self._copy[:known] = self.view
            file.seek(known)
            added = file.readinto(self._copy[known:size])
            self.view = self._copy[: known + added].toreadonly()
        return True

    def _verified(self, start: int, seed: int) -> int | None:
        """Return the checksum of the batch at `start`, or None if no whole and sound batch lies there."""
        body = start + _CHECKSUM.size
        if body + _SIZES.size > len(self.view):
            return None
        end = body + _SIZES.size + sum(_SIZES.unpack_from(self.view, body))
        checksum: int = _CHECKSUM.unpack_from(self.view, start)[0]
        if end > len(self.view) or _hash(self.view[body:end], seed) != checksum:
            return None
        return checksum

    def _index(self, batch: int) -> int:
        """Record the blobs of the batch that starts at this offset, and return where it ends."""
        table_size, text_size, vocabulary_size = _SIZES.unpack_from(self.view, batch + _CHECKSUM.size)
        entry = batch + _CHECKSUM.size + _SIZES.size
        table_end = entry + table_size
        text_end = table_end + text_size
        batch_end: int = text_end + vocabulary_size
        vocabulary = (text_end, batch_end)
        start = table_end
        while entry < table_end:
            size, flags, key_size = _ENTRY.unpack_from(self.view, entry)
            key_start = entry + _ENTRY.size
            entry = key_start + key_size
            end = stop = start + size
            if flags & _UNTERMINATED:
                stop += 1
            self.blobs[bytes(self.view[key_start:entry])] = Blob(start, end, stop, flags & ~_UNTERMINATED, vocabulary)
            start = stop
        return batch_end


def batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    """Group the items into lists of about `BATCH_BYTES` each."""
    batch: list[Item] = []
    size = 0
    for key, text in items:
        batch.append((key, text))
        size += len(key) + len(text)
        if size >= BATCH_BYTES:
            yield batch
            batch = []
            size = 0
    if batch:
        yield batch


def encode(batch: list[Item], seed: int) -> tuple[bytes, int]:
    """Return the bytes of a batch of valid UTF-8 texts, and its checksum, which is the seed of the next."""
    from codekeeper.text.match.spelling import DECOMPOSED, ESCAPED, normalised, spellings_in
    from codekeeper.text.match.vocabulary import vocabulary

    entries = []
    texts = []
    respelt: list[Bytes] = []
    for key, text in batch:
        stored = terminated(text)
        texts.append(stored)
        spellings = spellings_in(text)
        flags = spellings
        if len(stored) > len(text):
            flags |= _UNTERMINATED
        entries.append(_ENTRY.pack(len(text), flags, len(key)) + key)
        # The vocabulary holds each form in which some query sees the text.
        forms = {spellings & DECOMPOSED, spellings & (DECOMPOSED | ESCAPED)} - {0}
        respelt += [normalised(stored, form) for form in forms]
    table = b"".join(entries)
    lines = b"".join(texts)
    words = vocabulary(b"".join([lines, *respelt]))
    sizes = _SIZES.pack(len(table), len(lines), len(words))
    body = b"".join([sizes, table, lines, words])
    checksum = _hash(body, seed)
    return _CHECKSUM.pack(checksum) + body, checksum


def _hash(data: Bytes, seed: int) -> int:
    import stringzilla

    return int(stringzilla.hash(data, seed=seed))
