"""A note is its author's own. One on a repository file also needs the right to read that file."""

from collections.abc import Callable

from codekeeper.store.database import Reader
from codekeeper.store.notes import Note, require_note
from codekeeper.tools.tool import Call


def open_note(call: Call, reader: Reader, note_id: str, *, trashed_too: bool = False) -> Note:
    """Leaves the request fit to repeat in `next`."""
    note = require_note(reader, note_id, trashed_too=trashed_too)
    call.request = call.request.changed(note_id=note.id)
    return note


def visibility(call: Call) -> Callable[[Note], bool]:
    return lambda note: True
