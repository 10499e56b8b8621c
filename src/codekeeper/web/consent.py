"""The page on which a user lets an OAuth client in, or turns it away.

The request stays in the page's URL and is checked again with the answer, so nothing is stored before consent.
"""

from urllib.parse import urlsplit

from starlette.responses import RedirectResponse, Response

from codekeeper import limits
from codekeeper.auth.oauth.authorization import Callback, approve, deny, read_authorization, read_callback
from codekeeper.auth.oauth.budgets import suggested_budget
from codekeeper.auth.oauth.clients import known_client
from codekeeper.auth.oauth.documents import publisher
from codekeeper.auth.oauth.parameters import Parameters
from codekeeper.auth.oauth.redirects import is_loopback
from codekeeper.refusal import Refusal
from codekeeper.web.forms import Form
from codekeeper.web.headers import allow_form_action
from codekeeper.web.pages import Pages
from codekeeper.web.visit import Visit

pages = Pages()


@pages.get("/oauth/authorize")
def consent_page(visit: Visit) -> Response:
    callback, query = _requested(visit)
    client, redirect = callback.client, urlsplit(callback.redirect_uri)
    try:
        authorization = read_authorization(callback, query)
    except Refusal as refusal:
        # A link and not a redirect: anyone can register, and must not get to bounce visitors off this site (RFC 9700).
        return visit.render("consent_refused.html", status=400, refusal=refusal, callback=callback)
    is_web = redirect.scheme in ("http", "https")
    server_budget = visit.runtime.settings.max_answer_bytes
    page = visit.render(
        "consent.html",
        client=client,
        publisher=publisher(client.id),
        redirect_uri=callback.redirect_uri,
        destination=redirect.netloc if is_web else f"{redirect.scheme}:",
        is_local=not is_web or is_loopback(callback.redirect_uri),
        asks_to_write=authorization.asks_to_write,
        budget=suggested_budget(client.name, server_budget),
        budgets=(limits.MIN_BUDGET_BYTES, server_budget),
    )
    # The policy covers every redirect that follows the POST, also the client's own, and it cannot name [::1].
    return allow_form_action(page, "*" if is_web else f"{redirect.scheme}:")


@pages.post("/oauth/authorize")
def decide(visit: Visit, form: Form) -> Response:
    authorization = read_authorization(*_requested(visit))
    if form["decision"] != "allow":
        return RedirectResponse(deny(authorization), 303)
    can_write, max_bytes = form["scope"] == "write", form.number("max_bytes")
    url = approve(visit.runtime.store, authorization, visit.caller.user, can_write=can_write, max_bytes=max_bytes)
    return RedirectResponse(url, 303)


def _requested(visit: Visit) -> tuple[Callback, Parameters]:
    query = Parameters(visit.query.fields)
    client = known_client(visit.runtime.store, visit.runtime.settings, query.require("client_id"))
    return read_callback(client, query, visit.origin), query
