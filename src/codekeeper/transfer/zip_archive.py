"""This module opens a backup's ZIP. It is checked from end to end, and never unpacked to disk."""

import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.text.names import as_label

SHOWN_NAME_CHARS = 200

CHUNK_BYTES = limits.MIB
ENCRYPTED_FLAG = 0x1

_CLIMBS = re.compile(r"(?:^|[/\\])\.\.(?:[/\\]|$)")
_ABSOLUTE = re.compile(r"[/\\]|[A-Za-z]:")


class Archive:
    """An archive is a ZIP whose entries all have safe names, and unpack whole within the limits."""

    def __init__(self, source: IO[bytes]) -> None:
        with _reading("its list of entries"):
            self._zip = ZipFile(source, metadata_encoding="utf-8")
        listed = self._zip.infolist()
        if len(listed) > limits.BACKUP_ENTRIES:
            raise too_large(f"It has more than {limits.BACKUP_ENTRIES:,} entries.")
        for entry in listed:
            _check(entry)
        self.entries = [entry for entry in listed if not entry.filename.endswith("/")]
        self._named = {entry.filename: entry for entry in self.entries}
        self._verify()

    def find(self, name: str) -> ZipInfo | None:
        """Return the entry of the file with this name, if there is one."""
        return self._named.get(name)

    def read(self, entry: ZipInfo) -> bytes:
        """Return an entry's bytes. There are exactly `entry.file_size`, so a caller can check the size first."""
        return b"".join(self._chunks(entry))

    def _verify(self) -> None:
        """Unpack every entry once. None yields more than it declares, so the declared total is a true bound."""
        if sum(entry.file_size for entry in self.entries) > limits.BACKUP_BYTES:
            raise too_large(f"It unpacks to more than {limits.BACKUP_BYTES // limits.MIB:,} MiB.")
        for entry in self.entries:
            if sum(map(len, self._chunks(entry))) != entry.file_size:
                raise _damaged(quoted(entry.filename), "it is shorter than it declares")

    def _chunks(self, entry: ZipInfo) -> Iterator[bytes]:
        # zipfile stops at the declared size and checks the CRC there, but unpacks as much as one read asks for.
        with _reading(quoted(entry.filename)), self._zip.open(entry) as stream:
            while chunk := stream.read(CHUNK_BYTES):
                yield chunk


def refuse_climbing(name: str) -> None:
    """Refuse the whole backup if a name has `..` as one of its parts."""
    if _CLIMBS.search(name):
        raise _unsafe(name)


def too_large(cause: str) -> Refusal:
    """Return the refusal of a backup that is over a limit. `cause` is a sentence that says which."""
    return Refusal("backup_too_large", f"The backup is over a limit. {cause} Nothing was imported.")


def _check(entry: ZipInfo) -> None:
    refuse_climbing(entry.orig_filename)
    if _ABSOLUTE.match(entry.orig_filename):
        raise _unsafe(entry.orig_filename)
    if entry.flag_bits & ENCRYPTED_FLAG:
        raise _damaged(quoted(entry.filename), "it is encrypted")
    # zipfile unpacks the other methods without a bound.
    if entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise _damaged(quoted(entry.filename), "it is packed by another method than deflate")


@contextmanager
def _reading(what: str) -> Iterator[None]:
    try:
        yield
    except (BadZipFile, zlib.error, EOFError, ValueError, OverflowError, NotImplementedError, OSError) as error:
        raise _damaged(what, quoted(str(error) or "it ends early")) from None


def _damaged(what: str, cause: str) -> Refusal:
    return Refusal("backup_damaged", f"Cannot read {what} in the ZIP: {cause}. Nothing was imported.")


def _unsafe(name: str) -> Refusal:
    return Refusal("unsafe_backup", f"The name {quoted(name)} climbs out of the backup. Nothing was imported.")


def quoted(name: str) -> str:
    """Return a name from the backup in quotes, made safe to show on one line."""
    return f'"{as_label(name, SHOWN_NAME_CHARS)}"'
