"""A web request with its signed-in user and its cookies; renders pages and redirects."""

import hmac
import re
import secrets
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote, urlencode

from starlette.datastructures import URL
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from codekeeper import limits
from codekeeper.core import history, shares
from codekeeper.core.access import Right, may_write, right_to
from codekeeper.core.actors import Actor, browser_actor, byline
from codekeeper.core.records import Event, File, Proposal, Run, Version
from codekeeper.core.runtime import Runtime
from codekeeper.refusal import Refusal
from codekeeper.web.framework.forms import Form
from codekeeper.web.framework.templating import templates

if TYPE_CHECKING:
    from codekeeper.web.framework.repeats import Repeatable

FLASH_CHARS = 300
PROPOSED = "Proposed, not saved yet. Only you see it until the folder's owner accepts it."

# Browsers read a backslash as a slash and drop tabs and line ends, either of which could make `//host` of a path.
_LOCAL_PATH = re.compile(r"/(?!/)[^\\\x00-\x20\x7f]*")


@dataclass(frozen=True)
class Cookie:
    """No script can read it, and no other site's form can send it."""

    name: str
    max_age: int | None = None

    def read(self, request: Request) -> str:
        return request.cookies.get(self._full_name(request), "")

    def write(self, request: Request, response: Response, value: str) -> None:
        """An empty value removes it."""
        response.set_cookie(
            self._full_name(request),
            value,
            max_age=self.max_age if value else 0,
            secure=_is_https(request),
            httponly=True,
            samesite="lax",
        )

    def is_written(self, request: Request, response: Response) -> bool:
        return any(each.startswith(f"{self._full_name(request)}=") for each in response.headers.getlist("set-cookie"))

    def _full_name(self, request: Request) -> str:
        # With the prefix, a neighbouring subdomain cannot plant the cookie.
        return f"__Host-{self.name}" if _is_https(request) else self.name


SESSION = Cookie("codekeeper_session", limits.SESSION_SECONDS)
# Tells a browser across its sessions. The forms of someone who is not signed in are tied to it.
VISITOR = Cookie("codekeeper_visitor")
FLASH = Cookie("codekeeper_flash", 60)
# The `once` of the form that was last acted on.
SENT = Cookie("codekeeper_sent", limits.SESSION_SECONDS)


@dataclass(frozen=True)
class Refused:
    """Why a page is shown in place of what was asked for, and the form that was sent to `action`, if any."""

    status: int
    problem: str
    refusal: Refusal
    action: str
    form: Form


