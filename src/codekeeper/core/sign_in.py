"""This module lets in someone who is no Actor yet: a person by a link or a password, and a client by OAuth."""

from collections.abc import Container
from typing import Any

from codekeeper.auth import passwords, sessions
from codekeeper.auth.oauth import clients, grants
from codekeeper.auth.oauth.grants import Authorization, Callback
from codekeeper.auth.oauth.parameters import Parameters, is_registered
from codekeeper.core import accounts
from codekeeper.core.access import checked_confinement, reading, require_admin
from codekeeper.core.actors import Actor, active_user
from codekeeper.core.runtime import Runtime
from codekeeper.store.identity.confinement import UNCONFINED, Confinement
from codekeeper.store.identity.oauth import Grant
from codekeeper.store.identity.users import OWNER, User, find_user, password_hash


def issue_link(actor: Actor, origin: str, user_name: str | None = None) -> tuple[User, str]:
    """Return a user, and a URL at `origin` that signs them in once. Only an admin may name another user."""
    user = actor.user
    if user_name is not None:
        require_admin(actor)
        with actor.runtime.store.connect() as connection:
            user = active_user(connection, user_name)
    return user, sessions.issue_link(actor.runtime.store, user, origin)


def first_link(runtime: Runtime, origin: str) -> str | None:
    """Return a sign-in link for the owner, or None if they have another way in."""
    with runtime.store.connect() as connection:
        owner = find_user(connection, OWNER)
    if owner is None or owner.disabled_at or sessions.has_way_in(runtime.store, owner):
        return None
    return sessions.issue_link(runtime.store, owner, origin)


def link_holder(runtime: Runtime, key: str) -> User:
    """Return the user whom a link would sign in, without using it up."""
    return sessions.link_user(runtime.store, key)


def by_link(runtime: Runtime, key: str) -> str:
    """Use up a sign-in link, and return the secret of a new session."""
    return sessions.sign_in_by_link(runtime.store, key)


def by_password(runtime: Runtime, name: str, password: str, address: str) -> str:
    """Check a password that was sent from `address`, and return the secret of a new session."""
    return passwords.sign_in_by_password(runtime.store, name, password, address)


def sign_out(runtime: Runtime, secret: str) -> None:
    """End the session that has this secret."""
    sessions.end_session(runtime.store, secret)


def has_password(actor: Actor) -> bool:
    """Tell whether the actor's user has set a password."""
    with reading(actor) as reader:
        return password_hash(reader.connection, actor.user.id) is not None


def set_password(actor: Actor, password: str) -> None:
    """Give the actor's user a new password, which signs them out everywhere."""
    passwords.set_password(actor.runtime.store, actor.user, password)


def needs_old_password(actor: Actor, session: str) -> bool:
    """Tell whether this session has to give the present password in order to change it."""
    return has_password(actor) and not sessions.may_reset_password(actor.runtime.store, session)


def change_password(actor: Actor, session: str, old: str, new: str, address: str) -> str:
    """Change the password from a session, and return the secret of the only session that is left."""
    if needs_old_password(actor, session):
        passwords.check_password(actor.runtime.store, actor.user.name, old, address)
    set_password(actor, new)
    return sessions.start_session(actor.runtime.store, actor.user)


def register_client(runtime: Runtime, metadata: bytes, address: str) -> dict[str, Any]:
    """Register an OAuth client from its JSON metadata, and return the answer that it is sent."""
    return clients.register(runtime.store, metadata, address)


def callback_of(runtime: Runtime, query: Parameters, issuer: str) -> Callback:
    """Return the client of an authorization request, and the checked address at which it is answered."""
    client = clients.known_client(runtime.store, runtime.settings, query.require("client_id"))
    return grants.read_callback(client, query, issuer)


def earlier_grants(actor: Actor, callback: Callback) -> list[Grant]:
    """List the grants that this client holds already.

    One that registered again has a new id, but its old name and address.
    """
    client = callback.client
    return [
        grant
        for grant in accounts.list_grants(actor)
        if grant.client_id == client.id
        or (grant.client_name == client.name and is_registered(callback.redirect_uri, (grant.redirect_uri,)))
    ]


def approve(
    actor: Actor,
    authorization: Authorization,
    *,
    can_write: bool,
    max_bytes: int,
    confinement: Confinement = UNCONFINED,
    proposes: bool = False,
    replacing: Container[str] = (),
) -> str:
    """Make the grant, end the earlier ones whose ids are in `replacing`, and return the URL that takes its code."""
    url = grants.approve(
        actor.runtime.store,
        authorization,
        actor.user,
        can_write=can_write,
        proposes=proposes,
        max_bytes=max_bytes,
        confinement=checked_confinement(actor, confinement),
    )
    for grant in earlier_grants(actor, authorization.callback):
        if grant.id in replacing:
            accounts.revoke_grant(actor, grant.id)
    return url


def trade(runtime: Runtime, form: Parameters, authorization: str, issuer: str) -> dict[str, Any]:
    """Return new tokens for a code or a refresh token. `authorization` is the request's header."""
    client_id = clients.authenticate(runtime.store, runtime.settings, form, authorization)
    return grants.trade(runtime.store, client_id, form, issuer)


def revoke(runtime: Runtime, form: Parameters, authorization: str) -> None:
    """Revoke the token that a client sends back. `authorization` is the request's header."""
    grants.revoke(runtime.store, clients.authenticate(runtime.store, runtime.settings, form, authorization), form)
