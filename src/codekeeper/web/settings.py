"""A user's tokens, connected clients, standing instructions and password."""

from starlette.responses import Response

from codekeeper.auth import passwords
from codekeeper.auth.sessions import start_session
from codekeeper.auth.tokens import issue_token
from codekeeper.clients import CLIENTS
from codekeeper.refusal import Refusal
from codekeeper.store import grants, instructions, tokens
from codekeeper.store.fields import as_id
from codekeeper.web.errors import form_page, not_found
from codekeeper.web.forms import Form
from codekeeper.web.pages import Pages
from codekeeper.web.sign_in import enter
from codekeeper.web.visit import Visit

pages = Pages()


@pages.get("/settings")
@pages.get("/settings/tokens")
def tokens_page(visit: Visit) -> Response:
    return _tokens_page(visit, Form([("scope", "write")]))


@pages.post("/settings/tokens")
def create_token(visit: Visit, form: Form) -> Response:
    """Answered with a page and not a redirect, so that the secret is in no address or cookie."""
    # What is not a number becomes 0 and is refused: it must not pass for "no limit".
    max_bytes, days = (form.number(name) if form[name].strip() else None for name in ("max_bytes", "days"))
    try:
        token, secret = issue_token(
            visit.runtime.store,
            visit.caller.user,
            name=form["name"],
            can_write=form["scope"] == "write",
            max_bytes=max_bytes,
            days=days,
        )
    except Refusal as refusal:
        return _tokens_page(visit, form, refusal)
    return visit.render("settings_new_token.html", token=token, secret=secret, clients=CLIENTS)


@pages.post("/settings/tokens/{token_id}/revoke")
def revoke_token(visit: Visit, form: Form) -> Response:
    with visit.runtime.store.transaction() as connection:
        if not tokens.revoke_token(connection, visit.caller.user.id, as_id(visit.path["token_id"]) or ""):
            raise not_found()
    return visit.redirect("/settings", "Revoked the token.")


@pages.get("/settings/clients")
def clients_page(visit: Visit) -> Response:
    with visit.runtime.store.connect() as connection:
        listed = grants.list_grants(connection, visit.caller.user.id)
    return visit.render("settings_clients.html", grants=listed)


@pages.post("/settings/clients/{grant_id}/revoke")
def revoke_client(visit: Visit, form: Form) -> Response:
    with visit.runtime.store.transaction() as connection:
        if not grants.revoke_grant(connection, visit.caller.user.id, as_id(visit.path["grant_id"]) or ""):
            raise not_found()
    return visit.redirect("/settings/clients", "Disconnected the client.")


@pages.get("/settings/instructions")
def instructions_page(visit: Visit) -> Response:
    with visit.reading() as reader:
        text = instructions.standing_instructions(reader)
    return visit.render("settings_instructions.html", text=text)


@pages.post("/settings/instructions")
def save_instructions(visit: Visit, form: Form) -> Response:
    try:
        with visit.writing() as writer:
            instructions.set_standing_instructions(writer, form["text"])
    except Refusal as refusal:
        return form_page(visit, refusal, "settings_instructions.html", text=form.text("text"))
    return visit.redirect("/settings/instructions", "Saved your instructions.")


@pages.get("/settings/password")
def password_page(visit: Visit) -> Response:
    has_one = passwords.has_password(visit.runtime.store, visit.caller.user)
    return visit.render("settings_password.html", has_one=has_one)


@pages.post("/settings/password")
def change_password(visit: Visit, form: Form) -> Response:
    store, user = visit.runtime.store, visit.caller.user
    has_one = passwords.has_password(store, user)
    try:
        if form["new"] != form["again"]:
            raise Refusal("invalid_password", "The two new passwords differ.")
        if has_one:
            passwords.check_password(store, user.name, form["current"], visit.address)
        passwords.set_password(store, user, form["new"])
    except Refusal as refusal:
        return form_page(visit, refusal, "settings_password.html", has_one=has_one)
    # A flash is tied to its session, and that has just ended.
    return enter(visit, start_session(store, user), "/settings/password?saved=1")


def _tokens_page(visit: Visit, form: Form, refusal: Refusal | None = None) -> Response:
    with visit.runtime.store.connect() as connection:
        listed = [token for token in tokens.list_tokens(connection, visit.caller.user.id) if not token.revoked_at]
    return form_page(visit, refusal, "settings_tokens.html", form=form, tokens=listed[::-1])
