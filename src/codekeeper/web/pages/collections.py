"""Collections, and the files in them."""

from starlette.responses import Response

from codekeeper import limits
from codekeeper.core import collections, files
from codekeeper.core.records import Collection
from codekeeper.refusal import Refusal
from codekeeper.web.framework.errors import form_page
from codekeeper.web.framework.forms import Form
from codekeeper.web.framework.pages import Pages, any_file, found
from codekeeper.web.framework.visit import Visit

SUGGESTED_FILES = 500

pages = Pages()


@pages.get("/collections")
def overview(visit: Visit) -> Response:
    return _overview_page(visit, Form([]))


@pages.post("/collections")
def create(visit: Visit, form: Form) -> Response:
    try:
        created = collections.create(visit.actor, form["name"], form["description"])
    except Refusal as refusal:
        return _overview_page(visit, form, refusal)
    return visit.redirect(f"/collections/{created.id}", "Created the collection.")


@pages.get("/collections/{collection_id}")
def view(visit: Visit) -> Response:
    return _collection_page(visit, Form([("folder", visit.query["folder"])]))


@pages.post("/collections/{collection_id}")
def add_file(visit: Visit, form: Form) -> Response:
    collection = _collection(visit)
    try:
        done = collections.add(
            visit.actor, collection.id, form["name"], form.get("folder"), form["note"], form.all("clear")
        )
    except Refusal as refusal:
        return _collection_page(visit, form, refusal)
    said = {"added": "Added the file.", "updated": "Updated its place.", "unchanged": "It was there already."}
    return visit.redirect(f"/collections/{collection.id}", said[done.outcome])


@pages.post("/collections/{collection_id}/remove/{key}")
def remove_file(visit: Visit, form: Form) -> Response:
    collection = _collection(visit)
    try:
        collections.remove(visit.actor, collection.id, any_file(visit))
    except Refusal as refusal:
        if refusal.code != "not_in_collection":
            raise
    return visit.redirect(f"/collections/{collection.id}", "Took the file out of the collection. It is still saved.")


def _collection(visit: Visit) -> Collection:
    return found(collections.get, visit, visit.path["collection_id"])


def _overview_page(visit: Visit, form: Form, refusal: Refusal | None = None) -> Response:
    every = collections.listed(visit.actor)
    page, last_page, skip = visit.query.page(len(every))
    shown = {"collections": every[skip : skip + limits.PAGE_ROWS], "page": page, "pages": last_page}
    return form_page(visit, refusal, "collections.html", form=form, **shown)


def _collection_page(visit: Visit, form: Form, refusal: Refusal | None = None) -> Response:
    actor, collection, folder = visit.actor, _collection(visit), visit.query["folder"] or None
    page, last_page, skip = visit.query.page(collections.count(actor, collection, folder))
    shown = {
        "items": collections.items(actor, collection, folder, limits.PAGE_ROWS, skip=skip),
        "folders": collections.folders(actor, collection),
        "recent": files.latest(actor, SUGGESTED_FILES).files,
    }
    return form_page(
        visit, refusal, "collection.html", form=form, collection=collection, page=page, pages=last_page, **shown
    )
