"""This module lists every page of the web app."""

from starlette.responses import Response
from starlette.routing import BaseRoute, Mount
from starlette.staticfiles import StaticFiles

from codekeeper.web.framework.errors import not_found
from codekeeper.web.framework.pages import Endpoint
from codekeeper.web.framework.templating import STATIC
from codekeeper.web.framework.visit import Visit
from codekeeper.web.pages import (
    admin,
    boards,
    collections,
    editor,
    files,
    folders,
    home,
    notes,
    pdfs,
    proposals,
    redaction,
    repo_commits,
    repos,
    runs,
    search,
    settings,
    sign_in,
    telegram,
)

# `editor` is before `files`, whose /files/{key} would take /files/new.
_MODULES = (
    sign_in,
    home,
    runs,
    proposals,
    search,
    redaction,
    editor,
    files,
    pdfs,
    folders,
    notes,
    boards,
    collections,
    repos,
    repo_commits,
    settings,
    telegram,
    admin,
)
PAGES = [sign_in.consent, *(module.pages for module in _MODULES)]


def web_routes() -> list[BaseRoute]:
    """Return the routes of all pages and form actions, and then that of the static files."""
    routes = [route for pages in PAGES for route in pages.routes]
    return [*routes, Mount("/static", StaticFiles(directory=STATIC))]


def _nowhere(visit: Visit) -> Response:
    raise not_found()


not_found_page = Endpoint(_nowhere, "anyone")
