"""A backup's file is JSON lines in one zstd frame, closed by the SHA-256 of all that came before."""

import hashlib
import json
import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from codekeeper.durability import flush_folder
from codekeeper.limits import MIB
from codekeeper.refusal import Refusal
from codekeeper.store.content.versions import zstd

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
MAGIC = b'{"codekeeper_backup":1}\n'
# Far above any row, so that a file which is no backup is not taken into memory whole.
LINE_BYTES = 128 * MIB


def write_archive(path: Path, entries: Iterable[Any]) -> None:
    """Write the entries to a file that only its owner can read. It gets all of them, or is left as it was."""
    descriptor, draft = tempfile.mkstemp(prefix=".codekeeper-", suffix=".partial", dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            _compress(entries, file)
            file.flush()
            os.fsync(descriptor)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
    flush_folder(path.parent)


def read_archive(file: BinaryIO) -> Iterator[Any]:
    """Yield a backup's entries. They are known to be sound only once the last has been taken."""
    file.seek(0)
    foreign = damaged("it does not start as one from `codekeeper backup create` does")
    if file.read(len(ZSTD_MAGIC)) != ZSTD_MAGIC:
        raise foreign
    file.seek(0)
    with zstd.ZstdFile(file) as lines:
        try:
            if lines.readline(len(MAGIC)) != MAGIC:
                raise foreign
            yield from _verified(iter(lambda: lines.readline(LINE_BYTES), b""))
        except EOFError:
            raise damaged("it is cut short") from None
        except (zstd.ZstdError, ValueError, RecursionError):
            raise damaged("a part of it cannot be read") from None


def damaged(cause: str) -> Refusal:
    """Return the refusal of a file that cannot be restored, for this cause."""
    return Refusal("backup_damaged", f"That file is damaged or is no backup: {cause}. Nothing was restored.")


def _compress(entries: Iterable[Any], file: BinaryIO) -> None:
    digest = hashlib.sha256()
    with zstd.ZstdFile(file, "w") as lines:
        lines.write(MAGIC)
        for entry in entries:
            line = _line(entry)
            digest.update(line)
            lines.write(line)
        lines.write(_line({"sha256": digest.hexdigest()}))


def _verified(lines: Iterator[bytes]) -> Iterator[Any]:
    """Yield the JSON of each line but the last, which must hold the hash of the others."""
    digest = hashlib.sha256()
    line = next(lines, b"")
    for following in lines:
        digest.update(line)
        yield json.loads(line)
        line = following
    if line != _line({"sha256": digest.hexdigest()}):
        raise damaged("its checksum does not match")


def _line(entry: Any) -> bytes:
    return json.dumps(entry, separators=(",", ":")).encode() + b"\n"
