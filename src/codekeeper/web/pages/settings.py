"""These pages hold a user's tokens, connected clients, shared folders, standing instructions and password."""

from urllib.parse import urlencode

from starlette.responses import Response

from codekeeper.clients import CLIENTS
from codekeeper.core import accounts, shares, sign_in, stdio_confinements
from codekeeper.core.changes.merge import TEXT
from codekeeper.refusal import Refusal
from codekeeper.web.framework.drafts import draft_of, with_exact
from codekeeper.web.framework.forms import Form
from codekeeper.web.framework.lookups import found
from codekeeper.web.framework.pages import Pages
from codekeeper.web.framework.visit import SESSION, Visit
from codekeeper.web.pages.sign_in import confinement_of, enter

pages = Pages()


@pages.get("/settings")
@pages.get("/settings/tokens")
def tokens_page(visit: Visit) -> Response:
    """List the tokens that are not revoked, newest first, with the form that creates one."""
    listed = [token for token in accounts.list_tokens(visit.actor) if not token.revoked_at]
    return visit.render("settings_tokens.html", tokens=listed[::-1])


@pages.post("/settings/tokens")
def create_token(visit: Visit, form: Form) -> Response:
    """Create a token and show it. This is a page and not a redirect, so that the secret is in no address or cookie."""
    token, secret = accounts.create_token(
        visit.actor,
        name=form["name"],
        can_write=form["scope"] == "write",
        proposes=form["scope"] == "propose",
        max_bytes=_limit(form, "max_bytes"),
        days=_limit(form, "days"),
        confinement=confinement_of(form),
    )
    return visit.render("settings_new_token.html", token=token, secret=secret, clients=CLIENTS)


def _limit(form: Form, field: str) -> int | None:
    """Return the number in a field, or None for no limit if it is blank."""
    if not form[field].strip():
        return None
    # What is not a number becomes 0 and is refused: it must not pass for "no limit".
    return form.number(field)


@pages.post("/settings/tokens/{token_id}/revoke")
def revoke_token(visit: Visit, form: Form) -> Response:
    """Revoke one of the user's own tokens."""
    found(accounts.revoke_token, visit, visit.path["token_id"])
    return visit.redirect("/settings", "Revoked the token.")


@pages.get("/settings/clients")
def clients_page(visit: Visit) -> Response:
    """List the clients that the user has let in through OAuth, and the folders of confined stdio servers."""
    grants = accounts.list_grants(visit.actor)
    return visit.render("settings_clients.html", grants=grants, confinements=stdio_confinements.listed(visit.actor))


@pages.post("/settings/clients/{grant_id}/revoke")
def revoke_client(visit: Visit, form: Form) -> Response:
    """End the grant with which a client was let in."""
    found(accounts.revoke_grant, visit, visit.path["grant_id"])
    return visit.redirect("/settings/clients", "Disconnected the client.")


@pages.post("/settings/confinements/{confinement_id}/forget")
def forget_confinement(visit: Visit, form: Form) -> Response:
    """Forget that a stdio server is confined to some folders."""
    found(stdio_confinements.forget, visit, visit.path["confinement_id"])
    return visit.redirect("/settings/clients", "Forgot the confinement.")


@pages.get("/settings/sharing")
def sharing_page(visit: Visit) -> Response:
    """List the shares that the user gives and receives, and what one that was just made exposes."""
    given = shares.given(visit.actor)
    just_made = (visit.query["shared"], visit.query["with"])
    exposures = []
    for each in given:
        if (each.folder, each.user_name) == just_made:
            exposures += shares.exposures(visit.actor, each)
    return visit.render(
        "settings_sharing.html", given=given, received=shares.received(visit.actor), exposures=exposures
    )


@pages.post("/settings/sharing")
def share(visit: Visit, form: Form) -> Response:
    """Share a folder with another user, who may then read it, propose changes to it or write to it."""
    can_write = form["scope"] == "write"
    with_history = "with_history" in form
    made = shares.share(
        visit.actor,
        form["folder"],
        form["user"],
        can_write=can_write,
        proposes=form["scope"] == "propose",
        with_history=with_history,
    )
    query = urlencode({"shared": made.folder, "with": made.user_name})
    return visit.redirect(f"/settings/sharing?{query}", f"Shared the folder with {made.user_name}.")


@pages.post("/settings/sharing/stop")
def unshare(visit: Visit, form: Form) -> Response:
    """End one share, and say if another still opens some of the folder to that user."""
    left = shares.unshare(visit.actor, form["folder"], form["user"])
    outcome = "Stopped sharing it."
    if left:
        outcome += " Another share still opens some of it."
    return visit.redirect("/settings/sharing", outcome)


@pages.get("/settings/instructions")
def instructions_page(visit: Visit) -> Response:
    """Show the editor for the user's standing instructions, or for those of one project."""
    project = visit.actor.in_project(visit.query["project"]).project
    return visit.render(
        "settings_instructions.html",
        text=accounts.instructions(visit.actor, project),
        project=project,
        projects=accounts.projects_with_instructions(visit.actor),
    )


@pages.post("/settings/instructions")
def save_instructions(visit: Visit, form: Form) -> Response:
    """Save what the person changed of the standing instructions."""
    project = visit.actor.in_project(visit.query["project"]).project
    draft = with_exact(draft_of(form, TEXT), TEXT, accounts.instructions(visit.actor, project))
    accounts.set_instructions(visit.actor, draft, project)
    return visit.redirect(visit.here(), "Saved your instructions.")


@pages.get("/settings/password")
def password_page(visit: Visit) -> Response:
    """Show the form that sets a password. It asks for the old one only if this session needs that."""
    needs_old = sign_in.needs_old_password(visit.actor, SESSION.read(visit.request))
    return visit.render("settings_password.html", has_one=sign_in.has_password(visit.actor), needs_old=needs_old)


@pages.post("/settings/password")
def change_password(visit: Visit, form: Form) -> Response:
    """Set a new password, and move this browser to a new session."""
    if form["new"] != form["again"]:
        raise Refusal("invalid_password", "The two new passwords differ.")
    session = SESSION.read(visit.request)
    secret = sign_in.change_password(visit.actor, session, form["current"], form["new"], visit.address)
    # A flash is tied to its session, and that has just ended.
    return enter(visit, secret, "/settings/password?saved=1")
