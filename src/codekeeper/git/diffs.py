"""This module lists what changed between two commits. The list is cheap and cached, and a patch is made on demand."""

import stat
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from codekeeper import limits
from codekeeper.git.caching import RowCache
from codekeeper.git.command import Git
from codekeeper.git.objects import Objects
from codekeeper.git.paths import shown
from codekeeper.git.trees import TreeEntry, content_of, size_of
from codekeeper.text.decoding import decode, is_binary
from codekeeper.text.edit.diff import quoted_path
from codekeeper.text.secrets import SecretPaths

EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"


@dataclass(frozen=True, slots=True)
class FileChange:
    """A file change has a file's entry in two commits. The side on which it is absent is None."""

    path: str
    """The new path, or the old one of a deleted file."""
    old: TreeEntry | None
    new: TreeEntry | None

    @property
    def status(self) -> Literal["added", "deleted", "modified", "renamed"]:
        """Return what happened to the file. One that was both renamed and edited is `renamed`."""
        if self.old is None:
            return "added"
        if self.new is None:
            return "deleted"
        if self.old.path == self.new.path:
            return "modified"
        return "renamed"

    @property
    def paths(self) -> list[str]:
        """Return the path on each side that has the file, the old one first."""
        return [entry.path for entry in (self.old, self.new) if entry]


@dataclass(frozen=True, slots=True)
class Patch:
    """A patch is the diff of one file. It is `lossy` if some of its bytes could not be read as text."""

    text: str
    """In git's format. Only the header when `omitted` is set, and then the counts are 0."""
    additions: int = 0
    deletions: int = 0
    omitted: Literal["binary", "too_large"] | None = None
    lossy: bool = False


_changes = RowCache[FileChange](max_rows=50_000)


def list_changes(git: Git, base: str, head: str, secrets: SecretPaths) -> tuple[FileChange, ...]:
    """Return the files that differ between two commits, by path, without the secret ones."""

    def visible() -> tuple[FileChange, ...]:
        # A rename from or to a secret path goes whole: its other half would show the secret's text.
        changes = (change for change in _compare(git, base, head) if not any(map(secrets.hides, change.paths)))
        return tuple(sorted(changes, key=lambda change: change.path))

    return _changes.get((base, head, secrets.key), visible)


def make_patch(objects: Objects, change: FileChange, context: int) -> Patch:
    """Return the patch of one change. A binary or very large file gets only its header."""
    import pygit2

    header = "".join(f"{line}\n" for line in _header(change))
    sides = (change.old, change.new)
    if change.old and change.new and change.old.id == change.new.id:
        return Patch(header)
    if any(size_of(objects, entry) > limits.PATCH_FILE_BYTES for entry in sides if entry):
        return Patch(header, omitted="too_large")
    old, new = (content_of(objects, entry) if entry else b"" for entry in sides)
    if is_binary(old) or is_binary(new):
        return Patch(header, omitted="binary")
    # Named, because libgit2 points into these buffers until the patch has been printed.
    old = _comparable(old)
    new = _comparable(new)
    patch = pygit2.Patch.create_from(old, new, flag=pygit2.enums.DiffOption.FORCE_TEXT, context_lines=context)
    _, additions, deletions = patch.line_stats
    if not additions and not deletions:
        return Patch(header)
    printed = patch.data
    hunks = decode(printed[printed.index(b"\n@@ ") + 1 :], strict=False)
    text = f"{header}--- {_label('a/', change.old)}\n+++ {_label('b/', change.new)}\n{hunks.text}"
    return Patch(text, additions, deletions, lossy=hunks.lossy)


def _compare(git: Git, base: str, head: str) -> Iterator[FileChange]:
    # Always the whole tree: under a pathspec, git would see half of a rename as a new file.
    options = ("-r", "-z", "--raw", "--no-abbrev", "--find-renames", "-l1000", "--ignore-submodules=none")
    fields = git.records("diff-tree", *options, base, head, "--", end=b"\0")
    for record in fields:
        old_mode, new_mode, old_id, new_id, status = record.decode().removeprefix(":").split()
        old = TreeEntry(shown(next(fields)), old_id, int(old_mode, 8))
        new_path = old.path
        if status.startswith("R"):
            new_path = shown(next(fields))
        new = TreeEntry(new_path, new_id, int(new_mode, 8))
        if stat.S_IFMT(old.mode) == stat.S_IFMT(new.mode):
            yield FileChange(new.path, old, new)
            continue
        # A side that is absent has mode 0. A file that became a link is, as in git's patches, deleted and added.
        if old.mode:
            yield FileChange(old.path, old, None)
        if new.mode:
            yield FileChange(new.path, None, new)


def _comparable(data: bytes) -> bytes:
    """Turn UTF-16 into UTF-8. Anything else stays as it is, so that no difference is lost in decoding."""
    decoded = decode(data, strict=False)
    if decoded.encoding == "utf-8":
        return data
    return decoded.text.encode()


def _header(change: FileChange) -> Iterator[str]:
    old = change.old
    new = change.new
    yield f"diff --git {quoted_path('a/' + change.paths[0])} {quoted_path('b/' + change.path)}"
    if old and new:
        if old.mode != new.mode:
            yield from (f"old mode {old.mode:o}", f"new mode {new.mode:o}")
        if old.path != new.path:
            yield from (f"rename from {quoted_path(old.path)}", f"rename to {quoted_path(new.path)}")
    elif old:
        yield f"deleted file mode {old.mode:o}"
    elif new:
        yield f"new file mode {new.mode:o}"


def _label(prefix: str, entry: TreeEntry | None) -> str:
    if entry is None:
        return "/dev/null"
    label = quoted_path(prefix + entry.path)
    if " " in entry.path:
        label += "\t"
    return label
