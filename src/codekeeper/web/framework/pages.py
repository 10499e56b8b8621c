"""This module declares pages and form actions, and holds the path that each request to one takes."""

import logging
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal, TypeVar
from urllib.parse import quote, unquote, urlencode

import anyio.to_thread
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response, StreamingResponse
from starlette.routing import Match, Route
from starlette.types import Receive, Scope, Send

from codekeeper import limits
from codekeeper.core import linked
from codekeeper.core.access import require_admin
from codekeeper.refusal import Refusal
from codekeeper.web.framework.errors import bug, error_page, refused
from codekeeper.web.framework.forms import Form, read_body
from codekeeper.web.framework.repeats import Repeatable, confirmed
from codekeeper.web.framework.visit import Visit, is_local

logger = logging.getLogger(__name__)

Audience = Literal["anyone", "users", "admins"]
View = TypeVar("View", bound=Callable[[Visit], Response])
Action = TypeVar("Action", bound=Callable[[Visit, Form], Response])

# The claim on a form can be lost to another copy of it, whose reply is then waited for.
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
    """An endpoint is the ASGI app of one page or form action.

    It identifies the person, reads the form, answers a repeated one, authorises, and runs the function in a thread. It
    shows a refusal on the page that it belongs to, and adds the security headers to every response.
    """

    function: Callable[..., Response]
    audience: Audience
    # The largest body that an action takes. It is None for a page.
    form_bytes: int | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        visit = Visit(Request(scope, receive))
        form = None
        try:
            try:
                await anyio.to_thread.run_sync(visit.identify)
            except Refusal:
                # The store is down, and the error page is to hold what was typed.
                with suppress(Refusal):
                    form = await self._form(visit)
                raise
            form = await self._form(visit)
            if form is None:
                response = await anyio.to_thread.run_sync(self.view, visit)
            else:
                response = await self._act_once(visit, form)
        except Refusal as refusal:
            response = await anyio.to_thread.run_sync(self._refuse, visit, refusal, form)
        except Exception:
            logger.exception("internal_error", extra={"page": self.function.__name__})
            response = error_page(visit, bug(), form)
        await secured(response)(scope, receive, send)

    def view(self, visit: Visit) -> Response:
        """Return the page, if the person may see it, once the edits in linked folders have been taken in."""
        self._authorise(visit)
        if visit.signed_in:
            linked.catch_up(visit.actor.runtime)
        return self.function(visit)

    async def _form(self, visit: Visit) -> Form | None:
        """Read an action's form. A page has none, and only a signed-in person may send a large one."""
        if self.form_bytes is None:
            return None
        max_bytes = self.form_bytes if visit.signed_in else limits.FORM_BYTES
        try:
            body = await read_body(visit.request, max_bytes)
        except Refusal:
            self._authorise(visit)
            raise
        return await anyio.to_thread.run_sync(Form.parse, visit.request.headers.get("content-type", ""), body)

    async def _act_once(self, visit: Visit, form: Form) -> Response:
        """Act on a form, or return the reply that an earlier copy of it got.

        A repeat is looked for before any check, since the first copy may have begun or ended the session.
        """
        repeatable = None
        if visit.is_from_here:
            repeatable = await anyio.to_thread.run_sync(Repeatable.of, visit, form)
        for _ in range(CLAIM_TRIES):
            if repeatable:
                reply = await repeatable.first_reply()
                if reply:
                    return reply
            self._authorise(visit)
            visit.check_csrf(form)
            if repeatable is None or await anyio.to_thread.run_sync(repeatable.claim):
                return await anyio.to_thread.run_sync(self._act, visit, form, repeatable)
        raise Refusal("invalid_csrf", "The form was out of date. Nothing was done.")

    def _act(self, visit: Visit, form: Form, repeatable: Repeatable | None) -> Response:
        """Run the action, and keep its reply for later copies of the form. One that fails may be sent anew."""
        visit.once = form.once
        visit.repeatable = repeatable
        try:
            with ExitStack() as stack:
                if visit.signed_in:
                    stack.enter_context(linked.kept_current(visit.actor.runtime))
                    visit.begin_action()
                response = confirmed(visit, form, self.function(visit, form))
        except Exception:
            visit.once = ""
            if repeatable:
                repeatable.release()
            raise
        # `with_progress` keeps the reply to its own streamed page.
        if repeatable and not isinstance(response, StreamingResponse):
            repeatable.keep(response)
        return response

    def _refuse(self, visit: Visit, refusal: Refusal, form: Form | None) -> Response:
        """Show the page that the form came from, or else the nearest one above it, with the reason on top."""
        is_action = self.form_bytes is not None
        if is_action and not visit.is_from_here:
            return error_page(visit, refusal)

        back = []
        if form and is_local(form["back"]):
            back.append(form["back"])
        urls = list(back)
        if is_action:
            urls.append(visit.here())
        path = PurePosixPath(quote(visit.request.scope["path"]))
        urls += map(str, path.parents[:-1])
        nearest = next((url for url in urls if _page_at(visit, url)), "")

        if refusal.code == "invalid_csrf" and not visit.signed_in:
            urls.append("/sign-in")
        elif refusal.code == "sign_in_required" and is_action:
            urls = [f"/sign-in?{urlencode({'next': nearest})}"]
        elif refusal.code == "sign_in_required":
            urls = []
        elif refusal.code in ("not_found", "admin_only", "storage_unavailable"):
            urls = back

        for url in urls:
            response = _page_with_refusal(visit, url, refusal, form)
            if response:
                return response
        return error_page(visit, refusal, form, nearest)

    def _authorise(self, visit: Visit) -> None:
        if self.audience == "anyone":
            return
        # Asking for the actor refuses whoever is not signed in.
        actor = visit.actor
        if self.audience == "admins":
            require_admin(actor)


