"""Declaring a page or a form action, the path that each request takes, and finding what its address names."""

import logging
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath
from typing import Any, Literal, TypeVar
from urllib.parse import quote, unquote, urlencode

import anyio.to_thread
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response, StreamingResponse
from starlette.routing import Match, Route
from starlette.types import Receive, Scope, Send

from codekeeper import limits
from codekeeper.core import files, linked, notes, repos
from codekeeper.core.access import require_admin
from codekeeper.core.actors import Actor
from codekeeper.core.records import File, Note, Repo
from codekeeper.refusal import Refusal
from codekeeper.web.framework.errors import bug, error_page, not_found, refused
from codekeeper.web.framework.forms import Form, read_body
from codekeeper.web.framework.repeats import Repeatable, confirmed
from codekeeper.web.framework.visit import Visit, is_local
from codekeeper.web.render.addresses import repo_name_of

logger = logging.getLogger(__name__)

Audience = Literal["anyone", "users", "admins"]
T = TypeVar("T")
View = TypeVar("View", bound=Callable[[Visit], Response])
Action = TypeVar("Action", bound=Callable[[Visit, Form], Response])

# A claim is lost to a twin, whose reply is then waited for.
CLAIM_TRIES = 5

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; frame-ancestors 'none'; form-action 'self'"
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
    """Identify, read the form, answer a repeat, authorise, run in a thread, show a refusal on its page, secure."""

    function: Callable[..., Response]
    audience: Audience
    # None for a page.
    form_bytes: int | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        visit, form = Visit(Request(scope, receive)), None
        try:
            try:
                await anyio.to_thread.run_sync(visit.identify)
            except Refusal:
                # The store is down, and the error page is to hold what was typed.
                with suppress(Refusal):
                    form = await self._form(visit)
                raise
            form = await self._form(visit)
            response = await (anyio.to_thread.run_sync(self.view, visit) if form is None else self._once(visit, form))
        except Refusal as refusal:
            response = await anyio.to_thread.run_sync(self._refuse, visit, refusal, form)
        except Exception:
            logger.exception("internal_error", extra={"page": self.function.__name__})
            response = error_page(visit, bug(), form)
        await secured(response)(scope, receive, send)

    def view(self, visit: Visit) -> Response:
        self._authorise(visit)
        if visit.signed_in:
            linked.catch_up(visit.actor.runtime)
        return self.function(visit)

    async def _form(self, visit: Visit) -> Form | None:
        if self.form_bytes is None:
            return None
        try:
            body = await read_body(visit.request, self.form_bytes if visit.signed_in else limits.FORM_BYTES)
        except Refusal:
            self._authorise(visit)
            raise
        return await anyio.to_thread.run_sync(Form.parse, visit.request.headers.get("content-type", ""), body)

    async def _once(self, visit: Visit, form: Form) -> Response:
        """A repeat is looked for first, since the first send may have begun or ended the session."""
        held = await anyio.to_thread.run_sync(Repeatable.of, visit, form) if visit.is_from_here else None
        for _ in range(CLAIM_TRIES):
            if held and (reply := await held.first_reply()):
                return reply
            self._authorise(visit)
            visit.check_csrf(form)
            if held is None or await anyio.to_thread.run_sync(held.claim):
                return await anyio.to_thread.run_sync(self._act, visit, form, held)
        raise Refusal("invalid_csrf", "The form was out of date. Nothing was done.")

    def _act(self, visit: Visit, form: Form, held: Repeatable | None) -> Response:
        visit.once, visit.repeatable = form.once, held
        try:
            with linked.kept_current(visit.actor.runtime) if visit.signed_in else nullcontext():
                response = confirmed(visit, form, self.function(visit, form))
        except Exception:
            visit.once = ""
            if held:
                held.release()
            raise
        # `with_progress` sees to its own.
        if held and not isinstance(response, StreamingResponse):
            held.keep(response)
        return response

    def _refuse(self, visit: Visit, refusal: Refusal, form: Form | None) -> Response:
        """Shows the page that the form came from, or else the nearest one above it, with the reason on top."""
        is_action = self.form_bytes is not None
        if is_action and not visit.is_from_here:
            return error_page(visit, refusal)
        path = PurePosixPath(quote(visit.request.scope["path"]))
        back = [form["back"]] if form and is_local(form["back"]) else []
        places = [*back, *[visit.here()] * is_action, *map(str, path.parents[:-1])]
        nearest = next((place for place in places if _page_at(visit, place)), "")
        if refusal.code == "invalid_csrf" and not visit.signed_in:
            places.append("/sign-in")
        elif refusal.code == "sign_in_required":
            places = [f"/sign-in?{urlencode({'next': nearest})}"] * is_action
        elif refusal.code in ("not_found", "admin_only", "storage_unavailable"):
            places = back
        for endpoint, page in filter(None, (_page_at(visit, place) for place in places)):
            page.signed_in, page.refused = visit.signed_in, refused(visit, refusal, form)
            with suppress(Refusal):
                if isinstance(response := endpoint.view(page), HTMLResponse):
                    return response
        return error_page(visit, refusal, form, nearest)

    def _authorise(self, visit: Visit) -> None:
        if self.audience == "anyone":
            return
        actor = visit.actor
        if self.audience == "admins":
            require_admin(actor)


def _page_at(visit: Visit, url: str) -> tuple[Endpoint, Visit] | None:
    """The page at a local URL, and a visit to it by the same browser."""
    path, _, query = url.partition("?")
    scope = {**visit.request.scope, "method": "GET", "path": unquote(path), "query_string": query.encode()}
    for route in visit.request.app.routes:
        match, matched = route.matches(scope | {"path_params": {}})
        if match is Match.FULL and isinstance(matched["endpoint"], Endpoint):
            return matched["endpoint"], Visit(Request(scope | matched))
    return None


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
        if refusal.details.get("in_trash"):
            raise Refusal("in_trash", f"{refusal.hint} Restore it first.") from None
        raise refusal if refusal.code == "storage_unavailable" else not_found() from None
