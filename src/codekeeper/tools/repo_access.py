"""Who may read which repository. One that is not shared with the caller looks missing."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from codekeeper.answers.repo_files import short_path, short_ref
from codekeeper.answers.request import invalid_cursor
from codekeeper.git import Entry, Repository, Snapshot
from codekeeper.git.paths import similar
from codekeeper.refusal import Refusal
from codekeeper.services.mirrors import mirror_of
from codekeeper.store import repos
from codekeeper.store.repos import Repo
from codekeeper.tools.tool import Call


@dataclass
class PinnedCall(Call):
    """One of several calls that must see the same commits, which they note in `pins`."""

    pins: dict[str, str] = field(default_factory=dict)


def readable_repo(call: Call, name: str) -> Repo:
    """Refuses with `missing_repo` or `repo_not_mirrored`."""
    if not name.strip():
        raise Refusal("missing_repo", "Name a repository. codekeeper_list_repos shows them.")
    with call.runtime.store.connect() as connection:
        repo = repos.find_repo(connection, name)
        if repo and repos.may_read(connection, call.caller.user, repo):
            return repo
        known = [each.name for each in repos.readable_repos(connection, call.caller.user)]
    hint = "No repository of this name is mirrored and shared with you. codekeeper_list_repos shows those that are."
    raise Refusal("repo_not_mirrored", hint, suggestions=similar(name[:256], known))


def readable_file(call: Call, name: str, path: str) -> tuple[Repo, Entry]:
    """A file on the default branch. `Entry.path` is the path as the repository spells it.

    Refuses as `readable_repo` does, and with `missing_path`, `path_denied`, `not_found` or the state of the mirror.
    """
    repo = readable_repo(call, name)
    with mirror_of(call.runtime, repo).open() as repository:
        return repo, repository.resolve().entry(path)


@contextmanager
def opened_at(call: Call, repo: Repo, ref: str | None, *, default_branch_only: bool = False) -> Iterator[Snapshot]:
    """The commit that the cursor pins, else the one that `ref` means. Leaves the request fit to repeat in `next`."""
    with mirror_of(call.runtime, repo).open() as repository:
        if default_branch_only and not call.request.cursor:
            _check_default(repository, ref)
        pins = call.pins if isinstance(call, PinnedCall) else {}
        key = _pin_key(repo, repository, ref)
        if commit := call.request.cursor.pin if call.request.cursor else pins.get(key):
            snapshot = repository.pinned(commit, ref=ref, default_branch_only=default_branch_only)
        elif call.request.cursor:
            raise invalid_cursor()
        else:
            snapshot = repository.resolve(ref)
            pins[key] = snapshot.commit
        call.request = call.request.changed(repo=repo.name, ref=ref and short_ref(snapshot))
        yield snapshot


def note_path(call: Call, path: str) -> None:
    """Leaves the request fit to repeat in `next`. `path` is spelt as the repository spells it."""
    call.request = call.request.changed(path=short_path(path) or None)


def _pin_key(repo: Repo, repository: Repository, ref: str | None) -> str:
    name = repository.default_branch if ref is None or ref == "HEAD" else ref.removeprefix("refs/heads/")
    return hashlib.sha256(f"{repo.id}{name}".encode()).hexdigest()[:8]


def _check_default(repository: Repository, ref: str | None) -> None:
    """Before `ref` is looked up, so that the refusal tells nothing of the other refs."""
    default = repository.resolve()
    if ref not in (None, "HEAD", default.ref, f"refs/heads/{default.ref}", default.commit):
        raise Refusal("invalid_ref", "These docs are published on the default branch alone. Leave ref out.")
