"""These tools find, read and change a note wherever it sits, and show its history."""

from typing import Annotated, Any

from codekeeper.answers.budget import Json, clip, timestamp
from codekeeper.answers.changes import author_of
from codekeeper.answers.notes import found_item, note_document, note_meta, note_row
from codekeeper.answers.paging import Excerpt, Item, fill, resumed_offset
from codekeeper.answers.ranked import RANKED_HINT
from codekeeper.answers.request import invalid_cursor
from codekeeper.core import history, note_edits, notes
from codekeeper.core.note_edits import NO_FIELDS, NoteFields
from codekeeper.core.reach import Bookmark
from codekeeper.core.records import Note, Version
from codekeeper.refusal import Refusal
from codekeeper.text.edit.replace import Pair
from codekeeper.text.match.query import Matcher
from codekeeper.tools.blanks import blank_means
from codekeeper.tools.framework import tool
from codekeeper.tools.framework.arguments import GuardedArguments, ReadArguments, clamped
from codekeeper.tools.framework.modes import ModeArguments
from codekeeper.tools.framework.tool import Call

VERSIONS_PER_PAGE = 100


class GetNote(ModeArguments):
    """These arguments name a note, and the mode to read it in."""

    note_id: str


@tool.reads("notes")
def get_note(call: Call, args: GetNote) -> Json:
    """Read a note, whole or by one mode: lines, query, toc, section, outline or symbol."""
    mode = args.mode()
    call.read_mode = mode.usage_name
    note = _open(call, args.note_id, trashed_too=call.pinned is not None)
    if call.pinned is not None:
        version = _pinned_version(call.pinned)
        if version != note.version:
            note = notes.at_version(call.actor, note, version)
    return call.read(mode, note_document(note, notes.text(call.actor, note), call.actor.runtime.outliner))


def _open(call: Call, note_id: str, *, trashed_too: bool) -> Note:
    note = notes.get(call.actor, note_id, trashed_too=trashed_too)
    call.repeat(note_id=note.id)
    return note


def _pinned_version(pin: str) -> int:
    try:
        return int(pin)
    except ValueError:
        raise invalid_cursor() from None


class ListNoteVersions(ReadArguments):
    """These arguments name the note whose versions to list."""

    note_id: str


@tool.reads("notes")
def list_note_versions(call: Call, args: ListNoteVersions) -> Json:
    """List a note's versions, the current one first."""
    note = _open(call, args.note_id, trashed_too=True)
    (first,) = call.request.place(int) or (note.version,)

    def item(version: Version) -> Item:
        row = {"version": version.number, "saved_at": timestamp(version.created_at)}
        row |= {"length": len(notes.text(call.actor, version)), "author": author_of(version)}
        return Item(row, (version.number,))

    def shape(rows: list[Any], more: bool) -> Json:
        return {"ok": True, "note_id": note.id, "count": len(rows), "versions": rows}

    listed = history.versions(call.actor, note, first=first, limit=VERSIONS_PER_PAGE + 1)
    return fill(call.request, map(item, listed), shape, limit=VERSIONS_PER_PAGE)


class GetNoteVersion(ReadArguments):
    """These arguments name one version of a note."""

    note_id: str
    version: int


@tool.reads("notes")
def get_note_version(call: Call, args: GetNoteVersion) -> Json:
    """Read one version of a note."""
    note = notes.at_version(call.actor, _open(call, args.note_id, trashed_too=True), args.version)
    text = notes.text(call.actor, note)
    frame = {"ok": True, "note_id": note.id, "version": note.version, "saved_at": timestamp(note.updated_at)}
    excerpt = Excerpt(text, 0, len(text), resumed_offset(call.request))
    return excerpt.fit(call.request, lambda piece: frame | {"content": piece}, pin="")


class SearchNotes(ReadArguments):
    """These arguments hold the text to find, and whether to look past the notes' titles."""

    query: str
    limit: Annotated[int, clamped(1, 50)] = 20
    search_content: bool = False


