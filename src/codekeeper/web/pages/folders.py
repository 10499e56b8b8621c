"""These pages show saved files as a tree, and move, delete and restore a whole folder."""

import re
from itertools import accumulate
from urllib.parse import urlencode

from starlette.responses import Response

from codekeeper import limits
from codekeeper.core import listings, moves, shares
from codekeeper.core.records import FileFilter
from codekeeper.text.names import SHARED, is_folder
from codekeeper.web.framework.forms import Form
from codekeeper.web.framework.pages import Pages
from codekeeper.web.framework.visit import Visit
from codekeeper.web.render.addresses import typed_folder
from codekeeper.web.render.links import relinked

pages = Pages()


@pages.get("/folders")
def view(visit: Visit) -> Response:
    """List what lies directly in a folder, folders first. One whose files are all in the trash is listed too."""
    path = typed_folder(visit.query["path"])
    parts = re.findall("/?[^/]+/", path)
    live = listings.tree(visit.actor, FileFilter(path, trashed=False), depth=1)
    trashed = listings.tree(visit.actor, FileFilter(path, trashed=True), depth=1)
    names = sorted({*live, *filter(is_folder, trashed)}, key=lambda name: (not is_folder(name), name))
    # The top folder lists what is shared in a card of its own.
    names = [name for name in names if name != SHARED]
    page, last_page, skip = visit.query.page(len(names))
    return visit.render(
        "folder.html",
        path=path,
        crumbs=list(zip(parts, accumulate(parts), strict=True)),
        rows=[(name, live[name], trashed[name]) for name in names[skip : skip + limits.PAGE_ROWS]],
        total=live.total(),
        received={} if path else shares.received(visit.actor),
        shared={share.folder for share in shares.given(visit.actor)},
        page=page,
        pages=last_page,
    )


@pages.post("/folders/move")
def move(visit: Visit, form: Form) -> Response:
    """Move every file in a folder to another, and mend the links to them if asked."""
    moved = moves.rename(visit.actor, _folder(form), form["to"], update_links="update_links" in form)
    outcome = f"Files moved: {moved.file_count:,}.{relinked(moved.links)}"
    if moved.warning:
        outcome += f" {moved.warning}"
    return _beside(visit, form["to"], outcome)


@pages.post("/folders/delete")
def delete(visit: Visit, form: Form) -> Response:
    """Move every file in a folder to the trash."""
    count = moves.trash(visit.actor, _folder(form)).file_count
    return _beside(visit, form["folder"], f"Files moved to the trash: {count:,}.")


@pages.post("/folders/restore")
def restore(visit: Visit, form: Form) -> Response:
    """Bring a folder's files back from the trash."""
    count = moves.restore(visit.actor, _folder(form)).file_count
    return _beside(visit, form["folder"], f"Files restored: {count:,}.")


def _folder(form: Form) -> str:
    return form["folder"].strip().removesuffix("/") + "/"


def _beside(visit: Visit, folder: str, outcome: str) -> Response:
    """Lead to the folder that holds this one."""
    parent = folder.strip().removesuffix("/").rpartition("/")[0]
    return visit.redirect(f"/folders?{urlencode({'path': parent})}", outcome)
