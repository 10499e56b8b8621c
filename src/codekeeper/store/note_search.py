"""Finding a user's notes by title or by text."""

from collections.abc import Iterator
from dataclasses import dataclass

from sqlalchemy import bindparam, func, select

from codekeeper.store.database import Reader
from codekeeper.store.notes import OWNED_NOTES, Note
from codekeeper.store.schema import files, note_versions, notes
from codekeeper.text.match.query import Matcher

NOTES_PER_QUERY = 100


@dataclass(frozen=True)
class Found:
    note: Note
    # The event of its last new text as of the start of the search, so that a later write does not move it.
    place: int


_place = (
    select(func.max(note_versions.c.event))
    .where(note_versions.c.note_id == notes.c.id, note_versions.c.event <= bindparam("as_of"))
    .scalar_subquery()
)
_LIVE = (
    OWNED_NOTES.add_columns(_place.label("place"))
    .where(notes.c.deleted_at.is_(None), files.c.deleted_at.is_(None), _place <= bindparam("start"))
    .order_by(_place.desc())
)
_TITLED = _LIVE.where(notes.c.title.is_not(None))
_TEXTS = (
    select(notes.c.id, note_versions.c.content)
    .join(note_versions, (note_versions.c.note_id == notes.c.id) & (note_versions.c.number == notes.c.version))
    .where(notes.c.id.in_(bindparam("ids", expanding=True)))
)


def search_notes(reader: Reader, matcher: Matcher, *, in_text: bool, as_of: int, start: int) -> Iterator[Found]:
    """Last written first, from the place `start` down. Texts are read only as far as the caller goes."""
    parameters = {"user": reader.user_id, "as_of": as_of, "start": start}
    rows = reader.connection.execute(_LIVE if in_text else _TITLED, parameters).all()
    for first in range(0, len(rows), NOTES_PER_QUERY):
        batch = [Found(Note(*row[:-1]), row.place) for row in rows[first : first + NOTES_PER_QUERY]]
        texts = _texts(reader, [found.note.id for found in batch]) if in_text else {}
        for found in batch:
            if matcher.count(f"{found.note.title or ''}\n{texts.get(found.note.id, '')}".encode()):
                yield found


def _texts(reader: Reader, ids: list[str]) -> dict[str, str]:
    return dict(reader.connection.execute(_TEXTS, {"ids": ids}).all())
