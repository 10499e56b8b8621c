"""This module signs people in to the web app with a one-time link, and out again. `passwords` is the other way in."""

import secrets
from datetime import timedelta

from codekeeper import limits
from codekeeper.auth.tokens import Credential, digest
from codekeeper.clock import now
from codekeeper.refusal import Refusal
from codekeeper.store.database import Store
from codekeeper.store.identity import credentials
from codekeeper.store.identity.users import User, password_hash

VIA = "web"
LINK_PATH = "/sign-in/link"
# A session's id is this much of its secret's hash.
ID_CHARS = 24


def start_session(store: Store, user: User, *, if_password_is: str | None = None) -> str:
    """Start a browser's session, and return the secret for its cookie.

    `if_password_is` is the hash that the user was checked against. If theirs has changed since, this refuses.
    """
    secret = secrets.token_urlsafe(32)
    with store.transaction() as connection:
        if if_password_is not in (None, password_hash(connection, user.id, lock=True)):
            raise Refusal("wrong_password", "The password was changed a moment ago.")
        credentials.add_session(connection, user.id, digest(secret), now() + timedelta(seconds=limits.SESSION_SECONDS))
    return secret


def session_credential(store: Store, secret: str) -> Credential | None:
    """Return what a session's secret stands for, or None if the session is over.

    The store is asked on every request, so the end of a session holds at once on every instance.
    """
    with store.connect() as connection:
        user = credentials.session_user(connection, digest(secret))
    if user is None:
        return None
    return Credential(user, digest(secret)[:ID_CHARS], VIA)


def end_session(store: Store, secret: str) -> None:
    """Sign out the browser that has this secret, and no other."""
    with store.transaction() as connection:
        credentials.remove_session(connection, digest(secret))


def has_way_in(store: Store, user: User) -> bool:
    """Tell whether the user has a password, or a browser that is signed in."""
    with store.connect() as connection:
        return bool(password_hash(connection, user.id)) or credentials.has_session(connection, user.id)


def issue_link(store: Store, user: User, origin: str) -> str:
    """Return a new URL at `origin` that signs the user in once."""
    secret = secrets.token_urlsafe(32)
    with store.transaction() as connection:
        expires_at = now() + timedelta(seconds=limits.SIGN_IN_LINK_SECONDS)
        credentials.add_link(connection, user.id, digest(secret), expires_at)
    return f"{origin}{LINK_PATH}?key={secret}"


def link_user(store: Store, secret: str) -> User:
    """Return the user whom a link would sign in, without using it up. Refuse one that is used or expired."""
    with store.connect() as connection:
        user = credentials.link_user(connection, digest(secret))
    if user is None:
        raise _spent()
    return user


def sign_in_by_link(store: Store, secret: str) -> str:
    """Use a link up, and return the secret of a new session."""
    user = link_user(store, secret)
    with store.transaction() as connection:
        if not credentials.remove_link(connection, digest(secret)):
            raise _spent()
    session = start_session(store, user)
    with store.transaction() as connection:
        credentials.allow_reset(connection, digest(session), now() + timedelta(seconds=limits.SIGN_IN_LINK_SECONDS))
    return session


def may_reset_password(store: Store, secret: str) -> bool:
    """Tell whether the session began with a link a moment ago. Whoever made that link vouches for the user."""
    with store.connect() as connection:
        return credentials.allows_reset(connection, digest(secret))


def _spent() -> Refusal:
    return Refusal("invalid_link", "This link was used already, or has expired. `codekeeper login` prints a new one.")
