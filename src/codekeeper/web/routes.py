"""Every page of the web app."""

from starlette.responses import Response
from starlette.routing import BaseRoute, Mount
from starlette.staticfiles import StaticFiles

from codekeeper.web import (
    admin_repos,
    admin_users,
    boards,
    collections,
    consent,
    dashboard,
    editor,
    file_changes,
    file_lists,
    file_notes,
    file_view,
    history,
    home,
    note_editor,
    repo_commits,
    repo_files,
    repo_search,
    settings,
    sign_in,
)
from codekeeper.web.errors import not_found
from codekeeper.web.pages import Endpoint
from codekeeper.web.templating import STATIC
from codekeeper.web.visit import Visit

PAGES = [
    consent.pages,
    sign_in.pages,
    home.pages,
    # Before file_view, whose /files/{key} would take /files/new and /files/trash.
    file_lists.pages,
    file_changes.pages,
    file_view.pages,
    file_notes.pages,
    editor.pages,
    history.pages,
    note_editor.pages,
    boards.pages,
    collections.pages,
    repo_files.pages,
    repo_commits.pages,
    repo_search.pages,
    settings.pages,
    admin_users.pages,
    admin_repos.pages,
    dashboard.pages,
]


def web_routes() -> list[BaseRoute]:
    return [*(route for pages in PAGES for route in pages.routes), Mount("/static", StaticFiles(directory=STATIC))]


def _nowhere(visit: Visit) -> Response:
    raise not_found()


not_found_page = Endpoint(_nowhere, "anyone")
