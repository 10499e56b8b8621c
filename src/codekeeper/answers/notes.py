"""These functions show notes, and lists of them, in answers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from codekeeper.answers.budget import Json, cut, refused, timestamp
from codekeeper.answers.document import Document
from codekeeper.answers.files import identity
from codekeeper.answers.paging import Item, Shape, fill
from codekeeper.answers.request import Place, Request
from codekeeper.core.colors import color_name
from codekeeper.core.records import Note
from codekeeper.outline import Outliner
from codekeeper.text.content import Content

GET_NOTE = "codekeeper_get_note"


def note_meta(note: Note) -> Json:
    """Return all that an answer says of a note, but for its text."""
    meta = {
        "id": note.id,
        "title": note.title,
        "color": note.color,
        "color_id": color_name(note.color),
        "line_start": note.line,
        "anchor_text": note.anchor_text,
        "is_minimized": note.is_minimized,
        "board_id": note.board_id,
        "mode": note.mode,
        "repo_name": note.repo_name,
        "repo_path": note.repo_path,
        "created_at": timestamp(note.created_at),
        "updated_at": timestamp(note.updated_at),
        "version": note.version,
        "content_sha256": note.sha256,
    }
    if note.is_orphaned:
        meta["orphaned"] = True
    if note.deleted_at:
        meta["deleted_at"] = timestamp(note.deleted_at)
    return meta


def note_row(note: Note, text: str) -> Json:
    """Return a note with its text."""
    return {"id": note.id, "content": text} | note_meta(note)


def lean_row(note: Note) -> Json:
    """Return a short row for a note, with the size of its text in place of the text."""
    row = {"id": note.id, "title": note.title, "color": note.color, "color_id": color_name(note.color)}
    return row | {"content_bytes": note.size, "updated_at": timestamp(note.updated_at)}


def target_of(note: Note) -> Json:
    """Return the keys that say where a note sits: on a saved file, a board or a repository's file."""
    if note.file_key:
        return {"target": "file", "file_name": note.file_name}
    if note.board_id:
        return {"target": "board", "board_id": note.board_id}
    return {"target": "repo", "repo_name": note.repo_name, "repo_path": note.repo_path}


def found_item(request: Request, note: Note, place: Place) -> Item:
    """Return the item for a note that a search found."""
    row = {"id": note.id, "title": note.title} | target_of(note) | {"updated_at": timestamp(note.updated_at)}
    return Item(row, place, lambda: [{"id": note.id} | cut() | {"next": _read(request, note)}])


def lean_list(request: Request, target: Json, notes: Sequence[Note], pin: str) -> Json:
    """List as many of the notes as fit, without their texts."""
    return fill(request, (Item(lean_row(note), (note.number,)) for note in notes), _shape(target), pin=pin)


def full_list(request: Request, target: Json, notes: Sequence[Note], pin: str, text_of: Callable[[Note], str]) -> Json:
    """List notes with their texts: all of them or a refusal, or from a cursor as many as fit.

    No text is read that is known not to fit.
    """
    shape = _shape(target)
    if request.cursor:
        return fill(request, (_full_item(request, note, text_of(note)) for note in notes), shape, pin=pin)
    needed = request.measure(shape([note_row(note, "") for note in notes], False)) + sum(note.size for note in notes)
    if needed <= request.budget:
        answer = shape([note_row(note, text_of(note)) for note in notes], False)
        needed = request.measure(answer)
        if needed <= request.budget:
            return answer
    hint = "Send include_content=false and read what you need with codekeeper_get_note, or follow next for them all."
    rest = request.next(pin, (notes[0].number,))
    return refused("answer_too_large", hint, bytes=needed, max=request.budget, count=len(notes), next=rest)


def _shape(target: Json) -> Shape:
    def shape(rows: list[Any], more: bool) -> Json:
        return {"ok": True} | target | {"count": len(rows), "notes": rows}

    return shape


def _full_item(request: Request, note: Note, text: str) -> Item:
    def smaller() -> Iterator[Json]:
        yield lean_row(note) | cut() | {"next": _read(request, note, lines=[1, text.count("\n") + 1])}

    return Item(note_row(note, text), (note.number,), smaller)


def _read(request: Request, note: Note, **mode: Any) -> Json:
    return request.aside(GET_NOTE, str(note.version), note_id=note.id, **mode)


@dataclass(frozen=True)
class NoteEnvelope:
    """This is the envelope of a note. Its text goes inside `note`, as `content`."""

    meta: Json
    target: Json

    def text(self, content: str, line_range: Json | None = None) -> Json:
        """Return the note with its text, and with the range of lines if that is only a part."""
        note = self.meta | {"content": content}
        if line_range:
            note["range"] = line_range
        return self._around(note)

    def view(self, status: str) -> Json:
        """Return the note without its text, where it sits, and the status."""
        return self._around(self.meta) | {"status": status}

    def too_large(self) -> Json:
        """Return the note without its text."""
        return {"note": self.meta}

    def _around(self, note: Json) -> Json:
        return {"ok": True, "note": note, "version": note["version"]} | self.target


def note_document(note: Note, text: str, outliner: Outliner) -> Document:
    """Make the document of a note, which is read as Markdown."""
    meta = note_meta(note)
    full = NoteEnvelope(meta, target_of(note))
    bare = NoteEnvelope(identity(meta), {})
    return Document("note.md", Content(text), [full], bare, GET_NOTE, {"note_id": note.id}, str(note.version), outliner)