class Visit:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.runtime: Runtime = request.app.state.runtime
        self.query = Form(request.query_params.multi_items())
        self.path: dict[str, Any] = request.path_params
        self.signed_in: Actor | None = None
        self.refused: Refused | None = None
        # Whether the page has shown the refused form's values.
        self.is_form_shown = False
        # Of an action: the `once` of its form, and the hold on that.
        self.once = ""
        self.repeatable: Repeatable | None = None
        self._has_proposed = False
        self._visitor = VISITOR.read(request) or secrets.token_urlsafe(32)

    def identify(self) -> None:
        secret = SESSION.read(self.request)
        actor = browser_actor(self.runtime, secret) if secret else None
        if actor:
            self.signed_in = replace(actor, on_proposed=self._note_proposed)

    @property
    def actor(self) -> Actor:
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

    def byline(self, change: Event | Version | Run | Proposal) -> str:
        return byline(self.actor, change.author, change.via)

    def may_write(self, name: str) -> bool:
        return may_write(self.actor, name)

    def right_to(self, name: str) -> Right:
        """Return what this person may do with a file or a folder."""
        return right_to(self.actor, name)

    def emptiness_warning(self, folder: str) -> str:
        """Say that a folder holds no file, if so."""
        return shares.emptiness_warning(self.actor, folder)

    def first_version(self, file: File) -> int:
        """Return the number of the oldest version of a file that this person may see."""
        return history.first_version(self.actor, file)

    def segment(self, number: int) -> str:
        """Of this page's path, counted from 1. Empty past its end."""
        return "".join(self.request.scope["path"].split("/")[number : number + 1])

    def here(self, **changes: object) -> str:
        """This page's path and query, with these parameters set, or removed where they are None."""
        kept = [(name, value) for name, value in self.query.fields if name not in changes]
        query = urlencode(kept + [(name, str(value)) for name, value in changes.items() if value is not None])
        return quote(self.request.scope["path"]) + (f"?{query}" if query else "")

    def sent(self, action: str, /, **shown: object) -> Form:
        """The values for the form that posts to `action`: those that were just refused, or else `shown`.

        Each of those is also there as `old_NAME`, for `draft_of`.
        """
        if self.refused and self.refused.action == unquote(action.partition("?")[0]):
            self.is_form_shown = True
            return self.refused.form
        return Form([(prefix + name, str(value)) for name, value in shown.items() for prefix in ("", "old_")])

    def render(self, template: str, /, *, status: int = 200, **context: Any) -> Response:
        flash, saved = self._flash(), SENT.read(self.request)
        user = self.signed_in and self.signed_in.user
        shared = {"visit": self, "user": user, "flash": flash, "csrf_token": self._sign("csrf")}
        shared["saved_drafts"] = f"{saved} {self.once}"
        if self.refused:
            status, context["problem"] = self.refused.status, self.refused.problem
        response = HTMLResponse(templates.get_template(template).render(shared | context), status)
        for cookie in [FLASH] * bool(flash) + [SENT] * bool(saved):
            cookie.write(self.request, response, "")
        # Another site's form comes without the cookie, and must not replace it.
        if self.request.method == "GET" and (self.is_from_here or not self.refused) and not VISITOR.read(self.request):
            VISITOR.write(self.request, response, self._visitor)
        return response

    def redirect(self, path: str, flash: str = "") -> Response:
        """Lead to a page of this site, or else to Home. `flash` is shown there once, unless the write only proposed."""
        if self._has_proposed:
            flash = PROPOSED
        response = RedirectResponse(path if is_local(path) else "/", 303)
        if flash:
            message = quote(flash[:FLASH_CHARS], safe="")
            FLASH.write(self.request, response, f"{self._sign(f'flash {message}')}.{message}")
        return response

    def go_back(self, form: Form, page: str, flash: str, **changes: object) -> Response:
        """Lead to a page as the form's reader had it, at the element that the form names in `at`.

        The parameters in `changes` are set, or removed where they are None.
        """
        is_from_page = is_local(form["back"]) and form["back"].partition("?")[0] == page
        url = URL(form["back"] if is_from_page else page).remove_query_params(list(changes))
        url = url.include_query_params(**{name: value for name, value in changes.items() if value is not None})
        return self.redirect(str(url.replace(fragment=quote(form["at"][: limits.LABEL_CHARS]))), flash)

    @property
    def is_from_here(self) -> bool:
        """Cookies are shared between the ports of a host, so the browser's own word on the sender counts too."""
        return self.request.headers.get("sec-fetch-site", "same-origin") in ("same-origin", "none")

    def check_csrf(self, form: Form) -> None:
        if not self.is_from_here or not self._is_signed("csrf", form["csrf"]):
            raise Refusal("invalid_csrf", "The form was out of date, or came from another site. Nothing was done.")

    def _note_proposed(self) -> None:
        self._has_proposed = True

    def _flash(self) -> str:
        signature, _, message = FLASH.read(self.request).partition(".")
        return unquote(message) if self._is_signed(f"flash {message}", signature) else ""

    def _sign(self, message: str) -> str:
        """Keyed by the browser's own secret, so that instances need no key in common."""
        key = SESSION.read(self.request) if self.signed_in else self._visitor
        return hmac.new(key.encode(), message.encode(), "sha256").hexdigest()

    def _is_signed(self, message: str, signature: str) -> bool:
        return signature.isascii() and hmac.compare_digest(self._sign(message), signature)


def is_local(path: str) -> bool:
    return bool(_LOCAL_PATH.fullmatch(path))


def _is_https(request: Request) -> bool:
    return str(request.app.state.runtime.settings.public_url).startswith("https:")


MCP_PATHS = ("/mcp", "/mcp/")


def issuer_of(request: Request) -> str:
    """Without a public URL only loopback hosts get this far, so the request's own origin can be believed."""
    public_url: str | None = request.app.state.runtime.settings.public_url
    return public_url or f"{request.url.scheme}://{request.url.netloc.lower().removesuffix(':80')}"


def resource_path(path: str, request: Request) -> str:
    """As the client spelled it, with its query: a client refuses metadata for any other URL (RFC 9728)."""
    if path not in MCP_PATHS:
        return "/mcp"
    query = quote(request.scope["query_string"], safe="=&,+%")
    return f"{path}?{query}" if query else path
