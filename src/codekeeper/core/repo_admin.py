"""This module adds, changes, shares and removes repositories, which only an admin may."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from codekeeper.clock import now
from codekeeper.core.access import require_admin
from codekeeper.core.actors import Actor, active_user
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
from codekeeper.text.secrets import DEFAULT_SECRET_PATTERNS, SecretPaths, parse_patterns

if TYPE_CHECKING:
    from sqlalchemy import Connection

_REPO_NAME = re.compile(r"\w[\w.+/-]{0,63}")


@dataclass(frozen=True)
class Hidden:
    """These are the secret files on the default branch, and how many of them each pattern matches."""

    paths: list[str]
    counts: dict[str, int]


@dataclass(frozen=True)
class RepoAdmin:
    """This has the operations that manage repositories. It cannot be made for an actor who is no admin."""

    actor: Actor

    def __post_init__(self) -> None:
        require_admin(self.actor)

    @property
    def runtime(self) -> Runtime:
        """Return the runtime of the admin's process."""
        return self.actor.runtime

    def overview(self) -> list[Mirrored]:
        """List every repository, with the state of its mirror and the users whom it is shared with."""
        with self.runtime.store.connect() as connection:
            shares = {repo: shared_with(connection, repo) for repo in all_repos(connection)}
        return [
            Mirrored(repo, mirror_of(self.runtime.settings, repo).status(), [user.name for user in users])
            for repo, users in shares.items()
        ]

    def hidden(self, repo: Repo) -> Hidden | None:
        """Return a repository's secret files, or None while its mirror has no default branch to read."""
        try:
            with mirror_of(self.runtime.settings, repo).open() as repository:
                paths = repository.resolve().hidden()
        except Refusal:
            return None
        return Hidden(paths, {each: sum(map(SecretPaths([each]).hides, paths)) for each in repo.secret_patterns})

    def add(self, name: str, url: str, *, docs_folder: str | None = None, progress: Progress | None = None) -> Mirrored:
        """Mirror a new repository, and return once it can be read and searched.

        Nobody sees it half made, and a failure leaves nothing.
        """
        name = repo_name(name)
        if not _REPO_NAME.fullmatch(name):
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
        self._prepare_search(repo, progress)
        return Mirrored(repo, status, [])

    def sync(self, name: str, progress: Progress | None = None) -> SyncStatus:
        """Fetch from a repository's origin now. A failure is told in the status, and the last good mirror stays."""
        with self.runtime.store.connect() as connection:
            repo = _named(connection, name)
        status = mirror_of(self.runtime.settings, repo).sync(repo.url, progress)
        if status.state == "ok":
            self._prepare_search(repo, progress)
        return status

    def remove(self, name: str) -> None:
        """Remove a repository and its mirror. Notes on its files stay in the store, and the origin is not touched."""
        with self._changing(name) as (connection, repo):
            delete_repo(connection, repo)
        self.runtime.indexes.drop_repo(repo.id)
        # A mirror that is being synced is left to the servers' sweep, as those on other hosts are.
        with suppress(Refusal):
            mirror_of(self.runtime.settings, repo).remove()

    def share(self, name: str, user_names: Iterable[str], *, shared: bool = True) -> None:
        """Let these users read a repository, or with `shared` false take that away."""
        with self._changing(name) as (connection, repo):
            for user_name in user_names:
                # A disabled user's share can still be taken away.
                user = None
                if not shared:
                    user = find_user(connection, user_name)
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
        allow: Iterable[str] = (),
        disallow: Iterable[str] = (),
    ) -> Repo:
        """Change a repository's settings, all of them or none. What is left out stays.

        `hide` and `unhide` add and remove secret patterns; `allow` and `disallow`, files that are served despite them.
        """
        with self._changing(name) as (connection, repo):
            patterns = _changed_patterns(repo.secret_patterns, hide, unhide)
            repo = replace(repo, secret_patterns=patterns)
            if url is not None:
                repo = replace(repo, url=checked_url(url))
            repo = self._with_allowed(repo, allow, disallow)
            if unpublish or docs_folder is not None:
                repo = self._with_docs(repo, docs_folder)
            update_repo(connection, repo)
        return repo

    def _prepare_search(self, repo: Repo, progress: Progress | None) -> None:
        if progress:
            progress("Preparing the search")
        self.runtime.prepare_search(repo)

    @contextmanager
    def _changing(self, name: str) -> Iterator[tuple["Connection", Repo]]:
        with self.runtime.store.transaction() as connection:
            yield connection, _named(connection, name, lock=True)

    def _with_allowed(self, repo: Repo, allow: Iterable[str], disallow: Iterable[str]) -> Repo:
        added = [_normalized(path) for path in allow]
        removed = [_normalized(path) for path in disallow]
        if not set(removed).issubset(repo.allowed_paths):
            raise Refusal("not_found", "This path is not allowed now.", suggestions=list(repo.allowed_paths[:5]))
        hidden = self.hidden(repo) if added else None
        hidden_paths = hidden.paths if hidden else []
        known = [*map(_normalized, hidden_paths), *repo.allowed_paths]
        for path in added:
            # They are stored a line each.
            if "\n" in path:
                raise Refusal("invalid_path", "A path with a line end in it cannot be allowed.")
            if path not in known:
                hint = "Give the whole path of one file that is hidden on the default branch."
                raise Refusal("not_found", hint, suggestions=similar(path, known))
        kept = (path for path in repo.allowed_paths if path not in removed)
        return replace(repo, allowed_paths=tuple(dict.fromkeys([*kept, *added])))

    def _with_docs(self, repo: Repo, folder: str | None) -> Repo:
        if folder is None:
            return replace(repo, docs_folder=None)
        # A form that was left empty must not publish the whole repository.
        if not folder.strip():
            raise Refusal("invalid_docs_folder", "Name the docs folder, or . for the whole repository.")
        folder = checked_path(folder, SecretPaths(repo.secret_patterns, repo.allowed_paths))
        with mirror_of(self.runtime.settings, repo).open() as repository:
            # An empty repository has nothing to check the folder against.
            found: str | None = folder
            if repository.default_branch:
                found = repository.resolve().folder(folder)
        if found is None:
            raise Refusal("invalid_docs_folder", "The default branch has no such folder.")
        return replace(repo, docs_folder=found)


def _named(connection: "Connection", name: str, *, lock: bool = False) -> Repo:
    repo = find_repo(connection, name, lock=lock)
    if repo:
        return repo
    known = [repo.name for repo in all_repos(connection)]
    raise Refusal("repo_not_found", "There is no such repository.", suggestions=similar(name[:256], known))


def _changed_patterns(patterns: tuple[str, ...], hide: Iterable[str], unhide: Iterable[str]) -> tuple[str, ...]:
    added = parse_patterns(hide)
    removed = set()
    for text in unhide:
        if text in patterns:
            removed.add(text)
        else:
            removed.update(parse_patterns([text]))
    if not removed.issubset(patterns):
        raise Refusal("invalid_pattern", f"Name one of its secret patterns: {' '.join(patterns)}")
    kept = [pattern for pattern in patterns if pattern not in removed]
    return tuple(dict.fromkeys([*kept, *added]))


def _normalized(path: str) -> str:
    return unicodedata.normalize("NFC", path.removeprefix("./").lstrip("/"))


def _exists(name: str) -> Refusal:
    return Refusal("repo_exists", f"There is already a repository named {name}. Choose another name, or remove it.")
