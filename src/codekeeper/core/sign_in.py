"""The ways in for someone who is no Actor yet: links and passwords for the web app, and OAuth for a client."""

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
    """A URL at `origin` that signs the actor in once. An admin can have one for another user."""
    user = actor.user
    if user_name is not None:
        require_admin(actor)
        with actor.runtime.store.connect() as connection:
            user = active_user(connection, user_name)
    return user, sessions.issue_link(actor.runtime.store, user, origin)


def first_link(runtime: Runtime, origin: str) -> str | None:
    """A link for the owner, unless they have another way in."""
    with runtime.store.connect() as connection:
        owner = find_user(connection, OWNER)
    if owner is None or owner.disabled_at or sessions.has_way_in(runtime.store, owner):
        return None
    return sessions.issue_link(runtime.store, owner, origin)


def link_holder(runtime: Runtime, key: str) -> User:
    return sessions.link_user(runtime.store, key)


def by_link(runtime: Runtime, key: str) -> str:
    """Returns the secret of a new session."""
    return sessions.sign_in_by_link(runtime.store, key)


def by_password(runtime: Runtime, name: str, password: str, address: str) -> str:
    """Returns the secret of a new session."""
    return passwords.sign_in_by_password(runtime.store, name, password, address)


def sign_out(runtime: Runtime, secret: str) -> None:
    sessions.end_session(runtime.store, secret)


def has_password(actor: Actor) -> bool:
    with reading(actor) as reader:
        return password_hash(reader.connection, actor.user.id) is not None


def set_password(actor: Actor, password: str) -> None:
    """Signs the user out everywhere."""
    passwords.set_password(actor.runtime.store, actor.user, password)


def needs_old_password(actor: Actor, session: str) -> bool:
    return has_password(actor) and not sessions.may_reset_password(actor.runtime.store, session)


def change_password(actor: Actor, session: str, old: str, new: str, address: str) -> str:
    """Returns the secret of the only session that is left."""
    if needs_old_password(actor, session):
        passwords.check_password(actor.runtime.store, actor.user.name, old, address)
    set_password(actor, new)
    return sessions.start_session(actor.runtime.store, actor.user)


def register_client(runtime: Runtime, metadata: bytes, address: str) -> dict[str, Any]:
    return clients.register(runtime.store, metadata, address)


def callback_of(runtime: Runtime, query: Parameters, issuer: str) -> Callback:
    client = clients.known_client(runtime.store, runtime.settings, query.require("client_id"))
    return grants.read_callback(client, query, issuer)


def earlier_grants(actor: Actor, callback: Callback) -> list[Grant]:
    """What this client holds already. One that registered again has a new id, but its old name and address."""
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
    """Makes the grant, ends the earlier ones whose ids are in `replacing`, and gives the URL that takes its code."""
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
    """New tokens for a code or a refresh token. `authorization` is the request's header."""
    client_id = clients.authenticate(runtime.store, runtime.settings, form, authorization)
    return grants.trade(runtime.store, client_id, form, issuer)


def revoke(runtime: Runtime, form: Parameters, authorization: str) -> None:
    grants.revoke(runtime.store, clients.authenticate(runtime.store, runtime.settings, form, authorization), form)
