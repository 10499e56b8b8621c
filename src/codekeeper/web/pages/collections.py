"""These pages show and change collections, and the files in them."""

from starlette.responses import Response

from codekeeper import limits
from codekeeper.core import collections, listings
from codekeeper.core.records import Collection
from codekeeper.refusal import Refusal
from codekeeper.text.names import SHARED
from codekeeper.web.framework.drafts import draft_of, with_exact
from codekeeper.web.framework.forms import Form
from codekeeper.web.framework.lookups import any_file, found
from codekeeper.web.framework.pages import Pages
from codekeeper.web.framework.visit import Visit

SUGGESTED_FILES = 500

pages = Pages()


@pages.get("/collections")
def overview(visit: Visit) -> Response:
    """Show a page of the user's collections, with the form that creates one."""
    every = collections.listed(visit.actor)
    page, last_page, skip = visit.query.page(len(every))
    return visit.render(
        "collections.html", collections=every[skip : skip + limits.PAGE_ROWS], page=page, pages=last_page
    )


@pages.post("/collections")
def create(visit: Visit, form: Form) -> Response:
    """Create an empty collection, and lead to it."""
    created = collections.create(visit.actor, form["name"], form["description"])
    return visit.redirect(f"/collections/{created.id}", "Created the collection.")


@pages.get("/collections/{collection_id}")
def view(visit: Visit) -> Response:
    """Show a page of a collection's files, or of those in one of its folders, and suggest recent files to add."""
    actor = visit.actor
    collection = _collection(visit)
    folder = visit.query["folder"] or None
    page, last_page, skip = visit.query.page(collections.count(actor, collection, folder))
    return visit.render(
        "collection.html",
        collection=collection,
        items=collections.items(actor, collection, folder, limits.PAGE_ROWS, skip=skip),
        folders=collections.folders(actor, collection),
        recent=[file for file in listings.latest(actor, SUGGESTED_FILES).files if not file.name.startswith(SHARED)],
        page=page,
        pages=last_page,
    )


@pages.post("/collections/{collection_id}/edit")
def edit(visit: Visit, form: Form) -> Response:
    """Save what the person changed of a collection's name and description."""
    collection = _collection(visit)
    draft = with_exact(draft_of(form, "name", "description"), "description", collection.description)
    collections.edit(visit.actor, collection.id, with_exact(draft, "name", collection.name))
    return visit.go_back(form, f"/collections/{collection.id}", "Saved the collection.")


@pages.post("/collections/{collection_id}/delete")
def delete(visit: Visit, form: Form) -> Response:
    """Delete a collection. Its files stay saved."""
    collections.delete(visit.actor, _collection(visit).id)
    return visit.redirect("/collections", "Deleted the collection. Its files are still saved.")


@pages.post("/collections/{collection_id}")
def add_file(visit: Visit, form: Form) -> Response:
    """Add a file to a collection, or update its folder and note if it is there already."""
    collection = _collection(visit)
    done = collections.add(
        visit.actor, collection.id, form["name"], form.get("folder"), form["note"], form.all("clear")
    )
    said = {"added": "Added the file.", "updated": "Updated its place.", "unchanged": "It was there already."}
    return visit.go_back(form, f"/collections/{collection.id}", said[done.outcome])


@pages.post("/collections/{collection_id}/edit/{key}")
def edit_item(visit: Visit, form: Form) -> Response:
    """Save what the person changed of a file's folder and note within a collection."""
    collection = _collection(visit)
    file = any_file(visit)
    item = collections.item(visit.actor, collection, file)
    draft = with_exact(draft_of(form, "folder", "note"), "note", item.note)
    collections.edit_item(visit.actor, collection.id, file, draft)
    return visit.go_back(form, f"/collections/{collection.id}", "Saved its folder and note.")


@pages.post("/collections/{collection_id}/remove/{key}")
def remove_file(visit: Visit, form: Form) -> Response:
    """Take a file out of a collection. It is no error if someone has done so already."""
    collection = _collection(visit)
    try:
        collections.remove(visit.actor, collection.id, any_file(visit))
    except Refusal as refusal:
        if refusal.code != "not_in_collection":
            raise
    return visit.go_back(
        form, f"/collections/{collection.id}", "Took the file out of the collection. It is still saved."
    )


def _collection(visit: Visit) -> Collection:
    return found(collections.get, visit, visit.path["collection_id"])
