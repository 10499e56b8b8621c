"""Signing in and out."""

from starlette.responses import Response

from codekeeper.auth import sessions
from codekeeper.auth.passwords import sign_in_by_password
from codekeeper.refusal import Refusal
from codekeeper.web import cookies
from codekeeper.web.errors import form_page
from codekeeper.web.forms import Form
from codekeeper.web.pages import Pages
from codekeeper.web.visit import Visit

pages = Pages("anyone")


@pages.get("/sign-in")
def password_page(visit: Visit) -> Response:
    if visit.signed_in:
        return visit.redirect(visit.query["next"])
    return visit.render("sign_in.html", next=visit.query["next"], name="")


@pages.post("/sign-in")
def by_password(visit: Visit, form: Form) -> Response:
    try:
        secret = sign_in_by_password(visit.runtime.store, form["name"], form["password"], visit.address)
    except Refusal as refusal:
        return form_page(visit, refusal, "sign_in.html", next=form["next"], name=form["name"])
    return enter(visit, secret, form["next"])


@pages.get(sessions.LINK_PATH)
def link_page(visit: Visit) -> Response:
    """Only asks, because chat apps and mail scanners open every link that they see."""
    holder = sessions.link_user(visit.runtime.store, visit.query["key"])
    return visit.render("sign_in_link.html", holder=holder, key=visit.query["key"], next=visit.query["next"])


@pages.post(sessions.LINK_PATH)
def by_link(visit: Visit, form: Form) -> Response:
    return enter(visit, sessions.sign_in_by_link(visit.runtime.store, form["key"]), form["next"])


@pages.post("/sign-out")
def sign_out(visit: Visit, form: Form) -> Response:
    return enter(visit, "", "/sign-in")


def enter(visit: Visit, secret: str, path: str) -> Response:
    """Go to `path` in the session of `secret`, or in none. The browser's present session ends."""
    if visit.signed_in:
        sessions.end_session(visit.runtime.store, cookies.SESSION.read(visit.request))
    response = visit.redirect(path)
    cookies.SESSION.write(visit.request, response, secret)
    return response
