"""This module reads mirrored repositories, and the pages that they publish to every user.

`opened`, `snapshot_at` and `text` deal in live git objects, and are for the core alone. Front ends get plain records,
from here and from `repo_files`, `repo_diffs` and `repo_history`.
"""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from itertools import product
from pathlib import PurePosixPath
from typing import NamedTuple, Self

from codekeeper.core.access import may_read, may_read_docs, readable_repo, readable_repos, reading
from codekeeper.core.actors import Actor
from codekeeper.git import (
    Mirror,
    Repository,
    Snapshot,
    SyncStatus,
    TreeEntry,
    lfs_size,
    without_credentials,
)
from codekeeper.git.paths import is_under, similar
from codekeeper.jobs.mirrors import mirror_of
from codekeeper.refusal import Refusal
from codekeeper.store.admin.repos import Repo, find_repo, published_repos
from codekeeper.text.content import Content
from codekeeper.text.decoding import Decoded, decode, is_binary
from codekeeper.text.markup.sections import has_sections

# What a bare page name may stand for, in the order in which they are tried.
ENDINGS = (".md", ".rst", ".markdown", "/index.md", "/index.rst", "/README.md")
NAMED_REPOS = 10
NAMED_PAGES = 5


@dataclass(frozen=True)
class Mirrored:
    """This is a repository, with the state of its mirror."""

    repo: Repo
    status: SyncStatus
    # The names of users. Only an admin's overview has them.
    shared_with: Sequence[str] = ()

    @property
    def url(self) -> str:
        """Return the origin's URL as it may be shown, without credentials."""
        return without_credentials(self.repo.url)


class BlobText(Content):
    """This is the text of a repository's file, with its encoding and whether decoding it lost anything."""

    def __init__(self, decoded: Decoded) -> None:
        super().__init__(decoded.text)
        self.encoding = decoded.encoding
        self.lossy = decoded.lossy


@dataclass(frozen=True)
class RepoRef:
    """This is a place to read a repository: the `commit` that an earlier read was at, or else what `ref` means now."""

    repo: Repo
    ref: str | None = None
    commit: str | None = None
    # For whoever may read only the pages that the repository publishes.
    default_branch_only: bool = False


class Pin(NamedTuple):
    """A pin holds one ref of one repository at a commit. Its key is the same for every spelling of a branch."""

    key: str
    commit: str


@dataclass(frozen=True)
class Revision:
    """A revision is a commit, with the ref by which it was asked for."""

    ref: str
    commit: str

    @classmethod
    def of(cls, snapshot: Snapshot) -> Self:
        """Return the revision that a snapshot shows."""
        return cls(snapshot.ref, snapshot.commit)


@dataclass(frozen=True)
class DocsPage:
    """This is a page that a repository publishes, at one revision."""

    repo: Repo
    revision: Revision
    path: str
    text: BlobText


def listed(actor: Actor) -> list[Mirrored]:
    """List the repositories that the actor may read, each with the state of its mirror."""
    with reading(actor) as reader:
        readable = readable_repos(actor, reader)
    return [Mirrored(repo, _current_mirror(actor, repo).status()) for repo in readable]


def get(actor: Actor, name: str) -> Repo:
    """Return a repository that the actor may read. The refusal suggests names that are near."""
    if not name.strip():
        raise Refusal("missing_repo", "Name a repository.", "list_repos")
    with reading(actor) as reader:
        repo = readable_repo(actor, reader, name)
        if repo:
            return repo
        known = [each.name for each in readable_repos(actor, reader)]
    hint = "No repository of this name is mirrored and shared with you."
    raise Refusal("repo_not_mirrored", hint, "list_repos", suggestions=similar(name[:256], known))


def opened(actor: Actor, repo: Repo) -> AbstractContextManager[Repository]:
    """Open the mirror of a repository that `get` gave. No right is checked here."""
    return _current_mirror(actor, repo).open()


def _current_mirror(actor: Actor, repo: Repo) -> Mirror:
    """Return a repository's mirror, with the newest commits of a checkout on this machine."""
    settings = actor.runtime.settings
    mirror = mirror_of(settings, repo)
    if settings.sync_interval_seconds:
        # With a full disk, the last good mirror is still read.
        with suppress(OSError):
            mirror.follow_local_origin(repo.url)
    return mirror


@contextmanager
def snapshot_at(actor: Actor, place: RepoRef) -> Iterator[Snapshot]:
    """Open a repository at one commit."""
    with opened(actor, place.repo) as repository:
        yield _snapshot(repository, place)


def _snapshot(repository: Repository, place: RepoRef) -> Snapshot:
    if place.commit is not None:
        return repository.pinned(place.commit, ref=place.ref, default_branch_only=place.default_branch_only)
    if place.default_branch_only:
        _check_default(repository, place.ref)
    return repository.resolve(place.ref)


def pin(actor: Actor, place: RepoRef, earlier: Mapping[str, str]) -> Pin:
    """Return the pin for a place's ref: an earlier one, from these commits by key, or else what the ref means now."""
    # An earlier pin has no use for the origin's newest commits, so they are not looked for.
    with mirror_of(actor.runtime.settings, place.repo).open() as repository:
        key = _pin_key(repository, place)
    if key in earlier:
        return Pin(key, earlier[key])
    with opened(actor, place.repo) as repository:
        return Pin(_pin_key(repository, place), _snapshot(repository, place).commit)


