"""This module shows a mirror as one call sees it: the refs of one sync, and a way from each to a snapshot."""

import re
from collections.abc import Callable
from contextlib import suppress

from codekeeper import limits
from codekeeper.git.command import Git, GitFailure
from codekeeper.git.objects import Objects
from codekeeper.git.paths import similar
from codekeeper.git.refs import Ref, Refs, reaches
from codekeeper.git.snapshot import Snapshot
from codekeeper.refusal import Refusal
from codekeeper.text.secrets import SecretPaths

_FULL_ID = re.compile("[0-9a-fA-F]{40}")
_ABBREVIATED_ID = re.compile("[0-9a-fA-F]{4,39}")
_ANCESTOR = re.compile(r"([^~^]+)((?:[~^][0-9]{0,9})+)")
# What git-check-ref-format forbids, which includes every revision operator.
_NOT_A_NAME = re.compile(r"[\0- \x7f~^:?*\[\\\ud800-\udfff]|\.\.|@\{|//|/\.|^[-/.]|[/.]$|\.lock$|^@$")


class Repository:
    """A repository is an open mirror. It serves only the commits that a published branch or tag reaches."""

    def __init__(self, objects: Objects, refs: Refs, secrets: SecretPaths, is_syncing: Callable[[], bool]) -> None:
        self._objects = objects
        self._refs = refs
        self._secrets = secrets
        self._is_syncing = is_syncing

    @property
    def refs(self) -> tuple[Ref, ...]:
        """Return the branches and tags, newest first."""
        return self._refs.all

    @property
    def default_branch(self) -> str | None:
        """Return the name of the default branch, or None if there is no branch."""
        return self._refs.default.name if self._refs.default else None

    def resolve(self, ref: str | None = None) -> Snapshot:
        """Return the snapshot of a branch, else a tag, or a commit that one reaches. With none, the default branch's.

        Each may be followed by git's ^, ^2 and ~3.
        """
        if not ref or ref == "HEAD":
            default = self._default()
            return self._snapshot(default.name, default.commit)
        if len(ref) <= limits.NAME_BYTES:
            ancestor = _ANCESTOR.fullmatch(ref)
            if ancestor:
                return self._snapshot(ref, self._ancestor(*ancestor.groups()))
        # A full id always means that commit, or a branch named like one could stand in for it.
        named = self._refs.named(ref)
        if named and not _FULL_ID.fullmatch(ref):
            return self._snapshot(ref, named.commit)
        return self._snapshot(ref, self._commit_by_id(ref))

    def pinned(self, commit: str, *, ref: str | None = None, default_branch_only: bool = False) -> Snapshot:
        """Return the snapshot of a cursor's commit, which is trusted no more than other input. `ref` only labels it."""
        if not _FULL_ID.fullmatch(commit):
            raise _invalid_cursor()
        commit = commit.lower()
        tips = self._refs.tips
        if default_branch_only:
            tips = frozenset({self._default().commit})
        kind = self._objects.kind(commit)
        if kind and kind != "commit":
            raise _invalid_cursor()
        if kind and reaches(self._objects.folder, tips, commit):
            if not ref or ref == "HEAD":
                ref = self.default_branch or commit
            return self._snapshot(ref, commit)
        # The commit may have arrived with a fetch whose refs are not published yet.
        if kind is None or self._is_syncing():
            hint = "This server has not fetched the cursor's commit yet. Retry shortly, or start again with no cursor."
            raise Refusal("sync_in_progress", hint, retry_after=limits.SYNC_RETRY_SECONDS)
        raise Refusal("invalid_ref", "The cursor's commit is no longer on a ref you can read. Start again without it.")

    def _ancestor(self, ref: str, steps: str) -> str:
        """Return the commit that steps such as `^2~3` lead to from a ref."""
        revision = self.resolve(ref).commit + steps
        with suppress(GitFailure):
            return Git.reading(self._objects.folder).run("rev-parse", "--verify", revision).decode().strip()
        raise Refusal("invalid_ref", "That commit has no such parent or ancestor.")

    def _commit_by_id(self, ref: str) -> str:
        """Return the one reachable commit whose id starts so, or refuse the ref."""
        if len(ref) > limits.NAME_BYTES or _NOT_A_NAME.search(ref):
            raise _invalid_ref()
        ids = self._ids_starting(ref.lower())
        if not ids:
            hint = "The mirror has no such branch, tag or commit. A new one comes with the next sync."
            suggestions = similar(ref, [known.name for known in self.refs])
            raise Refusal("ref_not_mirrored", hint, "list_refs", suggestions=suggestions)
        commits = [found for found in ids if self._objects.kind(found) == "commit"]
        if len(commits) > 1:
            raise Refusal("invalid_ref", "Several commits have an id that starts so. Give more of it.")
        if not commits or not reaches(self._objects.folder, self._refs.tips, commits[0]):
            raise _invalid_ref()
        return commits[0]

    def _ids_starting(self, prefix: str) -> list[str]:
        if _FULL_ID.fullmatch(prefix) and self._objects.kind(prefix):
            return [prefix]
        if _ABBREVIATED_ID.fullmatch(prefix):
            return Git(self._objects.folder).run("rev-parse", f"--disambiguate={prefix}").decode().split()
        return []

    def _default(self) -> Ref:
        if self._refs.default:
            return self._refs.default
        if self.refs:
            raise Refusal("ref_not_mirrored", "This repository has no branch. Name one of its tags in ref.")
        raise Refusal("ref_not_mirrored", "This repository is empty. It can be read once a commit has been synced.")

    def _snapshot(self, ref: str, commit: str) -> Snapshot:
        # As in a clone, the default branch's .mailmap names the authors of every ref.
        default = self._refs.default.commit if self._refs.default else commit
        return Snapshot(ref, commit, self._objects, self._secrets, f"{default}:.mailmap")


def split_range(base: str | None, head: str | None) -> tuple[str | None, str | None, bool]:
    """Return the two ends of a range, where `base` may hold both as a..b or a...b, and whether it had three dots."""
    if not base or ".." not in base:
        return base, head, False
    if head:
        raise Refusal("invalid_ref", "A range in base names both ends. Leave out the other ref.")
    start, _, end = base.partition("..")
    return start or "HEAD", end.removeprefix(".") or None, end.startswith(".")


def _invalid_ref() -> Refusal:
    return Refusal(
        "invalid_ref", "Give a branch, a tag, or the id of a commit that one of them reaches. It may end in ^ or ~3."
    )


def _invalid_cursor() -> Refusal:
    return Refusal("invalid_cursor", "This cursor names no commit. Start again without it.")
