"""Reading one note and its history, and searching for notes."""

from typing import Annotated, Any

from codekeeper.answers.budget import Json, clip, timestamp
from codekeeper.answers.excerpt import Excerpt, resumed_offset
from codekeeper.answers.notes import found_item, note_document
from codekeeper.answers.paging import Item, fill
from codekeeper.answers.request import invalid_cursor
from codekeeper.store import events, note_search, note_versions
from codekeeper.store.note_versions import NoteVersion, at_version, text_of
from codekeeper.text.match.query import Matcher
from codekeeper.tools import tool
from codekeeper.tools.arguments import ReadArguments, clamped
from codekeeper.tools.modes import ModeArguments
from codekeeper.tools.note_access import open_note, visibility
from codekeeper.tools.tool import Call

VERSIONS_PER_PAGE = 100


class GetNote(ModeArguments):
    note_id: str


@tool.reads("notes")
def get_note(call: Call, args: GetNote) -> Json:
    """Read a note, whole or by one mode: lines, query, toc, section, outline or symbol."""
    mode = args.mode()
    call.read_mode = mode.usage_name
    cursor = call.request.cursor
    with call.reading() as reader:
        note = open_note(call, reader, args.note_id, trashed_too=cursor is not None)
        if cursor and (version := _pinned_version(cursor.pin)) != note.version:
            note = at_version(reader, note, version)
        document = note_document(note, text_of(reader, note), call.runtime.outliner)
    return call.read(mode, document)


def _pinned_version(pin: str) -> int:
    try:
        return int(pin)
    except ValueError:
        raise invalid_cursor() from None


class ListNoteVersions(ReadArguments):
    note_id: str


@tool.reads("notes")
def list_note_versions(call: Call, args: ListNoteVersions) -> Json:
    """List a note's versions, the current one first."""
    with call.reading() as reader:
        note = open_note(call, reader, args.note_id, trashed_too=True)
        (first,) = call.request.place(int) or (note.version,)
        listed = note_versions.versions_down_from(reader, note, first, VERSIONS_PER_PAGE + 1)

    def shape(rows: list[Any], more: bool) -> Json:
        return {"ok": True, "note_id": note.id, "count": len(rows), "versions": rows}

    items = (Item(_version_row(call, version), (version.number,)) for version in listed)
    return fill(call.request, items, shape, limit=VERSIONS_PER_PAGE)


def _version_row(call: Call, version: NoteVersion) -> Json:
    row = {"version": version.number, "saved_at": timestamp(version.saved_at), "length": version.length}
    return row | {"author": {"user": call.caller.user.name, "via": version.via}}


class GetNoteVersion(ReadArguments):
    note_id: str
    version: int


@tool.reads("notes")
def get_note_version(call: Call, args: GetNoteVersion) -> Json:
    """Read one version of a note."""
    with call.reading() as reader:
        note = at_version(reader, open_note(call, reader, args.note_id, trashed_too=True), args.version)
        text = text_of(reader, note)
    frame = {"ok": True, "note_id": note.id, "version": note.version, "saved_at": timestamp(note.updated_at)}
    excerpt = Excerpt(text, 0, len(text), resumed_offset(call.request))
    return excerpt.fit(call.request, lambda piece: frame | {"content": piece}, pin="")


class SearchNotes(ReadArguments):
    query: str
    limit: Annotated[int, clamped(1, 50)] = 20
    search_content: bool = False


@tool.reads("notes")
def search_notes(call: Call, args: SearchNotes) -> Json:
    """Find notes by title, or with search_content by their text too. Literal and caseless; last written first."""
    query = args.query.strip()
    matcher, request = Matcher(query), call.request.changed(query=query)
    # `next` has to repeat the query in full, and leaves no room for a long one to be there twice.
    echoed = clip(query, request.budget // 8)

    def shape(rows: list[Any], more: bool) -> Json:
        return {"ok": True, "query": echoed, "count": len(rows), "truncated": False, "notes": rows}

    with call.reading() as reader:
        is_visible = visibility(call, reader)
        as_of, start = request.place(int, int) or (events.last_event_number(reader),) * 2
        found = note_search.search_notes(reader, matcher, in_text=args.search_content, as_of=as_of, start=start)
        items = (found_item(request, hit.note, (as_of, hit.place)) for hit in found if is_visible(hit.note))
        return fill(request, items, shape, limit=args.limit, limit_reason="max_results")
