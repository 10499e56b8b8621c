"""A visit is a web request with its signed-in user and its cookies. It renders pages and redirects."""

import hmac
import re
import secrets
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote, urlencode

from starlette.datastructures import URL
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from codekeeper import limits
from codekeeper.core import history, proposals, shares
from codekeeper.core.access import Right, may_write, right_to
from codekeeper.core.actors import Actor, browser_actor, byline
from codekeeper.core.proposals import Waiting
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
    """This is one of the app's cookies. No script can read it, and no other site's form can send it."""

    name: str
    max_age: int | None = None

    def read(self, request: Request) -> str:
        """Return the value that the browser sent, or "" if it sent none."""
        return request.cookies.get(self._full_name(request), "")

    def write(self, request: Request, response: Response, value: str) -> None:
        """Set the cookie on a response. An empty value removes it."""
        response.set_cookie(
            self._full_name(request),
            value,
            max_age=self.max_age if value else 0,
            secure=_is_https(request),
            httponly=True,
            samesite="lax",
        )

    def is_written(self, request: Request, response: Response) -> bool:
        """Tell whether a response sets or removes this cookie."""
        start = f"{self._full_name(request)}="
        return any(header.startswith(start) for header in response.headers.getlist("set-cookie"))

    def _full_name(self, request: Request) -> str:
        if _is_https(request):
            # With the prefix, a neighbouring subdomain cannot plant the cookie.
            return f"__Host-{self.name}"
        return self.name


SESSION = Cookie("codekeeper_session", limits.SESSION_SECONDS)
# Tells a browser across its sessions. The forms of someone who is not signed in are tied to it.
VISITOR = Cookie("codekeeper_visitor")
FLASH = Cookie("codekeeper_flash", 60)
# The `once` of the form that was last acted on.
SENT = Cookie("codekeeper_sent", limits.SESSION_SECONDS)


@dataclass(frozen=True)
class Refused:
    """This says why a page is shown in place of what was asked for, and holds any form that was sent to `action`."""

    status: int
    problem: str
    refusal: Refusal
    action: str
    form: Form


