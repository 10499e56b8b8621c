"""Adding, changing, sharing and removing repositories, which only an admin may."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from codekeeper import limits
from codekeeper.clock import now
from codekeeper.core.access import Actor, active_user, require_admin
from codekeeper.core.repos import Mirrored
from codekeeper.core.runtime import Runtime
from codekeeper.git import SyncStatus, checked_url
from codekeeper.git.fetching import Progress
from codekeeper.git.paths import checked_path, similar
from codekeeper.jobs.mirrors import mirror_of
from codekeeper.refusal import Refusal
from codekeeper.store.admin.repos import (
    Repo,
    all_repos,
    delete_repo,
    find_repo,
    insert_repo,
    repo_name,
    set_shared,
    shared_with,
    update_repo,
)
from codekeeper.store.columns import new_id
from codekeeper.store.identity.users import find_user
from codekeeper.text.secrets import DEFAULT_SECRET_PATTERNS, SecretPaths

if TYPE_CHECKING:
    from sqlalchemy import Connection

_UNPRINTABLE = re.compile("[\0-\x1f\x7f\ud800-\udfff]")

_REPO_NAME = re.compile(r"\w[\w.+/-]{0,63}")


@dataclass(frozen=True)
class RepoAdmin:
    actor: Actor

    def __post_init__(self) -> None:
        require_admin(self.actor)

    @property
    def runtime(self) -> Runtime:
        return self.actor.runtime

    def overview(self) -> list[Mirrored]:
        with self.runtime.store.connect() as connection:
            shares = {repo: shared_with(connection, repo) for repo in all_repos(connection)}
        return [
            Mirrored(repo, mirror_of(self.runtime.settings, repo).status(), [user.name for user in users])
            for repo, users in shares.items()
        ]

    def add(self, name: str, url: str, *, docs_folder: str | None = None, progress: Progress | None = None) -> Mirrored:
        """Returns when the mirror can be read. Nobody sees the repository before that, and a failure leaves nothing."""
        if not _REPO_NAME.fullmatch(name := repo_name(name)):
            raise Refusal(
                "invalid_repo_name", "A repository's name is 1 to 64 letters, digits and the signs _ . + / -."
            )
        with self.runtime.store.connect() as connection:
            if find_repo(connection, name):
                raise _exists(name)
        repo = Repo(new_id(), name, checked_url(url), None, DEFAULT_SECRET_PATTERNS, now())
        mirror = mirror_of(self.runtime.settings, repo)
        try:
            status = mirror.sync(repo.url, progress)
            if status.state != "ok":
                raise Refusal("sync_failed", f"Nothing was added. {status.error}")
            repo = self._with_docs(repo, docs_folder)
            with self.runtime.store.transaction() as connection:
                if not insert_repo(connection, repo):
                    raise _exists(name)
        except BaseException:
            mirror.remove()
            raise
        return Mirrored(repo, status, [])

    def sync(self, name: str, progress: Progress | None = None) -> SyncStatus:
        """A failure is told in the status, and the last good mirror stays."""
        with self.runtime.store.connect() as connection:
            repo = _named(connection, name)
        return mirror_of(self.runtime.settings, repo).sync(repo.url, progress)

    def remove(self, name: str) -> None:
        """Notes on its files stay in the store. The origin is not touched."""
        with self._changing(name) as (connection, repo):
            delete_repo(connection, repo)
        self.runtime.indexes.drop_repo(repo.id)
        # A mirror that is being synced is left to the servers' sweep, as those on other hosts are.
        with suppress(Refusal):
            mirror_of(self.runtime.settings, repo).remove()

    def share(self, name: str, user_names: Iterable[str], *, shared: bool = True) -> None:
        with self._changing(name) as (connection, repo):
            for user_name in user_names:
                # A disabled user's share can still be taken away.
                user = None if shared else find_user(connection, user_name)
                set_shared(connection, repo, user or active_user(connection, user_name), shared)

    def change(
        self,
        name: str,
        *,
        url: str | None = None,
        docs_folder: str | None = None,
        unpublish: bool = False,
        hide: Iterable[str] = (),
        unhide: Iterable[str] = (),
    ) -> Repo:
        """All of it or nothing; what is left out stays. `hide` adds secret patterns and `unhide` takes some away."""
        with self._changing(name) as (connection, repo):
            patterns = _changed_patterns(repo.secret_patterns, hide, unhide)
            repo = replace(repo, url=repo.url if url is None else checked_url(url), secret_patterns=patterns)
            if unpublish or docs_folder is not None:
                repo = self._with_docs(repo, docs_folder)
            update_repo(connection, repo)
        return repo

    @contextmanager
    def _changing(self, name: str) -> Iterator[tuple["Connection", Repo]]:
        with self.runtime.store.transaction() as connection:
            yield connection, _named(connection, name, lock=True)

    def _with_docs(self, repo: Repo, folder: str | None) -> Repo:
        if folder is None:
            return replace(repo, docs_folder=None)
        # A form that was left empty must not publish the whole repository.
        if not folder.strip():
            raise Refusal("invalid_docs_folder", "Name the docs folder, or . for the whole repository.")
        folder = checked_path(folder, SecretPaths(repo.secret_patterns))
        with mirror_of(self.runtime.settings, repo).open() as repository:
            found = repository.resolve().folder(folder) if repository.default_branch else folder
        if found is None:
            raise Refusal("invalid_docs_folder", "The default branch has no such folder.")
        return replace(repo, docs_folder=found)


def _named(connection: "Connection", name: str, *, lock: bool = False) -> Repo:
    if repo := find_repo(connection, name, lock=lock):
        return repo
    known = [repo.name for repo in all_repos(connection)]
    raise Refusal("repo_not_found", "There is no such repository.", suggestions=similar(name[:256], known))


def _changed_patterns(patterns: tuple[str, ...], hide: Iterable[str], unhide: Iterable[str]) -> tuple[str, ...]:
    added, removed = SecretPaths(hide).patterns, set(unhide)
    if any(_UNPRINTABLE.search(pattern) or len(pattern) > limits.NAME_PART_BYTES for pattern in added):
        hint = f"A secret pattern has at most {limits.NAME_PART_BYTES} characters, and no control characters."
        raise Refusal("invalid_pattern", hint)
    if not removed.issubset(patterns):
        raise Refusal("invalid_pattern", f"Name one of its secret patterns: {' '.join(patterns)}")
    return tuple(dict.fromkeys([*(pattern for pattern in patterns if pattern not in removed), *added]))


def _exists(name: str) -> Refusal:
    return Refusal("repo_exists", f"There is already a repository named {name}. Choose another name, or remove it.")
