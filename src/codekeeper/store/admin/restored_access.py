"""This module ends the access that a backup holds, since any of it may have been taken away after it was made."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, delete, literal, or_, select, true, update

from codekeeper.clock import now
from codekeeper.store.admin.repos import repos
from codekeeper.store.admin.schema import TABLES
from codekeeper.store.identity.chats import chats, codes
from codekeeper.store.identity.credentials import sessions, sign_in_links, tokens
from codekeeper.store.identity.oauth import grants
from codekeeper.store.identity.shares import shares
from codekeeper.store.identity.users import users


@dataclass(frozen=True)
class EndedAccess:
    """This is one way in that a user had when the backup was made."""

    kind: str
    user: str
    # What tells it from others of its kind, such as a token's name. It is never a secret.
    label: str


def end_access(connection: Connection) -> list[EndedAccess]:
    """End every credential, share and notification target, and return those that were live."""
    moment = now()
    repo_shares = TABLES["repo_shares"]
    targets = TABLES["notify_targets"]
    owners = users.alias()
    owner = select(owners.c.name).where(owners.c.id == shares.c.owner_id).scalar_subquery()
    repo = select(repos.c.name).where(repos.c.id == repo_shares.c.repo_id).scalar_subquery()
    is_unrevoked = tokens.c.revoked_at.is_(None)
    is_unexpired = or_(tokens.c.expires_at.is_(None), tokens.c.expires_at > moment)
    with_password = connection.scalars(select(users.c.name).where(users.c.password_hash.is_not(None)))

    ended = [EndedAccess("password", name, "") for name in sorted(with_password)]
    ended += _listed(connection, "token", tokens, tokens.c.name, is_unrevoked & is_unexpired)
    ended += _listed(connection, "grant", grants, grants.c.client_name, grants.c.expires_at > moment)
    ended += _listed(connection, "session", sessions, literal(""), sessions.c.expires_at > moment)
    ended += _listed(connection, "sign-in link", sign_in_links, literal(""), sign_in_links.c.expires_at > moment)
    ended += _listed(connection, "Telegram chat", chats, chats.c.name, true())
    ended += _listed(connection, "Telegram link", codes, literal(""), codes.c.expires_at > moment)
    ended += _listed(connection, "share", shares, owner + ": " + shares.c.folder, true())
    ended += _listed(connection, "repository share", repo_shares, repo, true())
    ended += _listed(connection, "notifications", targets, targets.c.service, true())

    connection.execute(update(users).values(password_hash=None))
    connection.execute(update(tokens).where(is_unrevoked).values(revoked_at=moment))
    # A grant takes its codes, access tokens and refresh tokens with it.
    for table in (grants, sessions, sign_in_links, chats, codes, shares, repo_shares, targets):
        connection.execute(delete(table))
    return ended


def _listed(
    connection: Connection, kind: str, table: Table, label: ColumnElement[Any], is_live: ColumnElement[bool]
) -> list[EndedAccess]:
    query = select(users.c.name, label).join_from(table, users, users.c.id == table.c.user_id).where(is_live)
    return [EndedAccess(kind, *row) for row in sorted(connection.execute(query))]
