"""This module compares two commits of a mirrored repository, and gives what differs as plain records."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from codekeeper import limits
from codekeeper.core import repos
from codekeeper.core.actors import Actor
from codekeeper.core.repos import Revision
from codekeeper.git import FileChange, Patch, Repository, Snapshot, TreeEntry, split_range
from codekeeper.refusal import Refusal
from codekeeper.store.admin.repos import Repo
from codekeeper.text.content import Content
from codekeeper.text.match.globs import FilePattern


class ChangedTexts(NamedTuple):
    """These are a file's texts before and after a change. A side that is binary is None, and a missing one is empty."""

    old: Content | None
    new: Content | None


@dataclass(frozen=True)
class RefComparison:
    """A comparison lists the files that differ. What changed in each can be asked for while it is open."""

    # None before the first commit.
    base: Revision | None
    head: Revision
    # As the repository spells it.
    path: str
    changes: Sequence[FileChange]
    # Whether the base has commits that the head lacks, whose changes then show as undone.
    has_diverged: Callable[[], bool]
    # Takes the number of lines of context.
    patch_of: Callable[[FileChange, int], Patch]
    # Gives None for a file that is too large to compare.
    texts_of: Callable[[FileChange], ChangedTexts | None]

    @property
    def pin(self) -> str:
        """Return the text with which a later comparison gets the same two commits."""
        if self.base is None:
            return f" {self.head.commit}"
        return f"{self.base.commit} {self.head.commit}"

    def matching(self, file_pattern: str | None) -> Sequence[FileChange]:
        """Return the changes whose old or new path matches a pattern, or all if there is none."""
        if not file_pattern:
            return self.changes
        pattern = FilePattern(file_pattern)
        return [change for change in self.changes if any(map(pattern.matches, change.paths))]


class _CachedPatch(Content):
    """This wraps a patch as a Content, so that the store's cache of texts can hold it."""

    def __init__(self, patch: Patch) -> None:
        super().__init__(patch.text)
        self.patch = patch


@contextmanager
def compare(
    actor: Actor,
    repo: Repo,
    base: str | None = None,
    head: str | None = None,
    *,
    commit: str | None = None,
    merge_base: bool = False,
    path: str = "",
    pin: str | None = None,
) -> Iterator[RefComparison]:
    """Compare two refs, a range in `base`, or `commit` and its first parent, at or under `path`."""
    if commit and (base or head or merge_base):
        raise Refusal("commit_and_base", "Send commit alone, or base and head.")
    with repos.opened(actor, repo) as repository:
        start, end = _ends(repository, base, head, commit, merge_base, pin)
        changes = end.changes(start, path)
        yield RefComparison(
            Revision.of(start) if start else None,
            Revision.of(end),
            end.real((start or end).real(path)),
            changes,
            partial(_has_diverged, start, end),
            partial(_patch, actor, end),
            partial(_texts, actor, end),
        )


def _ends(
    repository: Repository, base: str | None, head: str | None, commit: str | None, merge_base: bool, pin: str | None
) -> tuple[Snapshot | None, Snapshot]:
    """Return the two commits to compare. The first is None where the second has no parent."""
    if commit:
        base = f"{commit}^"
        head = commit
    else:
        base, head, has_three_dots = split_range(base, head)
        merge_base = merge_base or has_three_dots
    if pin is not None:
        old, _, new = pin.partition(" ")
        pinned_base = repository.pinned(old, ref=base) if old else None
        return pinned_base, repository.pinned(new, ref=head)
    end = repository.resolve(head)
    if commit:
        return end.parent(), end
    start = repository.resolve(base)
    if not merge_base:
        return start, end
    common = start.merge_base(end)
    if common is None:
        raise Refusal("no_merge_base", "These refs have no commit in common. Compare them directly.")
    return common, end


def _has_diverged(base: Snapshot | None, head: Snapshot) -> bool:
    return base is not None and base != base.merge_base(head)


def _patch(actor: Actor, head: Snapshot, change: FileChange, context: int) -> Patch:
    contents = actor.runtime.store.contents
    cached = contents.get((change, context))
    if not isinstance(cached, _CachedPatch):
        cached = _CachedPatch(head.patch(change, context))
        contents.put((change, context), cached)
    return cached.patch


def _texts(actor: Actor, head: Snapshot, change: FileChange) -> ChangedTexts | None:
    def text_of(entry: TreeEntry | None) -> Content | None:
        if entry is None:
            return Content("")
        return repos.text(actor, head, entry)

    if any(head.size(entry) > limits.PATCH_FILE_BYTES for entry in (change.old, change.new) if entry):
        return None
    return ChangedTexts(text_of(change.old), text_of(change.new))
