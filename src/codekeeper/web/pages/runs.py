"""These pages show a run or one change as a diff of all that it touched, and undo a hunk, a file or all of it."""

from dataclasses import replace

from starlette.responses import Response

from codekeeper.core import files, runs
from codekeeper.core.actors import Actor
from codekeeper.core.changes.selections import end_of, ending_at, selection
from codekeeper.core.changes.undo import Standing, Undone, undo, undo_hunk, without_hunk
from codekeeper.core.records import Board, Collection, CollectionItem, File, Note, Selection
from codekeeper.core.runs import Touched
from codekeeper.text.counts import counted
from codekeeper.web.framework.errors import not_found
from codekeeper.web.framework.forms import Form
from codekeeper.web.framework.pages import Pages
from codekeeper.web.framework.visit import Visit
from codekeeper.web.pages.reviews import render_review, window_of
from codekeeper.web.render.addresses import file_url
from codekeeper.web.render.diffs import DiffRoom
from codekeeper.web.render.reviews import CardMaker, ShownDifference

pages = Pages()


@pages.get("/runs/{run_id}")
def review(visit: Visit) -> Response:
    """Show a page of what a run did, up to the event at which its review began."""
    actor = visit.actor
    run = runs.find(actor, visit.path["run_id"], visit.query["prefix"])
    if run is None:
        raise not_found()
    reviewed = runs.review(actor, _selection(visit, visit.query))
    window = window_of(visit.query, reviewed.total)
    listed = runs.differences(actor, reviewed, skip=window.skip, limit=window.limit)
    standings = runs.standings(actor, reviewed, listed)

    maker = CardMaker(actor, window)
    cards = []
    touched = {}
    for index, each in enumerate(listed):
        if each.differences:
            cards.append(maker.card(index, each.differences, _url(each)))
            touched[cards[-1].position] = each
    until = end_of(reviewed.selection)
    return render_review(
        visit,
        "run.html",
        window,
        cards,
        {"until": until},
        run=run,
        until=until,
        has_newer=reviewed.has_newer,
        touched=touched,
        standings={position: standings[each.subject] for position, each in touched.items()},
        shows_all=len(listed) == reviewed.total,
        hunk_standing=lambda card, part, hunk: _hunk_standing(actor, touched[card.position], part, hunk, maker.room),
    )


@pages.post("/runs/{run_id}/undo")
def take_back(visit: Visit, form: Form) -> Response:
    """Undo all that the page showed, one file of it, or one hunk."""
    wanted = replace(_selection(visit, form), file_key=form["key"] or None)
    if form["hunk"]:
        done = undo_hunk(visit.actor, wanted, form.number("version"), form.number("hunk"))
    else:
        done = undo(visit.actor, wanted, partial=bool(form["partial"]))
    return visit.go_back(form, f"/runs/{visit.path['run_id']}", _outcome(done, is_hunk=bool(form["hunk"])))


def _selection(visit: Visit, given: Form) -> Selection:
    if given["change"]:
        wanted = selection(changes=[given["change"]], prefix=given["prefix"])
    else:
        wanted = selection(runs=[visit.path["run_id"]], prefix=given["prefix"])
    return ending_at(wanted, given["until"])


def _outcome(done: Undone, *, is_hunk: bool) -> str:
    if not done.names and done.already:
        outcome = "It is undone already."
    elif not done.names:
        outcome = "Nothing was left to undo."
    elif is_hunk:
        outcome = "Undid those lines."
    else:
        outcome = f"Undid the changes in {counted(len(done.names), 'place')}."
    if done.kept:
        outcome += f" Kept, because later work overlaps: {len(done.kept):,}."
    return outcome


def _url(touched: Touched) -> str | None:
    match touched.timeline.record:
        case File() as file:
            return file_url(file)
        case Note() as note:
            return f"/notes/{note.id}"
        case Board() as board:
            return f"/boards/{board.id}"
        case Collection() | CollectionItem():
            return f"/collections/{touched.subject.id}"
    return None


def _hunk_standing(actor: Actor, touched: Touched, part: ShownDifference, hunk: int, room: DiffRoom) -> Standing:
    """Tell whether one hunk can be undone. Out of time it is offered, and the undo itself will say."""
    file = touched.timeline.record
    assert isinstance(file, File) and isinstance(part.difference.after, File) and part.texts
    if file.deleted_at or file.media_type:
        return "stays"
    if file.sha256 == part.difference.after.sha256 or not room.has_time:
        return "undoable"
    now = files.text(actor, file).text
    text = without_hunk(*part.texts, now, hunk)
    if text is None:
        return "stays"
    return "undone" if text == now else "undoable"
