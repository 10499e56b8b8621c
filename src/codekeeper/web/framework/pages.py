"""Declaring a page or a form action, the path that each request takes, and finding what its address names."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, TypeVar

import anyio.to_thread
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from codekeeper import limits
from codekeeper.core import files, notes, repos
from codekeeper.core.access import Actor, require_admin
from codekeeper.core.records import File, Note, Repo
from codekeeper.refusal import Refusal
from codekeeper.web.framework.errors import bug, error_page, not_found
from codekeeper.web.framework.forms import Form, read_body
from codekeeper.web.framework.visit import Visit
from codekeeper.web.render.addresses import repo_name_of

logger = logging.getLogger(__name__)

Audience = Literal["anyone", "users", "admins"]
T = TypeVar("T")
View = TypeVar("View", bound=Callable[[Visit], Response])
Action = TypeVar("Action", bound=Callable[[Visit, Form], Response])

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; base-uri 'none'; "
    "frame-ancestors 'none'; form-action 'self'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


@dataclass(frozen=True)
class Endpoint:
    """Identify, authorise, read and check the form, run in a thread, secure."""

    function: Callable[..., Response]
    audience: Audience
    # None for a page.
    form_bytes: int | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        visit = Visit(Request(scope, receive))
        try:
            response = await self._respond(visit)
        except Refusal as refusal:
            response = error_page(visit, refusal)
        except Exception:
            logger.exception("internal_error", extra={"page": self.function.__name__})
            response = error_page(visit, bug())
        await secured(response)(scope, receive, send)

    async def _respond(self, visit: Visit) -> Response:
        await anyio.to_thread.run_sync(visit.identify)
        self._authorise(visit)
        if self.form_bytes is None:
            return await anyio.to_thread.run_sync(self.function, visit)
        return await anyio.to_thread.run_sync(self._act, visit, await read_body(visit.request, self.form_bytes))

    def _act(self, visit: Visit, body: bytes) -> Response:
        form = Form.parse(visit.request.headers.get("content-type", ""), body)
        visit.check_csrf(form)
        return self.function(visit, form)

    def _authorise(self, visit: Visit) -> None:
        if self.audience == "anyone":
            return
        actor = visit.actor
        if self.audience == "admins":
            require_admin(actor)


class Pages:
    """The pages and form actions of one module. `web.routes` lists every one of these."""

    def __init__(self, audience: Audience = "users") -> None:
        self.audience: Audience = audience
        self.routes: list[Route] = []

    def get(self, path: str) -> Callable[[View], View]:
        def declare(view: View) -> View:
            self.routes.append(Route(path, Endpoint(view, self.audience), methods=["GET"], name=view.__name__))
            return view

        return declare

    def post(self, path: str, *, max_bytes: int = limits.FORM_BYTES) -> Callable[[Action], Action]:
        def declare(action: Action) -> Action:
            endpoint = Endpoint(action, self.audience, max_bytes)
            self.routes.append(Route(path, endpoint, methods=["POST"], name=action.__name__))
            return action

        return declare


def secured(response: Response) -> Response:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    return response


def allow_form_action(response: Response, source: str) -> Response:
    """Let the page's forms end in a redirect to `source`: an origin, or a scheme such as `cursor:`."""
    if not source.isascii() or not source.isprintable() or any(mark in source for mark in " ;,'"):
        raise ValueError("not a Content-Security-Policy source")
    response.headers["Content-Security-Policy"] = f"{_POLICY} {source}"
    return response


def any_file(visit: Visit) -> File:
    """Live or trashed, at its newest version."""
    if file := files.by_key(visit.actor, visit.path["key"]):
        return file
    raise not_found()


def live_file(visit: Visit) -> File:
    if (file := any_file(visit)).deleted_at:
        raise Refusal("in_trash", "This file is in the trash. Restore it first.")
    return file


def any_note(visit: Visit) -> Note:
    """Live or trashed."""
    return found(partial(notes.get, trashed_too=True), visit, visit.path["note_id"])


def live_note(visit: Visit) -> Note:
    if (note := any_note(visit)).deleted_at:
        raise Refusal("in_trash", "This note is in the trash. Restore it first.")
    return note


def visited_repo(visit: Visit) -> Repo:
    return found(repos.get, visit, repo_name_of(visit.path["repo"]))


def found(get: Callable[[Actor, Any], T], visit: Visit, name: str | None) -> T:
    actor = visit.actor
    try:
        return get(actor, name)
    except Refusal as refusal:
        raise refusal if refusal.code == "storage_unavailable" else not_found() from None