@tool.reads("notes")
def search_notes(call: Call, args: SearchNotes) -> Json:
    """Find notes by title, or with search_content by their text too. Literal and caseless; last written first."""
    query = args.query.strip()
    matcher = Matcher(query)
    request = call.request.changed(query=query)
    # `next` has to repeat the query in full, and leaves no room for a long one to be there twice.
    echoed = clip(query, request.budget // 8)

    position = None
    place = request.place(str, str)
    if place:
        position = (Bookmark.parse(place[0]), Bookmark.parse(place[1]))
    found = notes.search(call.actor, matcher, args.limit + 1, in_text=args.search_content, position=position)
    hint = {}
    if not found and not request.cursor:
        hint["hint"] = RANKED_HINT
        if not args.search_content and notes.search(call.actor, matcher, 1, in_text=True):
            hint["hint"] = "No title has it, but a note's text does. Send search_content=true."

    def shape(rows: list[Any], more: bool) -> Json:
        return {"ok": True, "query": echoed, "count": len(rows), "truncated": False, "notes": rows} | hint

    items = (found_item(request, each.note, tuple(map(str, each.position))) for each in found)
    return fill(request, items, shape, limit=args.limit, limit_reason="max_results")


class NoteWrite(GuardedArguments):
    """Every write to a note that exists takes these."""

    note_id: str


class UpdateNote(NoteWrite):
    """These arguments hold the fields to set. A blank one clears that field."""

    keeps_blank = NoteWrite.keeps_blank | {"content", "line", "color", "anchor_text", "is_minimized", "title"}

    content: str | None = None
    line: Annotated[int, blank_means(0)] | None = None
    color: str | None = None
    anchor_text: str | None = None
    is_minimized: bool | None = None
    title: str | None = None


@tool.writes("notes", idempotent=True)
def update_note(call: Call, args: UpdateNote) -> Json:
    """Set a note's whole text or other fields. Blank or line 0 clears; what is left out stays."""
    given = NoteFields(args.title, args.color, None, args.line, args.anchor_text, args.is_minimized)
    if args.content is None and given == NO_FIELDS:
        raise Refusal("no_fields_to_update", "Send content, line, color, anchor_text, is_minimized or title.")
    written = note_edits.update(call.plan, args.note_id, args.content, given, args.guard())
    answer = {"ok": True, "note": note_row(written.note, written.text)}
    if not written.changed:
        answer["unchanged"] = True
    return answer


class NoteStrReplace(NoteWrite):
    """These arguments hold one exact replacement in a note."""

    old_string: str
    new_string: str
    replace_all: bool = False


@tool.writes("notes")
def note_str_replace(call: Call, args: NoteStrReplace) -> Json:
    """Replace old_string in a note. It must match exactly, and once unless replace_all."""
    written = note_edits.edit(
        call.plan, args.note_id, Pair(args.old_string, args.new_string, args.replace_all), args.guard()
    )
    return {"ok": True, "replacements": written.replacements, "note": note_row(written.note, written.text)}


@tool.writes("notes")
def delete_note(call: Call, args: NoteWrite) -> Json:
    """Move a note to the trash. codekeeper_restore_note brings it back."""
    return {"ok": True, "note": note_meta(note_edits.trash(call.plan, args.note_id, args.guard()))}


class RestoreNote(NoteWrite):
    """These arguments name a trashed note, or with `version` an earlier text of one."""

    version: int | None = None


@tool.writes("notes")
def restore_note(call: Call, args: RestoreNote) -> Json:
    """Bring a note back from the trash, or store an earlier version's text as a new version."""
    written = note_edits.restore(call.plan, args.note_id, args.version, args.guard())
    answer: Json = {"ok": True}
    if args.version is not None:
        answer["restored_version"] = args.version
    return answer | {"note": note_row(written.note, written.text)}
