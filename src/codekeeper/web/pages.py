"""Declaring a page or a form action, and the one path that each request to it takes."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeVar

import anyio.to_thread
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.web.errors import bug, error_page
from codekeeper.web.forms import Form
from codekeeper.web.headers import secured
from codekeeper.web.visit import Visit

logger = logging.getLogger(__name__)

Audience = Literal["anyone", "users", "admins"]
View = TypeVar("View", bound=Callable[[Visit], Response])
Action = TypeVar("Action", bound=Callable[[Visit, Form], Response])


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
        form = await Form.read(visit.request, self.form_bytes)
        visit.check_csrf(form)
        return await anyio.to_thread.run_sync(self.function, visit, form)

    def _authorise(self, visit: Visit) -> None:
        if self.audience == "anyone":
            return
        user = visit.caller.user
        if self.audience == "admins" and not user.is_admin:
            raise Refusal("admin_only", "This page is for admins.")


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