class Visit:
    """A visit is one request from a browser. Every page and action is given it, and every template as `visit`."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.runtime: Runtime = request.app.state.runtime
        self.query = Form(request.query_params.multi_items())
        self.path: dict[str, Any] = request.path_params
        self.signed_in: Actor | None = None
        self.refused: Refused | None = None
        # Whether the page has shown the refused form's values.
        self.is_form_shown = False
        # While an action runs, these are the `once` of its form and the claim on that form.
        self.once = ""
        self.repeatable: Repeatable | None = None
        # The person's own proposals as they were when the action began.
        self._pending_before: list[Waiting] | None = None
        self._visitor = VISITOR.read(request) or secrets.token_urlsafe(32)

    def identify(self) -> None:
        """Look up the session that the browser's cookie names, and set `signed_in` if it is live."""
        secret = SESSION.read(self.request)
        if secret:
            self.signed_in = browser_actor(self.runtime, secret)

    def begin_action(self) -> None:
        """Note the person's pending work, so that `redirect` can tell whether the action only added to it."""
        self._pending_before = proposals.pending_work(self.actor)

    @property
    def actor(self) -> Actor:
        """Return the signed-in person, or refuse if there is none."""
        if self.signed_in is None:
            raise Refusal("sign_in_required", "Sign in first.")
        return self.signed_in

    @property
    def origin(self) -> str:
        """Return the scheme and host at which clients reach this server."""
        return issuer_of(self.request)

    @property
    def address(self) -> str:
        """Return the browser's network address, or "" if it is not known."""
        return self.request.client.host if self.request.client else ""

    def byline(self, change: Event | Version | Run | Proposal) -> str:
        """Return who made a change, in the words in which this person is told it."""
        return byline(self.actor, change.author, change.via)

    def may_write(self, name: str) -> bool:
        """Tell whether this person may change a file or a folder."""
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
        """Return one segment of this page's path, counted from 1, or "" past its end."""
        return "".join(self.request.scope["path"].split("/")[number : number + 1])

    def here(self, **changes: object) -> str:
        """Return this page's path and query, with these parameters set, or removed where they are None."""
        kept = [(name, value) for name, value in self.query.fields if name not in changes]
        changed = [(name, str(value)) for name, value in changes.items() if value is not None]
        path = quote(self.request.scope["path"])
        query = urlencode(kept + changed)
        return f"{path}?{query}" if query else path

    def sent(self, action: str, /, **shown: object) -> Form:
        """Return the values for the form that posts to `action`: those that were just refused, or else `shown`.

        Each of those is also there as `old_NAME`, for `draft_of`.
        """
        if self.refused and self.refused.action == unquote(action.partition("?")[0]):
            self.is_form_shown = True
            return self.refused.form
        fields = []
        for name, value in shown.items():
            fields += [(name, str(value)), (f"old_{name}", str(value))]
        return Form(fields)

    def render(self, template: str, /, *, status: int = 200, **context: Any) -> Response:
        """Render a template with what every page needs. This uses up the flash and the news of a saved draft."""
        flash = self._flash()
        saved = SENT.read(self.request)
        shared = {
            "visit": self,
            "user": self.signed_in.user if self.signed_in else None,
            "flash": flash,
            "csrf_token": self._sign("csrf"),
            "saved_drafts": f"{saved} {self.once}",
        }
        if self.refused:
            status = self.refused.status
            context["problem"] = self.refused.problem
        response = HTMLResponse(templates.get_template(template).render(shared | context), status)

        if flash:
            FLASH.write(self.request, response, "")
        if saved:
            SENT.write(self.request, response, "")
        # Another site's form comes without the cookie, and must not replace it.
        may_get_cookie = self.request.method == "GET" and (self.is_from_here or not self.refused)
        if may_get_cookie and not VISITOR.read(self.request):
            VISITOR.write(self.request, response, self._visitor)
        return response

    def redirect(self, path: str, flash: str = "") -> Response:
        """Lead to a page of this site, or else to Home. `flash` is shown there once, unless the write only proposed."""
        if self._has_proposed():
            flash = PROPOSED
        if not is_local(path):
            path = "/"
        response = RedirectResponse(path, 303)
        if flash:
            message = quote(flash[:FLASH_CHARS], safe="")
            signature = self._sign(f"flash {message}")
            FLASH.write(self.request, response, f"{signature}.{message}")
        return response

    def go_back(self, form: Form, page: str, flash: str, **changes: object) -> Response:
        """Lead to a page as the form's reader had it, at the element that the form names in `at`.

        The parameters in `changes` are set, or removed where they are None.
        """
        url = URL(page)
        if is_local(form["back"]) and form["back"].partition("?")[0] == page:
            url = URL(form["back"])
        url = url.remove_query_params(list(changes))
        url = url.include_query_params(**{name: value for name, value in changes.items() if value is not None})
        element_id = quote(form["at"][: limits.LABEL_CHARS])
        return self.redirect(str(url.replace(fragment=element_id)), flash)

    @property
    def is_from_here(self) -> bool:
        """Tell whether the browser says that this site, or the person, started the request.

        Cookies are shared between the ports of a host, so the browser's own word on the sender counts too.
        """
        return self.request.headers.get("sec-fetch-site", "same-origin") in ("same-origin", "none")

    def check_csrf(self, form: Form) -> None:
        """Refuse a form that came from another site, or lacks this browser's CSRF token."""
        if not self.is_from_here or not self._is_signed("csrf", form["csrf"]):
            raise Refusal("invalid_csrf", "The form was out of date, or came from another site. Nothing was done.")

    def _has_proposed(self) -> bool:
        if self._pending_before is None:
            return False
        return any(each not in self._pending_before for each in proposals.pending_work(self.actor))

    def _flash(self) -> str:
        signature, _, message = FLASH.read(self.request).partition(".")
        if not self._is_signed(f"flash {message}", signature):
            return ""
        return unquote(message)

    def _sign(self, message: str) -> str:
        """Sign a message with the browser's own secret, so that instances need no key in common."""
        key = self._visitor
        if self.signed_in:
            key = SESSION.read(self.request)
        return hmac.new(key.encode(), message.encode(), "sha256").hexdigest()

    def _is_signed(self, message: str, signature: str) -> bool:
        return signature.isascii() and hmac.compare_digest(self._sign(message), signature)


def is_local(path: str) -> bool:
    """Tell whether a redirect to this path stays on this site."""
    return bool(_LOCAL_PATH.fullmatch(path))


def _is_https(request: Request) -> bool:
    return str(request.app.state.runtime.settings.public_url).startswith("https:")


def issuer_of(request: Request) -> str:
    """Return this server's origin: its public URL, or else the one that the request was sent to.

    Without a public URL only loopback hosts get this far, so the request's own origin can be believed.
    """
    public_url: str | None = request.app.state.runtime.settings.public_url
    return public_url or f"{request.url.scheme}://{request.url.netloc.lower().removesuffix(':80')}"
