"""Boards of sticky notes, the search for notes, and their trash."""

from itertools import islice

from starlette.responses import Response

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.store import boards
from codekeeper.store.boards import Board
from codekeeper.store.database import Reader
from codekeeper.store.events import last_event_number
from codekeeper.store.note_fields import NoteFields
from codekeeper.store.note_search import search_notes
from codekeeper.store.note_writes import create_note
from codekeeper.store.notes import Target, list_trashed_notes
from codekeeper.text.match.query import Matcher
from codekeeper.tools.note_access import visibility
from codekeeper.web.errors import form_page, not_found
from codekeeper.web.forms import Form
from codekeeper.web.highlighting import with_matches
from codekeeper.web.notes import place_url, shown_note, shown_notes
from codekeeper.web.pages import Pages
from codekeeper.web.rights import call_of
from codekeeper.web.visit import Visit

LINES_PER_FOUND_NOTE = 3

pages = Pages()


@pages.get("/boards/search")
def search(visit: Visit) -> Response:
    try:
        matcher = Matcher(visit.query["q"])
    except Refusal as refusal:
        return _render(visit, "note_search.html", refusal, found=None)
    with visit.reading() as reader:
        last, is_visible = last_event_number(reader), visibility(call_of(visit), reader)
        every = search_notes(reader, matcher, in_text=True, as_of=last, start=visit.query.number("from", last))
        listed = list(islice((each for each in every if is_visible(each.note)), limits.PAGE_ROWS + 1))
        found = []
        for each in listed[: limits.PAGE_ROWS]:
            shown = shown_note(reader, each.note)
            hits = islice(matcher.hits(shown.text.encode()), LINES_PER_FOUND_NOTE)
            found.append((shown, [(hit.snippet, with_matches(hit.snippet, [matcher])) for hit in hits]))
    older = len(listed) > limits.PAGE_ROWS and visit.here(**{"from": listed[-1].place})
    return _render(visit, "note_search.html", found=found, older=older)


@pages.get("/boards/trash")
def trash(visit: Visit) -> Response:
    with visit.reading() as reader:
        is_visible = visibility(call_of(visit), reader)
        trashed = [note for note in list_trashed_notes(reader) if is_visible(note) and not note.file_deleted_at]
        page, last_page, skip = visit.query.page(len(trashed))
        stickies = [shown_note(reader, note) for note in trashed[skip : skip + limits.PAGE_ROWS]]
    return _render(visit, "note_trash.html", stickies=stickies, page=page, pages=last_page)


@pages.get("/boards")
@pages.get("/boards/{board_id}")
def board(visit: Visit) -> Response:
    return _board_page(visit, Form([]))


@pages.post("/boards")
def create_board(visit: Visit, form: Form) -> Response:
    try:
        with visit.writing() as writer:
            created = boards.create_board(writer, form["name"])
    except Refusal as refusal:
        return _board_page(visit, form, refusal)
    return visit.redirect(f"/boards/{created.id}", "Created the board.")


@pages.post("/boards/{board_id}/notes")
def add_note(visit: Visit, form: Form) -> Response:
    try:
        with visit.writing() as writer:
            fields = NoteFields(title=form["title"], color=form["color"])
            note = create_note(writer, Target.of_board(_board(visit, writer)), form.text("text"), fields)
    except Refusal as refusal:
        return _board_page(visit, form, refusal)
    return visit.redirect(place_url(note))


def _board(visit: Visit, reader: Reader) -> Board:
    if "board_id" not in visit.path:
        return boards.default_board(reader)
    try:
        return boards.require_board(reader, visit.path["board_id"])
    except Refusal:
        raise not_found() from None


def _board_page(visit: Visit, form: Form, refusal: Refusal | None = None) -> Response:
    with visit.reading() as reader:
        shown = _board(visit, reader)
        stickies = shown_notes(reader, Target.of_board(shown))
    return _render(visit, "board.html", refusal, board=shown, stickies=stickies, form=form)


def _render(visit: Visit, template: str, refusal: Refusal | None = None, **context: object) -> Response:
    """With what `boards.html` needs."""
    with visit.reading() as reader:
        shared = {"boards": boards.list_boards(reader), "counts": boards.note_counts(reader), "board": None}
    return form_page(visit, refusal, template, **shared | {"form": Form([])} | context)
