"""One request from a browser, and the ways to answer it."""

import hmac
import re
import secrets
from contextlib import AbstractContextManager
from typing import Any
from urllib.parse import quote, unquote, urlencode

from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from codekeeper.auth.caller import Caller
from codekeeper.auth.sessions import session_caller
from codekeeper.refusal import Refusal
from codekeeper.services.runtime import Runtime
from codekeeper.store.database import Reader, Writer
from codekeeper.web import cookies
from codekeeper.web.forms import Form
from codekeeper.web.issuer import issuer_of
from codekeeper.web.templating import templates

FLASH_CHARS = 300

# Browsers read a backslash as a slash and drop tabs and line ends, either of which could make `//host` of a path.
_LOCAL_PATH = re.compile(r"/(?!/)[^\\\x00-\x20\x7f]*")


class Visit:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.runtime: Runtime = request.app.state.runtime
        self.query = Form(request.query_params.multi_items())
        self.path: dict[str, Any] = request.path_params
        self.signed_in: Caller | None = None
        self._visitor = cookies.VISITOR.read(request) or secrets.token_urlsafe(32)

    def identify(self) -> None:
        if secret := cookies.SESSION.read(self.request):
            self.signed_in = session_caller(self.runtime.store, secret)

    @property
    def caller(self) -> Caller:
        if self.signed_in is None:
            raise Refusal("sign_in_required", "Sign in first.")
        return self.signed_in

    @property
    def origin(self) -> str:
        """Where clients reach this server."""
        return issuer_of(self.request)

    @property
    def address(self) -> str:
        return self.request.client.host if self.request.client else ""

    def reading(self) -> AbstractContextManager[Reader]:
        return self.runtime.store.reading(self.caller.user.id)

    def writing(self) -> AbstractContextManager[Writer]:
        return self.runtime.store.writing(self.caller.author)

    def segment(self, number: int) -> str:
        """Of this page's path, counted from 1. Empty past its end."""
        return "".join(self.request.scope["path"].split("/")[number : number + 1])

    def here(self, **changes: object) -> str:
        """This page's path and query, with these parameters set, or removed where they are None."""
        kept = [(name, value) for name, value in self.query.fields if name not in changes]
        query = urlencode(kept + [(name, str(value)) for name, value in changes.items() if value is not None])
        return quote(self.request.scope["path"]) + (f"?{query}" if query else "")

    def render(self, template: str, /, *, status: int = 200, **context: Any) -> Response:
        flash = self._flash()
        user = self.signed_in and self.signed_in.user
        shared = {"visit": self, "user": user, "flash": flash, "csrf_token": self._sign("csrf")}
        response = HTMLResponse(templates.get_template(template).render(shared | context), status)
        if flash:
            cookies.FLASH.write(self.request, response, "")
        if not self.signed_in and self.request.method == "GET":
            cookies.VISITOR.write(self.request, response, self._visitor)
        return response

    def redirect(self, path: str, flash: str = "") -> Response:
        """To a page of this site, or else to Home. `flash` is shown there once."""
        response = RedirectResponse(path if _LOCAL_PATH.fullmatch(path) else "/", 303)
        if flash:
            message = quote(flash[:FLASH_CHARS], safe="")
            cookies.FLASH.write(self.request, response, f"{self._sign(f'flash {message}')}.{message}")
        return response

    def check_csrf(self, form: Form) -> None:
        # Cookies are shared between the ports of a host, so the browser's own word on the sender counts too.
        is_ours = self.request.headers.get("sec-fetch-site", "same-origin") in ("same-origin", "none")
        if not is_ours or not self._is_signed("csrf", form["csrf"]):
            raise Refusal("invalid_csrf", "The form is out of date, or came from another site. Reload its page.")

    def _flash(self) -> str:
        signature, _, message = cookies.FLASH.read(self.request).partition(".")
        return unquote(message) if self._is_signed(f"flash {message}", signature) else ""

    def _sign(self, message: str) -> str:
        """Keyed by the browser's own secret, so that instances need no key in common."""
        key = cookies.SESSION.read(self.request) if self.signed_in else self._visitor
        return hmac.new(key.encode(), message.encode(), "sha256").hexdigest()

    def _is_signed(self, message: str, signature: str) -> bool:
        return signature.isascii() and hmac.compare_digest(self._sign(message), signature)
