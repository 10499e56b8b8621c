"""These pages show boards of sticky notes, the search for notes, and their trash."""

from itertools import islice
from typing import Any

from starlette.responses import Response

from codekeeper import limits
from codekeeper.core import boards, feed, note_edits, notes
from codekeeper.core.note_edits import NoteFields
from codekeeper.core.reach import Bookmark
from codekeeper.core.records import Board, Target
from codekeeper.text.match.query import Matcher
from codekeeper.web.framework.drafts import draft_of, with_exact
from codekeeper.web.framework.forms import Form
from codekeeper.web.framework.lookups import found
from codekeeper.web.framework.pages import Pages
from codekeeper.web.framework.visit import Visit
from codekeeper.web.render.addresses import place_url
from codekeeper.web.render.highlighting import with_matches
from codekeeper.web.render.notes import shown_note, shown_notes

LINES_PER_FOUND_NOTE = 3

pages = Pages()


@pages.get("/boards/search")
def search_page(visit: Visit) -> Response:
    """List the notes that match a query, each with a few of its lines. The first page also searches the trash."""
    matcher = Matcher(visit.query["q"].strip())
    position = None
    if visit.query["from"]:
        position = (feed.end(visit.actor), Bookmark.parse(visit.query["from"]))
    listed = notes.search(visit.actor, matcher, limits.PAGE_ROWS + 1, in_text=True, position=position)
    rows = []
    for each in listed[: limits.PAGE_ROWS]:
        shown = shown_note(visit.actor, each.note)
        hits = islice(matcher.hits(shown.text.encode()), LINES_PER_FOUND_NOTE)
        rows.append((shown, [(hit.snippet, with_matches(hit.snippet, [matcher])) for hit in hits]))

    older = None
    if len(listed) > limits.PAGE_ROWS:
        _, bookmark = listed[-1].position
        older = visit.here(**{"from": bookmark})
    in_trash = []
    if "from" not in visit.query:
        trashed = notes.search_trash(visit.actor, matcher)
        in_trash = [shown_note(visit.actor, note) for note in trashed[: limits.PAGE_ROWS]]
    return _render(visit, "note_search.html", found=rows, older=older, in_trash=in_trash)


@pages.get("/boards/trash")
def trash(visit: Visit) -> Response:
    """Show a page of the deleted notes."""
    trashed = notes.trashed(visit.actor)
    page, last_page, skip = visit.query.page(len(trashed))
    stickies = [shown_note(visit.actor, note) for note in trashed[skip : skip + limits.PAGE_ROWS]]
    return _render(visit, "note_trash.html", stickies=stickies, page=page, pages=last_page)


@pages.get("/boards")
@pages.get("/boards/{board_id}")
def board(visit: Visit) -> Response:
    """Show a board's notes. With no id in the address, that is the default board."""
    shown = _board(visit)
    return _render(visit, "board.html", board=shown, stickies=shown_notes(visit.actor, Target(board_id=shown.id)))


@pages.post("/boards")
def create_board(visit: Visit, form: Form) -> Response:
    """Create a board, and lead to it."""
    created = boards.create(visit.actor, form["name"])
    return visit.redirect(f"/boards/{created.id}", "Created the board.")


@pages.post("/boards/{board_id}/notes")
def add_note(visit: Visit, form: Form) -> Response:
    """Put a new note on a board, and lead to it."""
    given = NoteFields(title=form["title"], color=form["color"])
    note = note_edits.create(visit.actor, Target(board_id=_board(visit).id), form.text("text"), given)
    return visit.redirect(place_url(note), "Added the note.")


@pages.post("/boards/{board_id}/rename")
def rename(visit: Visit, form: Form) -> Response:
    """Give a board the name that was typed."""
    shown = _board(visit)
    boards.rename(visit.actor, shown.id, with_exact(draft_of(form, "name"), "name", shown.name))
    return visit.redirect(f"/boards/{shown.id}", "Renamed the board.")


@pages.post("/boards/{board_id}/delete")
def delete(visit: Visit, form: Form) -> Response:
    """Delete a board, and move its notes to the trash."""
    boards.delete(visit.actor, _board(visit).id)
    return visit.redirect("/boards", "Deleted the board. Its notes are in the trash.")


def _board(visit: Visit) -> Board:
    return found(boards.get, visit, visit.path.get("board_id"))


def _render(visit: Visit, template: str, board: Board | None = None, **context: Any) -> Response:
    """Render a template that extends `boards.html`, which needs the list of boards and the chosen one."""
    return visit.render(template, boards=boards.listed(visit.actor), board=board, **context)
