"""This module stores the mirrored repositories, and who may read them. The mirrors themselves are caches."""

import unicodedata
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import Column, Connection, Table, bindparam, delete, insert, select, update
from sqlalchemy.exc import IntegrityError

from codekeeper.store.columns import FreeText, Name, columns_of, metadata, parent_column, record_table, user_column
from codekeeper.store.identity.users import USER_COLUMNS, User, users
from codekeeper.text.names import CONTROL_CHARACTERS

# A longer name is cut here before it is looked up.
_LONGEST_NAME_CHARS = 256

repo_shares = Table(
    "repo_shares", metadata, user_column(primary_key=True), parent_column("repo_id", "repos.id", primary_key=True)
)


@dataclass(frozen=True)
class Repo:
    """This is a git repository that an admin has added, with the rules for what of it is served."""

    # It names the mirror's folder, so that a name which is used again never meets an old mirror.
    id: str
    name: str
    # May hold credentials.
    url: str = field(repr=False)
    # What any user may read. None is nothing, and "" the root.
    docs_folder: str | None
    secret_patterns: tuple[str, ...]
    created_at: datetime
    # Files that are served although a secret pattern matches them.
    allowed_paths: tuple[str, ...] = ()


repos = record_table(
    "repos", Repo, Column("name", Name, nullable=False, unique=True), key="id", url=FreeText, docs_folder=FreeText
)


_ALL = select(*columns_of(repos, Repo))
_BY_NAME = _ALL.where(repos.c.name == bindparam("name"))
_IS_SHARE = (repo_shares.c.repo_id == bindparam("repo_id"), repo_shares.c.user_id == bindparam("user_id"))
_SHARE = select(repo_shares.c.user_id).where(*_IS_SHARE)


def insert_repo(connection: Connection, repo: Repo) -> bool:
    """Store a new repository. Return False if its name is taken."""
    try:
        connection.execute(insert(repos), vars(repo))
    except IntegrityError:
        return False
    return True


def update_repo(connection: Connection, repo: Repo) -> None:
    """Replace every field of the repository that has this one's id."""
    connection.execute(update(repos).where(repos.c.id == repo.id), vars(repo))


def delete_repo(connection: Connection, repo: Repo) -> None:
    """Delete a repository's row and its shares. Each host deletes its mirror later."""
    connection.execute(delete(repos).where(repos.c.id == repo.id))


def find_repo(connection: Connection, name: str, *, lock: bool = False) -> Repo | None:
    """Return the repository of this name. With `lock`, nobody else changes it until the transaction ends."""
    name = repo_name(name)
    # PostgreSQL refuses to compare with NUL.
    if CONTROL_CHARACTERS.search(name):
        return None
    query = _BY_NAME
    if lock:
        query = query.with_for_update()
    row = connection.execute(query, {"name": name}).first()
    return Repo(*row) if row else None


def all_repos(connection: Connection) -> list[Repo]:
    """List every repository, by name."""
    return [Repo(*row) for row in connection.execute(_ALL.order_by(repos.c.name))]


def published_repos(connection: Connection) -> list[Repo]:
    """List the repositories that have a docs folder, oldest first."""
    published = _ALL.where(repos.c.docs_folder.is_not(None)).order_by(repos.c.created_at, repos.c.name)
    return [Repo(*row) for row in connection.execute(published)]


def shared_with(connection: Connection, repo: Repo) -> list[User]:
    """List by name the users that a repository is shared with."""
    query = select(*USER_COLUMNS).join(repo_shares).where(repo_shares.c.repo_id == repo.id).order_by(users.c.name)
    return [User(*row) for row in connection.execute(query)]


def set_shared(connection: Connection, repo: Repo, user: User, shared: bool) -> None:
    """Share a repository with a user, or stop sharing it, whichever was so before."""
    share = {"repo_id": repo.id, "user_id": user.id}
    connection.execute(delete(repo_shares).where(*_IS_SHARE), share)
    if shared:
        connection.execute(insert(repo_shares), share)


def shared_repos(connection: Connection, user: User) -> list[Repo]:
    """List by name the repositories that are shared with a user."""
    shared = _ALL.join(repo_shares).where(repo_shares.c.user_id == user.id)
    return [Repo(*row) for row in connection.execute(shared.order_by(repos.c.name))]


def is_shared(connection: Connection, repo: Repo, user: User) -> bool:
    """Tell whether a repository is shared with this user."""
    return connection.scalar(_SHARE, {"repo_id": repo.id, "user_id": user.id}) is not None


def repo_name(name: str) -> str:
    """Return the spelling under which a repository's name is stored and found."""
    return unicodedata.normalize("NFC", name.strip()[:_LONGEST_NAME_CHARS])
