"""A run or one change as a diff of all that it touched, with undo for a file or for all of it."""

from dataclasses import dataclass, replace
from urllib.parse import urlencode

from starlette.responses import Response

from codekeeper import limits
from codekeeper.core import files, notes, runs
from codekeeper.core.access import Actor
from codekeeper.core.changes.selections import selection
from codekeeper.core.changes.undo import Undone, undo
from codekeeper.core.records import File, Note, Selection
from codekeeper.core.runs import Effect, Touched
from codekeeper.text.content import Content
from codekeeper.web.framework.errors import not_found
from codekeeper.web.framework.forms import Form
from codekeeper.web.framework.pages import Pages
from codekeeper.web.framework.templating import count
from codekeeper.web.framework.visit import Visit
from codekeeper.web.render.addresses import file_url
from codekeeper.web.render.diffs import DiffPage, DiffRoom
from codekeeper.web.render.notes import place_name

pages = Pages()


@dataclass(frozen=True)
class Reviewed:
    touched: Touched
    heading: str
    url: str | None
    # None where there is no text to compare, or no room left on the page.
    steps: list[tuple[Effect, DiffPage | None]]


@pages.get("/runs/{run_id}")
def review(visit: Visit) -> Response:
    actor, wanted = visit.actor, _selection(visit, visit.query)
    if (run := runs.find(actor, visit.path["run_id"], wanted.prefix)) is None:
        raise not_found()
    touched = runs.review(actor, wanted)
    page, last_page, skip = visit.query.page(len(touched))
    room = DiffRoom(len(touched))
    return visit.render(
        "run.html",
        run=run,
        total=len(touched),
        things=[_reviewed(actor, each, room) for each in touched[skip : skip + limits.PAGE_ROWS]],
        left=runs.preview_undo(actor, wanted) if touched else Undone(),
        page=page,
        pages=last_page,
    )


@pages.post("/runs/{run_id}/undo")
def take_back(visit: Visit, form: Form) -> Response:
    wanted = replace(_selection(visit, form), file_key=form["key"] or None)
    done = undo(visit.actor, wanted, partial=bool(form["partial"]))
    kept = f" Kept, because later work overlaps: {len(done.kept):,}." * bool(done.kept)
    query = urlencode({name: form[name] for name in ("change", "prefix", "page") if form[name]})
    if done.names:
        outcome = f"Undid the changes in {count(len(done.names), 'place')}."
    else:
        outcome = "It is undone already." if done.already else "Nothing was left to undo."
    return visit.redirect(f"/runs/{visit.path['run_id']}?{query}".rstrip("?"), outcome + kept)


def _selection(visit: Visit, given: Form) -> Selection:
    if given["change"]:
        return selection(changes=[given["change"]], prefix=given["prefix"])
    return selection(runs=[visit.path["run_id"]], prefix=given["prefix"])


def _reviewed(actor: Actor, touched: Touched, room: DiffRoom) -> Reviewed:
    thing, steps = touched.record, []
    for step in touched.effects:
        texts = (
            [_text(actor, thing, each) for each in step.versions] if thing and step.versions and room.is_left else []
        )
        old, new = texts or (None, None)
        language = thing.language if isinstance(thing, File) else "markdown"
        steps.append((step, room.diff(old, new, language) if old and new else None))
    if isinstance(thing, File):
        return Reviewed(touched, thing.name, file_url(thing), steps)
    if isinstance(thing, Note):
        return Reviewed(touched, place_name(actor, thing), f"/notes/{thing.id}", steps)
    return Reviewed(touched, touched.name or "", None, steps)


def _text(actor: Actor, thing: File | Note, number: int) -> Content | None:
    """None for an attachment."""
    if not number:
        return Content("")
    if isinstance(thing, Note):
        return Content(notes.text(actor, notes.at_version(actor, thing, number)))
    file = files.at_version(actor, thing, number)
    return None if file.media_type else files.text(actor, file)
