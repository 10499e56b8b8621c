"""This module tells whether a repository on this machine has moved, quickly enough to ask at every call."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote


def refs_stamp(url: str) -> bytes | None:
    """Return a value that changes with the origin's branches, tags or HEAD. None unless the origin is on this machine.

    Git changes a ref by putting a new file in its place, so the files' metadata tells.
    """
    origin = Path(url)
    if url.startswith("file://"):
        origin = Path(unquote(url.removeprefix("file://")))
    if not origin.is_absolute():
        return None
    try:
        own, common = _git_folders(origin)
        stamps = [_stamp(own / "HEAD")]
    except (OSError, ValueError):
        return None
    files: list[str | Path] = [common / "packed-refs", common / "reftable/tables.list", own / "reftable/tables.list"]
    for kind in ("heads", "tags"):
        for folder, _, names in os.walk(common / "refs" / kind):
            files += [f"{folder}/{name}" for name in names if not name.endswith(".lock")]
    for file in files:
        with suppress(OSError):
            stamps.append(_stamp(file))
    digest = hashlib.sha256(ascii(sorted(stamps)).encode()).hexdigest()
    return json.dumps(digest).encode()


def _git_folders(origin: Path) -> tuple[Path, Path]:
    """Return the folders that hold a checkout's HEAD and its refs. They differ in a linked work tree."""
    own = origin / ".git"
    if own.is_file():
        own = origin / os.fsdecode(own.read_bytes()).removeprefix("gitdir:").strip()
    elif not own.exists():
        own = origin
    if (own / "commondir").exists():
        return own, own / os.fsdecode((own / "commondir").read_bytes()).strip()
    return own, own


def _stamp(file: str | Path) -> tuple[str, int, int, int]:
    status = os.stat(file)  # noqa: PTH116
    return str(file), status.st_ino, status.st_mtime_ns, status.st_size
