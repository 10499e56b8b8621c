"""The file that a page is about, and the addresses of files."""

import re

from codekeeper.refusal import Refusal
from codekeeper.store import files
from codekeeper.store.database import Reader
from codekeeper.store.files import File
from codekeeper.web.errors import not_found
from codekeeper.web.visit import Visit

_KEY = re.compile(r"[0-9a-f]{16}")


def file_url(file: File) -> str:
    """By its key, so that a link outlives a rename."""
    return f"/files/{file.key}"


def any_file(visit: Visit, reader: Reader) -> File:
    """Live or trashed, at its newest version."""
    key = visit.path["key"]
    file = files.find_by_key(reader, key) if _KEY.fullmatch(key) else None
    if file is None:
        raise not_found()
    return file


def live_file(visit: Visit, reader: Reader) -> File:
    file = any_file(visit, reader)
    if file.deleted_at:
        raise Refusal("in_trash", "This file is in the trash. Restore it first.")
    return file
