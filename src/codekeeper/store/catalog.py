"""A user's files in bulk, for whoever keeps a copy and follows the events."""

import hashlib
import json
from contextlib import suppress
from dataclasses import replace

from sqlalchemy import bindparam, select

from codekeeper.store import frames
from codekeeper.store.database import Reader
from codekeeper.store.files import FILE_COLUMNS, File, at_version, content_of
from codekeeper.store.listing import Listed
from codekeeper.store.schema import events, files, versions

_is_later = (events.c.user_id == bindparam("user")) & (events.c.number > bindparam("number"))
_PLACED = select(*FILE_COLUMNS, files.c.last_event)
_LIVE = _PLACED.where(files.c.user_id == bindparam("user"), files.c.deleted_at.is_(None))
_CHANGED = _PLACED.where(files.c.key.in_(select(events.c.file_key).where(_is_later)))

_FRAME = select(versions.c.frame, versions.c.keyframe).where(
    versions.c.file_key == bindparam("key"), versions.c.number == bindparam("number")
)
_OF_FILE = select(events.c.number, events.c.kind, events.c.version, events.c.previous).where(
    events.c.file_key == bindparam("key")
)
_SINCE = _OF_FILE.where(events.c.number > bindparam("number")).order_by(events.c.number.desc())
_THEN = _OF_FILE.where(events.c.number <= bindparam("number")).order_by(events.c.number.desc()).limit(1)


def live_files(reader: Reader) -> list[Listed]:
    return [Listed(File(*row[:-1]), row[-1]) for row in reader.connection.execute(_LIVE, {"user": reader.user_id})]


def changed_files(reader: Reader, after_event: int) -> list[Listed]:
    """Live or trashed, as they are now."""
    rows = reader.connection.execute(_CHANGED, {"user": reader.user_id, "number": after_event})
    return [Listed(File(*row[:-1]), row[-1]) for row in rows]


def stored_text(reader: Reader, file: File) -> bytes | None:
    """None once the file has been purged, whatever a cache still holds. A keyframe pushes nothing out of the cache."""
    row = reader.connection.execute(_FRAME, {"key": file.key, "number": file.version}).first()
    if row is None:
        return None
    with suppress(frames.DamagedFrame):
        if row.keyframe == file.version and hashlib.sha256(data := frames.unpack(row.frame)).hexdigest() == file.sha256:
            return data
    return content_of(reader, file).data


def as_it_was(reader: Reader, file: File, event: int) -> Listed | None:
    """With the text, name, description and tags that it had just after `event`. None if it was not live then."""
    parameters = {"key": file.key, "number": event}
    then = reader.connection.execute(_THEN, parameters).first()
    old = at_version(reader, file, then.version) if then and then.kind != "deleted" else None
    if then is None or old is None:
        return None
    for later in reader.connection.execute(_SINCE, parameters):
        old = replace(old, **json.loads(later.previous or "{}"))
    return Listed(replace(old, tags=tuple(old.tags)), then.number)
