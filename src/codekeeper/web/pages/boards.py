"""Boards of sticky notes, the search for notes, and their trash."""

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
from codekeeper.web.framework.pages import Pages, found
from codekeeper.web.framework.visit import Visit
from codekeeper.web.render.addresses import place_url
from codekeeper.web.render.highlighting import with_matches
from codekeeper.web.render.notes import shown_note, shown_notes

LINES_PER_FOUND_NOTE = 3

pages = Pages()


@pages.get("/boards/search")
def search_page(visit: Visit) -> Response:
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
    older = len(listed) > limits.PAGE_ROWS and visit.here(**{"from": listed[-1].position[1]})
    trashed = [] if "from" in visit.query else notes.search_trash(visit.actor, matcher)
    in_trash = [shown_note(visit.actor, note) for note in trashed[: limits.PAGE_ROWS]]
    return _render(visit, "note_search.html", found=rows, older=older, in_trash=in_trash)


@pages.get("/boards/trash")
def trash(visit: Visit) -> Response:
    trashed = notes.trashed(visit.actor)
    page, last_page, skip = visit.query.page(len(trashed))
    stickies = [shown_note(visit.actor, note) for note in trashed[skip : skip + limits.PAGE_ROWS]]
    return _render(visit, "note_trash.html", stickies=stickies, page=page, pages=last_page)


@pages.get("/boards")
@pages.get("/boards/{board_id}")
def board(visit: Visit) -> Response:
    shown = _board(visit)
    return _render(visit, "board.html", board=shown, stickies=shown_notes(visit.actor, Target(board_id=shown.id)))


@pages.post("/boards")
def create_board(visit: Visit, form: Form) -> Response:
    return visit.redirect(f"/boards/{boards.create(visit.actor, form['name']).id}", "Created the board.")


@pages.post("/boards/{board_id}/notes")
def add_note(visit: Visit, form: Form) -> Response:
    given = NoteFields(title=form["title"], color=form["color"])
    note = note_edits.create(visit.actor, Target(board_id=_board(visit).id), form.text("text"), given)
    return visit.redirect(place_url(note), "Added the note.")


@pages.post("/boards/{board_id}/rename")
def rename(visit: Visit, form: Form) -> Response:
    shown = _board(visit)
    boards.rename(visit.actor, shown.id, with_exact(draft_of(form, "name"), "name", shown.name))
    return visit.redirect(f"/boards/{shown.id}", "Renamed the board.")


@pages.post("/boards/{board_id}/delete")
def delete(visit: Visit, form: Form) -> Response:
    boards.delete(visit.actor, _board(visit).id)
    return visit.redirect("/boards", "Deleted the board. Its notes are in the trash.")


def _board(visit: Visit) -> Board:
    return found(boards.get, visit, visit.path.get("board_id"))


def _render(visit: Visit, template: str, board: Board | None = None, **context: Any) -> Response:
    """With what `boards.html` needs."""
    return visit.render(template, boards=boards.listed(visit.actor), board=board, **context)
