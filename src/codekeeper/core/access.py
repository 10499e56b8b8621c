"""Who is acting, and what they may read and change. Every operation gets its Reader, Writer or repository here."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING, Self

from codekeeper import limits
from codekeeper.auth.sessions import session_credential
from codekeeper.auth.tokens import Credential, check_budget, identify
from codekeeper.clock import EPOCH
from codekeeper.core.runtime import Runtime
from codekeeper.refusal import Refusal
from codekeeper.store.admin.repos import Repo, all_repos, find_repo, is_shared, shared_repos
from codekeeper.store.content.events import new_run
from codekeeper.store.content.notes import Target
from codekeeper.store.database import Author, Reader, Writer
from codekeeper.store.identity.users import OWNER, User, find_user
from codekeeper.text.secrets import SecretPaths

if TYPE_CHECKING:
    from sqlalchemy import Connection

TOOLSETS = ("files", "notes", "collections", "repos")
LOCAL = "local"

# Opens a transaction, given the usual way to. `writes.once` puts its own in an Actor.
Transaction = Callable[[AbstractContextManager[Writer]], AbstractContextManager[Writer]]


@dataclass(frozen=True)
class Actor:
    """A user, as narrowed by the credential and the connection that they came through."""

    runtime: Runtime = field(repr=False)
    user: User
    # What history shows beside the user: the name of a token, a client or a command.
    via: str
    # The id of a token, grant or session. It scopes retry keys; all local use is one credential.
    credential: str = LOCAL
    can_write: bool = True
    max_bytes: int | None = None
    toolsets: frozenset[str] = frozenset(TOOLSETS)
    is_agent: bool = True
    answers: str | None = None
    run: str | None = None
    transaction: Transaction | None = None

    @property
    def budget(self) -> int:
        return min(self.runtime.settings.max_answer_bytes, self.max_bytes or limits.MAX_BUDGET_BYTES)

    @property
    def is_brief(self) -> bool:
        return (self.answers or self.runtime.settings.answers) == "brief"

    def narrowed(self, *, toolsets: str | None = None, max_bytes: int | None = None) -> Self:
        """With no more than these toolsets, separated by commas, and this budget."""
        if not toolsets and max_bytes is None:
            return self
        chosen = self.toolsets & _parse_toolsets(toolsets) if toolsets else self.toolsets
        budget = self.budget if max_bytes is None else min(self.budget, check_budget(max_bytes))
        return replace(self, toolsets=chosen, max_bytes=budget)


def local_actor(runtime: Runtime, user_name: str = OWNER, *, via: str, is_agent: bool = True) -> Actor:
    """Whoever can open the store needs no credential. All that this actor changes is one run."""
    with runtime.store.connect() as connection:
        return Actor(runtime, active_user(connection, user_name), via, is_agent=is_agent, run=new_run())


def operator(runtime: Runtime) -> Actor:
    """Whoever can open the store, as an admin who is none of its users."""
    return Actor(runtime, User("", "", True, EPOCH, None), "cli", is_agent=False)


def token_actor(runtime: Runtime, secret: str) -> Actor | None:
    if found := identify(runtime.store, secret):
        runtime.token_uses.add(found.id)
    return _actor(runtime, found, is_agent=True)


def browser_actor(runtime: Runtime, secret: str) -> Actor | None:
    return _actor(runtime, session_credential(runtime.store, secret), is_agent=False)


def exporter(admin: Actor, user_name: str) -> Actor:
    """An admin as another user, to take their files out. This alone works for a user who is disabled."""
    require_admin(admin)
    with admin.runtime.store.connect() as connection:
        return replace(admin, user=known_user(connection, user_name))


def known_user(connection: "Connection", name: str) -> User:
    if user := find_user(connection, name):
        return user
    raise Refusal("user_not_found", "There is no such user. `codekeeper user list` shows them all.")


def active_user(connection: "Connection", name: str) -> User:
    if (user := known_user(connection, name)).disabled_at:
        raise Refusal("user_disabled", f"The user {user.name} is disabled.")
    return user


def charge(actor: Actor, calls: int = 1) -> None:
    """Counts calls against the rate limit, which holds for agents over HTTP."""
    if _is_rated(actor):
        actor.runtime.rates.charge(actor.user.id, calls)


def can_read_at_once(actor: Actor) -> bool:
    """Whether one small read, with its charge, would wait for neither a network nor a lock."""
    return actor.runtime.reads_at_once and (not _is_rated(actor) or actor.runtime.rates.is_leased(actor.user.id))


def owner_of(actor: Actor) -> str:
    """The id of the user whose files, notes and collections the actor works on."""
    return actor.user.id


def reading(actor: Actor) -> AbstractContextManager[Reader]:
    return actor.runtime.store.reading(owner_of(actor))


def writing(actor: Actor) -> AbstractContextManager[Writer]:
    require_writer(actor)
    author = Author(actor.user.id, actor.via, actor.is_agent, actor.credential, actor.run)
    transaction = actor.runtime.store.writing(owner_of(actor), author)
    return actor.transaction(transaction) if actor.transaction else transaction


def require_writer(actor: Actor) -> None:
    if not actor.can_write:
        raise Refusal("insufficient_scope", "This connection does not have the write scope.")


def require_admin(actor: Actor) -> None:
    if not actor.user.is_admin:
        raise Refusal("admin_only", "Only an admin may do this.")


def may_read(actor: Actor, reader: Reader, repo: Repo) -> bool:
    return actor.user.is_admin or is_shared(reader.connection, repo, actor.user)


def readable_repo(actor: Actor, reader: Reader, name: str) -> Repo | None:
    """One that is not shared with the actor looks missing."""
    repo = find_repo(reader.connection, name)
    return repo if repo and may_read(actor, reader, repo) else None


def readable_repos(actor: Actor, reader: Reader) -> list[Repo]:
    return all_repos(reader.connection) if actor.user.is_admin else shared_repos(reader.connection, actor.user)


def visibility(actor: Actor, reader: Reader) -> Callable[[Target], bool]:
    """Notes on a repository file need the right to read that file. Asks about each repository once."""

    @cache
    def secrets_of(name: str) -> SecretPaths | None:
        repo = readable_repo(actor, reader, name)
        return SecretPaths(repo.secret_patterns, repo.allowed_paths) if repo else None

    def is_visible(target: Target) -> bool:
        if target.repo_name is None or target.repo_path is None:
            return True
        hidden = secrets_of(target.repo_name)
        return hidden is not None and not hidden.hides(target.repo_path)

    return is_visible


def _actor(runtime: Runtime, found: Credential | None, *, is_agent: bool) -> Actor | None:
    if found is None:
        return None
    return Actor(runtime, found.user, found.name, found.id, found.can_write, found.max_bytes, is_agent=is_agent)


def _is_rated(actor: Actor) -> bool:
    return actor.is_agent and actor.credential != LOCAL


def _parse_toolsets(names: str) -> frozenset[str]:
    chosen = frozenset(names.replace(",", " ").split())
    if not chosen or not chosen.issubset(TOOLSETS):
        raise Refusal("invalid_toolsets", f"Choose among {', '.join(TOOLSETS)}, separated by commas.")
    return chosen