def resolve(actor: Actor, place: RepoRef) -> Revision:
    """Return the revision that a ref means now."""
    with snapshot_at(actor, place) as snapshot:
        return Revision.of(snapshot)


def text(actor: Actor, snapshot: Snapshot, entry: TreeEntry, encoding: str = "utf-8") -> BlobText | None:
    """Return a file's text, or None for a binary file or an LFS pointer.

    It is cached, so that a further piece of a file costs only that piece.
    """
    contents = actor.runtime.store.contents
    key = ("blob", entry.id, entry.kind, encoding)
    cached = contents.get(key)
    if isinstance(cached, BlobText):
        return cached
    data = snapshot.read(entry)
    if is_binary(data, encoding) or lfs_size(data) is not None:
        return None
    found = BlobText(decode(data, encoding, strict=False))
    contents.put(key, found)
    return found


def docs_place(actor: Actor, name: str | None, ref: str | None, commit: str | None) -> RepoRef:
    """Return where to read the pages that a repository publishes; with no name, the first that publishes any.

    Whoever may not read the rest of the repository gets only its default branch.
    """
    with reading(actor) as reader:
        published = [each for each in published_repos(reader.connection) if may_read_docs(actor, each)]
        if name:
            repo = find_repo(reader.connection, name)
        else:
            repo = next(iter(published), None)
        if repo is None or repo.docs_folder is None or not may_read_docs(actor, repo):
            hint = "No repository publishes docs on this server."
            if published:
                hint = "Name one of the repositories in `allowed`."
            raise Refusal("repo_not_allowed", hint, allowed=[each.name for each in published[:NAMED_REPOS]])
        return RepoRef(repo, ref, commit, default_branch_only=not may_read(actor, reader, repo))


def page(actor: Actor, place: RepoRef, path: str) -> DocsPage:
    """Return a published page, from a place that `docs_place` gave."""
    repo = place.repo
    assert repo.docs_folder is not None
    with snapshot_at(actor, place) as snapshot:
        entry = _page(snapshot, repo.docs_folder, path)
        found = text(actor, snapshot, entry)
        if found is None:
            raise Refusal("not_markdown", "This file is binary, whatever its name says. Read another page.")
    return DocsPage(repo, Revision.of(snapshot), entry.path, found)


def is_published(repo: Repo, path: str) -> bool:
    """Tell whether a path is that of a page in the repository's docs folder, which every user may read."""
    return repo.docs_folder is not None and _is_page(path, repo.docs_folder)


def _is_page(path: str, root: str) -> bool:
    return is_under(path, root) and has_sections(path)


def _page(snapshot: Snapshot, root: str, path: str) -> TreeEntry:
    """Find the page that a name or a path means. It looks only under `root`, so no refusal tells what is outside."""
    full = snapshot.spelt_out(path)
    if is_under(full, root):
        path = full
    parts = [part for part in path.strip().split("/") if part not in ("", ".")]
    if not parts:
        raise Refusal("missing_path", "Give a page's name, or its path.")
    if ".." in parts:
        raise _outside(root)
    path = "/".join(parts)
    # The path may start at the top of the repository, or at the docs folder.
    stems = []
    if is_under(path, root):
        stems.append(path)
    if root:
        stems.append(f"{root}/{path}")
    endings = ("",) if has_sections(path) else ENDINGS
    for stem, ending in product(stems, endings):
        entry = snapshot.find(stem + ending)
        if entry:
            return entry
    if len(parts) > 1 and not is_under(path, root) and snapshot.folder(f"{root}/{parts[0]}") is None:
        raise _outside(root)
    if PurePosixPath(path).suffix and not has_sections(path):
        raise Refusal("suffix_not_allowed", "Only Markdown and reStructuredText pages are published.")
    pages = [entry.path for entry in snapshot.files() if _is_page(entry.path, root)]
    near = similar(stems[0] + endings[0], pages)
    if near:
        raise Refusal("not_found", "There is no such page.", suggestions=near)
    # A reader of published pages has no other way to learn their names.
    raise Refusal("not_found", "There is no such page.", suggestions=near, pages=pages[:NAMED_PAGES])


def _outside(root: str) -> Refusal:
    return Refusal("path_outside_root", "Only the pages under `root` are published.", root=root or ".")


def _pin_key(repository: Repository, place: RepoRef) -> str:
    if place.ref is None or place.ref == "HEAD":
        name = repository.default_branch
    else:
        name = place.ref.removeprefix("refs/heads/")
    return hashlib.sha256(f"{place.repo.id}{name}".encode()).hexdigest()[:8]


def _check_default(repository: Repository, ref: str | None) -> None:
    """Refuse any ref but the default branch. It is not looked up, so the refusal tells nothing of the others."""
    default = repository.resolve()
    if ref not in (None, "HEAD", default.ref, f"refs/heads/{default.ref}", default.commit, default.commit[:12]):
        raise Refusal("invalid_ref", "These docs are published on the default branch alone. Leave ref out.")
