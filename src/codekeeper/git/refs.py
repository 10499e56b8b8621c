"""This module holds the branches and tags that a sync published.

Readers never look at git's own refs, which change one by one during a fetch and stay half changed when it fails. A
sync that succeeds replaces one file that lists them all.
"""

import functools
import json
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from codekeeper.git.command import Git
from codekeeper.git.objects import Objects
from codekeeper.git.paths import shown

_FORMAT = "--format=%(refname) %(objecttype) %(objectname) %(creatordate:unix)"
_KINDS: dict[str, Literal["branch", "tag"]] = {"heads": "branch", "tags": "tag"}


@dataclass(frozen=True, slots=True)
class Ref:
    """A ref is a branch or a tag, with the commit that it leads to."""

    name: str
    kind: Literal["branch", "tag"]
    commit: str
    time: datetime
    """When an annotated tag was made; otherwise, the commit."""


class Refs:
    """These are the refs of one sync, newest first. `tips` has their commits, and `default` the default branch."""

    def __init__(self, refs: Iterable[Ref], default_branch: str | None) -> None:
        self.all = tuple(sorted(refs, key=lambda ref: (-ref.time.timestamp(), ref.kind, ref.name)))
        self._branches = {ref.name: ref for ref in self.all if ref.kind == "branch"}
        self._tags = {ref.name: ref for ref in self.all if ref.kind == "tag"}
        self.tips = frozenset(ref.commit for ref in self.all)
        # An origin's HEAD may be detached, or name a branch that is not there.
        choices = (default_branch, "main", "master", *self._branches)
        self.default = next((self._branches[name] for name in choices if name in self._branches), None)

    def named(self, name: str) -> Ref | None:
        """Return the ref of this short or full name. A branch comes before a tag of the same name."""
        if name.startswith("refs/heads/"):
            return self._branches.get(name.removeprefix("refs/heads/"))
        if name.startswith("refs/tags/"):
            return self._tags.get(name.removeprefix("refs/tags/"))
        return self._branches.get(name) or self._tags.get(name)

    def to_bytes(self) -> bytes:
        """Return the content of the file that publishes these refs."""
        rows = [(ref.name, ref.kind, ref.commit, ref.time.timestamp()) for ref in self.all]
        default_branch = self.default.name if self.default else None
        return json.dumps({"default_branch": default_branch, "refs": rows}).encode()


@functools.lru_cache(maxsize=32)
def parse_refs(published: bytes) -> Refs:
    """Read what `Refs.to_bytes` wrote. The result is cached, since every call reads the file."""
    record = json.loads(published)
    refs = (Ref(name, kind, commit, git_time(time)) for name, kind, commit, time in record["refs"])
    return Refs(refs, record["default_branch"])


def scan_refs(git: Git, objects: Objects, default_branch: str | None) -> Refs:
    """Read git's own refs, less the tags of objects that are not commits."""
    refs = []
    for line in git.records("for-each-ref", _FORMAT, "refs/heads", "refs/tags", end=b"\n"):
        full_name, object_type, object_id, time = shown(line).split(" ")
        _, namespace, name = full_name.split("/", 2)
        commit: str | None = object_id
        if object_type != "commit":
            commit = objects.peel(object_id)
        if commit:
            refs.append(Ref(name, _KINDS[namespace], commit, git_time(time)))
    return Refs(refs, default_branch)


@functools.lru_cache(maxsize=128)
def reaches(folder: Path, tips: frozenset[str], commit: str) -> bool:
    """Tell whether a commit is one of the tips, or an ancestor of one."""
    if commit in tips:
        return True
    # A plain walk that stops at the commit. Git's shortcuts trust commit dates, and a wrong clock defeats them.
    with closing(Git(folder).records("rev-list", "--stdin", end=b"\n", stdin="\n".join(tips).encode())) as ancestors:
        return commit.encode() in ancestors


def git_time(seconds: str | float) -> datetime:
    """Return the time that git gives in seconds. Git accepts any date, or none: one out of range reads as 1970."""
    try:
        return datetime.fromtimestamp(float(seconds), UTC)
    except (ValueError, OverflowError, OSError):
        return datetime.fromtimestamp(0, UTC)