def _page_with_refusal(visit: Visit, url: str, refusal: Refusal, form: Form | None) -> Response | None:
    """Return the page at a local URL with a refusal on top, or None if there is none that this person can be shown."""
    page = _page_at(visit, url)
    if page is None:
        return None
    endpoint, page_visit = page
    page_visit.signed_in = visit.signed_in
    page_visit.refused = refused(visit, refusal, form)
    with suppress(Refusal):
        response = endpoint.view(page_visit)
        if isinstance(response, HTMLResponse):
            return response
    return None


def _page_at(visit: Visit, url: str) -> tuple[Endpoint, Visit] | None:
    """Return the endpoint of the page at a local URL, and a visit to it by the same browser."""
    path, _, query = url.partition("?")
    scope = {**visit.request.scope, "method": "GET", "path": unquote(path), "query_string": query.encode()}
    for route in visit.request.app.routes:
        match, matched = route.matches(scope | {"path_params": {}})
        if match is Match.FULL and isinstance(matched["endpoint"], Endpoint):
            return matched["endpoint"], Visit(Request(scope | matched))
    return None


class Pages:
    """This collects the pages and form actions of one module. `web.routes` lists every such collection."""

    def __init__(self, audience: Audience = "users") -> None:
        self.audience: Audience = audience
        self.routes: list[Route] = []

    def get(self, path: str) -> Callable[[View], View]:
        """Return a decorator that declares a function as the page at `path`."""

        def declare(view: View) -> View:
            self.routes.append(Route(path, Endpoint(view, self.audience), methods=["GET"], name=view.__name__))
            return view

        return declare

    def post(self, path: str, *, max_bytes: int = limits.FORM_BYTES) -> Callable[[Action], Action]:
        """Return a decorator that declares a function as the action of the forms that post to `path`."""

        def declare(action: Action) -> Action:
            endpoint = Endpoint(action, self.audience, max_bytes)
            self.routes.append(Route(path, endpoint, methods=["POST"], name=action.__name__))
            return action

        return declare


def secured(response: Response) -> Response:
    """Add each security header that a response has not set itself, and return the response."""
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    return response


def allow_form_action(response: Response, source: str) -> Response:
    """Let the page's forms end in a redirect to `source`: an origin, or a scheme such as `cursor:`."""
    if not source.isascii() or not source.isprintable() or any(mark in source for mark in " ;,'"):
        raise ValueError("not a Content-Security-Policy source")
    response.headers["Content-Security-Policy"] = f"{_POLICY} {source}"
    return response
