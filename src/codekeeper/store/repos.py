"""The repositories that are mirrored, and who may read them. The mirrors themselves are caches on each host."""

import re
import unicodedata
from dataclasses import dataclass, field, fields
from datetime import datetime

from sqlalchemy import Connection, bindparam, delete, insert, select, update
from sqlalchemy.exc import IntegrityError

from codekeeper.refusal import Refusal
from codekeeper.store.accounts import USER_COLUMNS, User
from codekeeper.store.schema import repo_shares, repos, users

_REPO_NAME = re.compile(r"\w[\w.+/-]{0,63}")


@dataclass(frozen=True)
class Repo:
    # It names the mirror's folder, so that a name which is used again never meets an old mirror.
    id: str
    name: str
    # May hold credentials.
    url: str = field(repr=False)
    # What any user may read. None is nothing, and "" the root.
    docs_folder: str | None
    secret_patterns: tuple[str, ...]
    created_at: datetime


_ALL = select(*(repos.c[column.name] for column in fields(Repo)))
_BY_NAME = _ALL.where(repos.c.name == bindparam("name"))
_IS_SHARE = (repo_shares.c.repo_id == bindparam("repo_id"), repo_shares.c.user_id == bindparam("user_id"))
_SHARE = select(repo_shares.c.user_id).where(*_IS_SHARE)


def free_name(connection: Connection, name: str) -> str:
    """`name` as it is kept, if a new repository can have it."""
    name = _normal(name)
    if not _REPO_NAME.fullmatch(name):
        raise Refusal("invalid_repo_name", "A repository's name is 1 to 64 letters, digits and the signs _ . + / -.")
    if find_repo(connection, name):
        raise _exists(name)
    return name


def insert_repo(connection: Connection, repo: Repo) -> None:
    try:
        connection.execute(insert(repos), vars(repo))
    except IntegrityError:
        raise _exists(repo.name) from None


def update_repo(connection: Connection, repo: Repo) -> None:
    connection.execute(update(repos).where(repos.c.id == repo.id), vars(repo))


def delete_repo(connection: Connection, repo: Repo) -> None:
    connection.execute(delete(repos).where(repos.c.id == repo.id))


def find_repo(connection: Connection, name: str, *, lock: bool = False) -> Repo | None:
    """With `lock`, nobody else changes it until the transaction ends."""
    name = _normal(name)
    if not _REPO_NAME.fullmatch(name):
        return None
    row = connection.execute(_BY_NAME.with_for_update() if lock else _BY_NAME, {"name": name}).first()
    return Repo(*row) if row else None


def all_repos(connection: Connection) -> list[Repo]:
    return [Repo(*row) for row in connection.execute(_ALL.order_by(repos.c.name))]


def readable_repos(connection: Connection, user: User) -> list[Repo]:
    if user.is_admin:
        return all_repos(connection)
    shared = _ALL.join(repo_shares).where(repo_shares.c.user_id == user.id)
    return [Repo(*row) for row in connection.execute(shared.order_by(repos.c.name))]


def published_repos(connection: Connection) -> list[Repo]:
    """Those with a docs folder, oldest first."""
    published = _ALL.where(repos.c.docs_folder.is_not(None)).order_by(repos.c.created_at, repos.c.name)
    return [Repo(*row) for row in connection.execute(published)]


def may_read(connection: Connection, user: User, repo: Repo) -> bool:
    return user.is_admin or connection.scalar(_SHARE, {"repo_id": repo.id, "user_id": user.id}) is not None


def shared_with(connection: Connection, repo: Repo) -> list[User]:
    query = select(*USER_COLUMNS).join(repo_shares).where(repo_shares.c.repo_id == repo.id).order_by(users.c.name)
    return [User(*row) for row in connection.execute(query)]


def set_shared(connection: Connection, repo: Repo, user: User, shared: bool) -> None:
    share = {"repo_id": repo.id, "user_id": user.id}
    connection.execute(delete(repo_shares).where(*_IS_SHARE), share)
    if shared:
        connection.execute(insert(repo_shares), share)


def _normal(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip()[:256])


def _exists(name: str) -> Refusal:
    return Refusal("repo_exists", f"There is already a repository named {name}. Choose another name, or remove it.")
