"""These pages sign a person in and out, and ask whether an OAuth client is to be let in or turned away.

A client's request stays in the consent page's URL and is checked again with the answer, so nothing is stored before
consent.
"""

from urllib.parse import urlsplit

from starlette.responses import RedirectResponse, Response

from codekeeper import limits
from codekeeper.auth.oauth.clients import publisher
from codekeeper.auth.oauth.grants import Callback, deny, read_authorization
from codekeeper.auth.oauth.parameters import Parameters, is_loopback
from codekeeper.auth.sessions import LINK_PATH
from codekeeper.clients import suggested_budget
from codekeeper.core import sign_in
from codekeeper.core.records import Confinement
from codekeeper.refusal import Refusal
from codekeeper.web.framework.forms import Form
from codekeeper.web.framework.pages import Pages, allow_form_action
from codekeeper.web.framework.visit import SESSION, Visit

pages = Pages("anyone")


@pages.get("/sign-in")
def password_page(visit: Visit) -> Response:
    """Ask for a name and a password, or lead someone who is signed in on to `next`."""
    if visit.signed_in:
        return visit.redirect(visit.query["next"])
    return visit.render("sign_in.html", next=visit.query["next"])


@pages.post("/sign-in")
def by_password(visit: Visit, form: Form) -> Response:
    """Start a session if the name and the password are right."""
    secret = sign_in.by_password(visit.runtime, form["name"], form["password"], visit.address)
    return enter(visit, secret, form["next"])


@pages.get(LINK_PATH)
def link_page(visit: Visit) -> Response:
    """Ask whether to sign in with a link.

    It only asks, because chat apps and mail scanners open every link that they see.
    """
    holder = sign_in.link_holder(visit.runtime, visit.query["key"])
    return visit.render("sign_in_link.html", holder=holder, key=visit.query["key"], next=visit.query["next"])


@pages.post(LINK_PATH)
def by_link(visit: Visit, form: Form) -> Response:
    """Spend a sign-in link on a session. With `reset`, lead to the page that sets a password."""
    secret = sign_in.by_link(visit.runtime, form["key"])
    if "reset" in form:
        return enter(visit, secret, "/settings/password")
    return enter(visit, secret, form["next"])


@pages.post("/sign-out")
def sign_out(visit: Visit, form: Form) -> Response:
    """End this browser's session."""
    return enter(visit, "", "/sign-in")


def enter(visit: Visit, secret: str, path: str) -> Response:
    """Go to `path` in the session of `secret`, or in none. The browser's present session ends."""
    if visit.signed_in:
        sign_in.sign_out(visit.runtime, SESSION.read(visit.request))
    response = visit.redirect(path)
    SESSION.write(visit.request, response, secret)
    return response


consent = Pages()


@consent.get("/oauth/authorize")
def consent_page(visit: Visit) -> Response:
    """Show what an OAuth client asks for and where the answer will go, and let the user limit what it gets."""
    callback, query = _requested(visit)
    client = callback.client
    redirect = urlsplit(callback.redirect_uri)
    try:
        authorization = read_authorization(callback, query)
    except Refusal as refusal:
        # A link and not a redirect: anyone can register, and must not get to bounce visitors off this site (RFC 9700).
        return visit.render("consent_refused.html", status=400, refusal=refusal, callback=callback)
    is_web = redirect.scheme in ("http", "https")
    if is_web:
        destination = redirect.netloc
        # The policy covers every redirect that follows the POST, also the client's own, and it cannot name [::1].
        policy_source = "*"
    else:
        destination = f"{redirect.scheme}:"
        policy_source = destination
    server_budget = visit.runtime.settings.max_answer_bytes
    page = visit.render(
        "consent.html",
        client=client,
        publisher=publisher(client.id),
        redirect_uri=callback.redirect_uri,
        destination=destination,
        is_local=not is_web or is_loopback(callback.redirect_uri),
        earlier=sign_in.earlier_grants(visit.actor, callback),
        asks_to_write=authorization.asks_to_write,
        budget=suggested_budget(client.name, server_budget),
        budgets=(limits.MIN_BUDGET_BYTES, server_budget),
    )
    return allow_form_action(page, policy_source)


@consent.post("/oauth/authorize")
def decide(visit: Visit, form: Form) -> Response:
    """Lead back to the client with a code for what the user allowed, or with their denial."""
    authorization = read_authorization(*_requested(visit))
    if form["decision"] != "allow":
        return RedirectResponse(deny(authorization), 303)
    url = sign_in.approve(
        visit.actor,
        authorization,
        can_write=form["scope"] == "write",
        proposes=form["scope"] == "propose",
        max_bytes=form.number("max_bytes"),
        confinement=confinement_of(form),
        replacing=form.all("replace"),
    )
    return RedirectResponse(url, 303)


def confinement_of(form: Form) -> Confinement:
    """Return the confinement that a form asks for, whose fields hold one name to a line."""
    return Confinement.parse(*(form[field].split("\n") for field in ("prefix", "read", "repos")))


def _requested(visit: Visit) -> tuple[Callback, Parameters]:
    query = Parameters(visit.query.fields)
    return sign_in.callback_of(visit.runtime, query, visit.origin), query
