"""Boards of sticky notes, the search for notes, and their trash."""

from itertools import islice

from starlette.responses import Response

from codekeeper import limits
from codekeeper.core import boards, history, notes
from codekeeper.core.notes import NoteFields
from codekeeper.core.records import Target
from codekeeper.refusal import Refusal
from codekeeper.text.match.query import Matcher
from codekeeper.web.framework.errors import form_page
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
    try:
        matcher = Matcher(visit.query["q"])
    except Refusal as refusal:
        return _render(visit, "note_search.html", refusal, found=None)
    last = history.last_event(visit.actor)
    listed = notes.search(
        visit.actor, matcher, limits.PAGE_ROWS + 1, in_text=True, start=(last, visit.query.number("from", last))
    )
    rows = []
    for each in listed[: limits.PAGE_ROWS]:
        shown = shown_note(visit.actor, each.note)
        hits = islice(matcher.hits(shown.text.encode()), LINES_PER_FOUND_NOTE)
        rows.append((shown, [(hit.snippet, with_matches(hit.snippet, [matcher])) for hit in hits]))
    older = len(listed) > limits.PAGE_ROWS and visit.here(**{"from": listed[-1].position[1]})
    return _render(visit, "note_search.html", found=rows, older=older)


@pages.get("/boards/trash")
def trash(visit: Visit) -> Response:
    trashed = notes.trashed(visit.actor)
    page, last_page, skip = visit.query.page(len(trashed))
    stickies = [shown_note(visit.actor, note) for note in trashed[skip : skip + limits.PAGE_ROWS]]
    return _render(visit, "note_trash.html", stickies=stickies, page=page, pages=last_page)


@pages.get("/boards")
@pages.get("/boards/{board_id}")
def board(visit: Visit) -> Response:
    return _board_page(visit, Form([]))


@pages.post("/boards")
def create_board(visit: Visit, form: Form) -> Response:
    try:
        created = boards.create(visit.actor, form["name"])
    except Refusal as refusal:
        return _board_page(visit, form, refusal)
    return visit.redirect(f"/boards/{created.id}", "Created the board.")


@pages.post("/boards/{board_id}/notes")
def add_note(visit: Visit, form: Form) -> Response:
    try:
        given = NoteFields(title=form["title"], color=form["color"])
        note = notes.create(
            visit.actor, Target(board_id=found(boards.get, visit, visit.path["board_id"]).id), form.text("text"), given
        )
    except Refusal as refusal:
        return _board_page(visit, form, refusal)
    return visit.redirect(place_url(note))


def _board_page(visit: Visit, form: Form, refusal: Refusal | None = None) -> Response:
    shown = found(boards.get, visit, visit.path.get("board_id"))
    stickies = shown_notes(visit.actor, Target(board_id=shown.id))
    return _render(visit, "board.html", refusal, board=shown, stickies=stickies, form=form)


def _render(visit: Visit, template: str, refusal: Refusal | None = None, **context: object) -> Response:
    """With what `boards.html` needs."""
    counts = boards.listed(visit.actor)
    shared = {
        "boards": list(counts),
        "counts": {each.id: count for each, count in counts.items() if count},
        "board": None,
    }
    return form_page(visit, refusal, template, **shared | {"form": Form([])} | context)
