"""Reading mirrored repositories, and the pages that they publish to every user."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import PurePosixPath

from codekeeper.core.access import Actor, may_read, may_read_docs, readable_repo, readable_repos, reading
from codekeeper.git import (
    Entry,
    Mirror,
    Patch,
    Repository,
    Snapshot,
    SyncStatus,
    lfs_size,
    split_range,
    without_credentials,
)
from codekeeper.git.caching import RowCache
from codekeeper.git.diffs import Change
from codekeeper.git.paths import is_under, similar
from codekeeper.jobs.mirrors import mirror_of
from codekeeper.refusal import Refusal
from codekeeper.store.admin.repos import Repo, find_repo, published_repos
from codekeeper.text.content import Content
from codekeeper.text.decoding import Decoded, decode, is_binary
from codekeeper.text.markup.sections import has_sections
from codekeeper.text.match.globs import FilePattern

# What a bare page name may stand for, in the order in which they are tried.
ENDINGS = (".md", ".rst", ".markdown", "/index.md", "/index.rst", "/README.md")
NAMED_REPOS = 10


@dataclass(frozen=True)
class Mirrored:
    repo: Repo
    status: SyncStatus
    # The names of users. Only an admin's overview has them.
    shared_with: Sequence[str] = ()

    @property
    def url(self) -> str:
        """As it may be shown."""
        return without_credentials(self.repo.url)


class BlobText(Content):
    def __init__(self, decoded: Decoded) -> None:
        super().__init__(decoded.text)
        self.encoding = decoded.encoding
        self.lossy = decoded.lossy


class _CachedPatch(Content):
    def __init__(self, patch: Patch) -> None:
        super().__init__(patch.text)
        self.patch = patch


@dataclass(frozen=True)
class Page:
    repo: Repo
    # Closed: only its ref and commit can be read.
    snapshot: Snapshot
    path: str
    text: BlobText


@dataclass(frozen=True)
class Comparison:
    # None before the first commit.
    base: Snapshot | None
    head: Snapshot

    @property
    def pin(self) -> str:
        return f"{self.base.commit if self.base else ''} {self.head.commit}"

    def changes(self, path: str = "", file_pattern: str | None = None) -> Sequence[Change]:
        changes = self.head.changes(self.base, path)
        if not file_pattern:
            return changes
        pattern = FilePattern(file_pattern)
        return [change for change in changes if any(map(pattern.matches, change.paths))]

    def has_diverged(self) -> bool:
        """Whether the base has commits that the head lacks, whose changes then show as undone."""
        return self.base is not None and self.base != self.base.merge_base(self.head)


# A row of a tree: a file, or a folder with the number of files in it.
Node = Entry | tuple[str, int]
_trees = RowCache[Node](max_rows=250_000)


def listed(actor: Actor) -> list[Mirrored]:
    with reading(actor) as reader:
        readable = readable_repos(actor, reader)
    return [Mirrored(repo, _current_mirror(actor, repo).status()) for repo in readable]


def get(actor: Actor, name: str) -> Repo:
    if not name.strip():
        raise Refusal("missing_repo", "Name a repository.", "list_repos")
    with reading(actor) as reader:
        if repo := readable_repo(actor, reader, name):
            return repo
        known = [each.name for each in readable_repos(actor, reader)]
    hint = "No repository of this name is mirrored and shared with you."
    raise Refusal("repo_not_mirrored", hint, "list_repos", suggestions=similar(name[:256], known))


def opened(actor: Actor, repo: Repo) -> AbstractContextManager[Repository]:
    """The mirror of a repository that `get` gave."""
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
def at(
    actor: Actor,
    repo: Repo,
    ref: str | None,
    commit: str | None = None,
    pins: dict[str, str] | None = None,
    *,
    default_branch_only: bool = False,
) -> Iterator[Snapshot]:
    """The `commit` that an earlier read was at, else the one that `ref` means. Reads that share `pins` agree on it."""
    pins = {} if pins is None else pins
    with opened(actor, repo) as repository:
        if default_branch_only and commit is None:
            _check_default(repository, ref)
        key = _pin_key(repo, repository, ref)
        if (commit := pins.get(key) if commit is None else commit) is not None:
            yield repository.pinned(commit, ref=ref, default_branch_only=default_branch_only)
        else:
            snapshot = repository.resolve(ref)
            pins[key] = snapshot.commit
            yield snapshot


def text(actor: Actor, snapshot: Snapshot, entry: Entry, encoding: str = "utf-8") -> BlobText | None:
    """None for a binary file or an LFS pointer. Cached, so that a further piece of a file costs only that piece."""
    contents, key = actor.runtime.store.contents, ("blob", entry.id, entry.kind, encoding)
    if isinstance(cached := contents.get(key), BlobText):
        return cached
    data = snapshot.read(entry)
    if is_binary(data, encoding) or lfs_size(data) is not None:
        return None
    contents.put(key, found := BlobText(decode(data, encoding, strict=False)))
    return found


def patch(actor: Actor, head: Snapshot, change: Change, context: int = 3) -> Patch:
    contents = actor.runtime.store.contents
    if not isinstance(cached := contents.get((change, context)), _CachedPatch):
        contents.put((change, context), cached := _CachedPatch(head.patch(change, context)))
    return cached.patch


def compare(
    repository: Repository,
    base: str | None = None,
    head: str | None = None,
    *,
    commit: str | None = None,
    merge_base: bool = False,
    pin: str | None = None,
) -> Comparison:
    """Two refs, a range in `base`, or `commit` and its first parent. With the `pin` of an earlier one, its commits."""
    if commit and (base or head or merge_base):
        raise Refusal("commit_and_base", "Send commit alone, or base and head.")
    base, head, three_dots = (f"{commit}^", commit, False) if commit else split_range(base, head)
    if pin is not None:
        old, _, new = pin.partition(" ")
        return Comparison(repository.pinned(old, ref=base) if old else None, repository.pinned(new, ref=head))
    end = repository.resolve(head)
    if commit:
        return Comparison(end.parent(), end)
    start = repository.resolve(base)
    if not (merge_base or three_dots):
        return Comparison(start, end)
    if (common := start.merge_base(end)) is None:
        raise Refusal("no_merge_base", "These refs have no commit in common. Compare them directly.")
    return Comparison(common, end)


def tree(snapshot: Snapshot, path: str, *, file_pattern: str | None = None, depth: int = 0) -> tuple[Node, ...]:
    """The files under `path`. With `depth`, what lies deeper is folded into folders, whose paths end in a slash."""
    folder, pattern = snapshot.real(path), FilePattern(file_pattern) if file_pattern else None
    key = (snapshot.key, folder, file_pattern, depth)
    return _trees.get(key, lambda: _nodes(snapshot.files(path), folder, pattern, depth))


def page(
    actor: Actor, name: str | None, path: str, ref: str | None, commit: str | None, pins: dict[str, str] | None
) -> Page:
    """A published page. Whoever may not read the rest of its repository gets it from the default branch alone."""
    with reading(actor) as reader:
        published = [each for each in published_repos(reader.connection) if may_read_docs(actor, each)]
        repo = find_repo(reader.connection, name) if name else next(iter(published), None)
        if repo is None or repo.docs_folder is None or not may_read_docs(actor, repo):
            hint = (
                "Name one of the repositories in `allowed`."
                if published
                else "No repository publishes docs on this server."
            )
            raise Refusal("repo_not_allowed", hint, allowed=[each.name for each in published[:NAMED_REPOS]])
        is_outsider = not may_read(actor, reader, repo)
    with at(actor, repo, ref, commit, pins, default_branch_only=is_outsider) as snapshot:
        entry = _page(snapshot, repo.docs_folder, path)
        if (found := text(actor, snapshot, entry)) is None:
            raise Refusal("not_markdown", "This file is binary, whatever its name says. Read another page.")
    return Page(repo, snapshot, entry.path, found)


def is_published(repo: Repo, path: str) -> bool:
    return repo.docs_folder is not None and _is_page(path, repo.docs_folder)


def _is_page(path: str, root: str) -> bool:
    return is_under(path, root) and has_sections(path)


def _page(snapshot: Snapshot, root: str, path: str) -> Entry:
    """Looks nowhere but under `root`, so that no refusal tells what is outside it."""
    if is_under(full := snapshot.spelt_out(path), root):
        path = full
    parts = [part for part in path.strip().split("/") if part not in ("", ".")]
    if not parts:
        raise Refusal("missing_path", "Give a page's name, or its path.")
    if ".." in parts:
        raise _outside(root)
    path = "/".join(parts)
    stems = [path] * is_under(path, root) + [f"{root}/{path}"] * bool(root)
    for candidate in (stem + ending for stem in stems for ending in ([""] if has_sections(path) else ENDINGS)):
        if entry := snapshot.find(candidate):
            return entry
    if len(parts) > 1 and not is_under(path, root) and snapshot.folder(f"{root}/{parts[0]}") is None:
        raise _outside(root)
    if PurePosixPath(path).suffix and not has_sections(path):
        raise Refusal("suffix_not_allowed", "Only Markdown and reStructuredText pages are published.")
    wanted = stems[0] if has_sections(path) else stems[0] + ENDINGS[0]
    pages = [entry.path for entry in snapshot.files() if _is_page(entry.path, root)]
    near = similar(wanted, pages)
    # A reader of published pages has no other way to learn their names.
    raise Refusal("not_found", "There is no such page.", suggestions=near, **({} if near else {"pages": pages[:5]}))


def _outside(root: str) -> Refusal:
    return Refusal("path_outside_root", "Only the pages under `root` are published.", root=root or ".")


def _nodes(files: tuple[Entry, ...], folder: str, pattern: FilePattern | None, depth: int) -> tuple[Node, ...]:
    if pattern:
        files = tuple(entry for entry in files if pattern.matches(entry.path))
    if not depth:
        return files
    depth += len(folder.split("/")) if folder else 0

    def shown(entry: Entry) -> Entry | str:
        parts = entry.path.split("/", depth)
        return entry if len(parts) <= depth else "/".join(parts[:depth]) + "/"

    return tuple(node if isinstance(node, Entry) else (node, n) for node, n in Counter(map(shown, files)).items())


def _pin_key(repo: Repo, repository: Repository, ref: str | None) -> str:
    name = repository.default_branch if ref is None or ref == "HEAD" else ref.removeprefix("refs/heads/")
    return hashlib.sha256(f"{repo.id}{name}".encode()).hexdigest()[:8]


def _check_default(repository: Repository, ref: str | None) -> None:
    """Before `ref` is looked up, so that the refusal tells nothing of the other refs."""
    default = repository.resolve()
    if ref not in (None, "HEAD", default.ref, f"refs/heads/{default.ref}", default.commit, default.commit[:12]):
        raise Refusal("invalid_ref", "These docs are published on the default branch alone. Leave ref out.")
