"""Collections, and the files in them."""

from starlette.responses import Response

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.store import collection_items as items
from codekeeper.store import collections, files, listing
from codekeeper.store.collections import Collection
from codekeeper.store.database import Reader
from codekeeper.web.errors import form_page, not_found
from codekeeper.web.file_access import any_file
from codekeeper.web.forms import Form
from codekeeper.web.pages import Pages
from codekeeper.web.visit import Visit

SUGGESTED_FILES = 500

pages = Pages()


@pages.get("/collections")
def overview(visit: Visit) -> Response:
    return _overview_page(visit, Form([]))


@pages.post("/collections")
def create(visit: Visit, form: Form) -> Response:
    try:
        with visit.writing() as writer:
            created = collections.create_collection(writer, form["name"], form["description"])
    except Refusal as refusal:
        return _overview_page(visit, form, refusal)
    return visit.redirect(f"/collections/{created.id}", "Created the collection.")


@pages.get("/collections/{collection_id}")
def view(visit: Visit) -> Response:
    return _collection_page(visit, Form([("folder", visit.query["folder"])]))


@pages.post("/collections/{collection_id}")
def add_file(visit: Visit, form: Form) -> Response:
    try:
        with visit.writing() as writer:
            collection, file = _collection(visit, writer), files.find_file(writer, form["name"])
            if file is None:
                raise Refusal("not_found", "You have no file of that name.")
            outcome = items.add_item(writer, collection, file, form["folder"], form["note"] or None)
    except Refusal as refusal:
        return _collection_page(visit, form, refusal)
    said = {"added": "Added the file.", "updated": "Updated its place.", "unchanged": "It was there already."}
    return visit.redirect(f"/collections/{collection.id}", said[outcome])


@pages.post("/collections/{collection_id}/remove/{key}")
def remove_file(visit: Visit, form: Form) -> Response:
    with visit.writing() as writer:
        collection = _collection(visit, writer)
        items.remove_file(writer, collection, any_file(visit, writer))
    return visit.redirect(f"/collections/{collection.id}", "Took the file out of the collection. It is still saved.")


def _collection(visit: Visit, reader: Reader) -> Collection:
    try:
        return collections.require_collection(reader, visit.path["collection_id"])
    except Refusal:
        raise not_found() from None


def _overview_page(visit: Visit, form: Form, refusal: Refusal | None = None) -> Response:
    with visit.reading() as reader:
        every = collections.list_collections(reader)
    page, last_page, skip = visit.query.page(len(every))
    shown = {"collections": every[skip : skip + limits.PAGE_ROWS], "page": page, "pages": last_page}
    return form_page(visit, refusal, "collections.html", form=form, **shown)


def _collection_page(visit: Visit, form: Form, refusal: Refusal | None = None) -> Response:
    folder = visit.query["folder"] or None
    with visit.reading() as reader:
        collection = _collection(visit, reader)
        page, last_page, skip = visit.query.page(items.count_items(reader, collection, folder))
        last, _ = listing.start_listing(reader, listing.FileFilter())
        shown = {
            "items": items.list_items(reader, collection, folder, skip=skip, limit=limits.PAGE_ROWS),
            "folders": items.list_folders(reader, collection),
            "recent": listing.list_files(reader, listing.FileFilter(), as_of=last, start=last, limit=SUGGESTED_FILES),
        }
    about = {"collection": collection, "page": page, "pages": last_page}
    return form_page(visit, refusal, "collection.html", form=form, **about, **shown)
