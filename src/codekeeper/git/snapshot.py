"""Everything that can be read at one commit. No route shows a secret path."""

from dataclasses import dataclass

from codekeeper import limits
from codekeeper.git import diffs, history, trees
from codekeeper.git.command import Git
from codekeeper.git.diffs import Change, Patch
from codekeeper.git.history import Commit
from codekeeper.git.objects import Objects
from codekeeper.git.paths import checked_path, expanded, is_abbreviation, is_under, similar
from codekeeper.git.trees import Entry
from codekeeper.refusal import Refusal
from codekeeper.text.secrets import SecretPaths


@dataclass(frozen=True, slots=True)
class Snapshot:
    """Valid while the repository that resolved it is open."""

    ref: str
    commit: str
    _objects: Objects
    _secrets: SecretPaths

    @property
    def secret_patterns(self) -> tuple[str, ...]:
        """With the commit, they decide what `files` lists."""
        return self._secrets.patterns

    def files(self, path: str = "") -> tuple[Entry, ...]:
        """The files at or under `path`, sorted by path."""
        path = self._checked(path)
        if not path:
            return trees.list_files(self._objects, self.commit, self._secrets)
        found = trees.locate(self._objects, self.commit, path)
        if found and not trees.is_folder(found):
            return (found,)
        # A folder that holds nothing but secrets looks missing.
        if found and (files := trees.under(self.files(), found.path)):
            return files
        raise self._not_found(path)

    def find(self, path: str) -> Entry | None:
        """The file at `path`, if there is one."""
        found = trees.locate(self._objects, self.commit, self._checked(path))
        return found if found and not trees.is_folder(found) else None

    def entry(self, path: str) -> Entry:
        """The one file at `path`, or a refusal with suggestions."""
        path = self._checked(path)
        if not path:
            raise Refusal("missing_path", "Give the path of a file, from the repository's root.")
        found = trees.locate(self._objects, self.commit, path)
        if found and not trees.is_folder(found):
            return found
        if found and (inside := trees.under(self.files(), found.path)):
            hint = "This is a folder. Read a file in it, or list it with codekeeper_list_repo_tree."
            raise Refusal("not_found", hint, suggestions=[entry.path for entry in inside[:5]])
        raise self._not_found(path)

    def folder(self, path: str) -> str | None:
        """`path` as this commit spells it, if it is a folder."""
        path = self._checked(path)
        if not path:
            return path
        found = trees.locate(self._objects, self.commit, path)
        return found.path if found and trees.is_folder(found) else None

    def size(self, entry: Entry) -> int:
        """In bytes, without loading the content."""
        return trees.size_of(self._objects, entry)

    def read(self, entry: Entry) -> bytes:
        """A file's bytes, a link's target, or a line that names a submodule's commit."""
        return trees.content_of(self._objects, entry) if entry.kind == "submodule" else self.blob(entry.id)

    def blob(self, blob_id: str) -> bytes:
        """Take the id from an `Entry` and never from a caller: an id has no path by which to judge it secret."""
        size = self._objects.size(blob_id)
        if size > limits.REPO_FILE_BYTES:
            hint = "This file is too large to serve. Read it in a checkout."
            raise Refusal("too_large", hint, size=size, max=limits.REPO_FILE_BYTES)
        return self._objects.read(blob_id)

    def log(self, path: str = "", *, skip: int = 0, limit: int) -> list[Commit]:
        """Newest first. With `path`, taken literally, only the commits that changed it, even if it is gone now."""
        path = self.real(path)
        commits = history.read_log(Git(self._objects.folder), self.commit, path, self._secrets, skip, limit)
        if path and limit and not skip and not commits:
            raise self._not_found(path)
        return commits

    def changes(self, base: "Snapshot", path: str = "") -> tuple[Change, ...]:
        """The files that differ from `base`, sorted by path. With `path`, those that were or are at or under it."""
        path = self.real(base.spelt_out(path))
        changes = diffs.list_changes(Git(self._objects.folder), base.commit, self.commit, self._secrets)
        if not path:
            return changes
        chosen = tuple(change for change in changes if any(is_under(side, path) for side in change.paths))
        if not chosen:
            self.files(path)  # refuses a misspelt path, which must not pass for an unchanged one
        return chosen

    def patch(self, change: Change) -> Patch:
        return diffs.make_patch(self._objects, change)

    def real(self, path: str) -> str:
        """`path` as this commit spells it, if it is there."""
        path = self._checked(path)
        found = trees.locate(self._objects, self.commit, path) if path else None
        return found.path if found else path

    def spelt_out(self, path: str) -> str:
        """`path`, unless it is the abbreviation of one in this commit."""
        return (is_abbreviation(path) and expanded(path, (entry.path for entry in self.files()))) or path

    def _checked(self, path: str) -> str:
        full = self.spelt_out(path)
        return checked_path(path, self._secrets) if full == path else full

    def _not_found(self, path: str) -> Refusal:
        names = [entry.path for entry in self.files()]
        folders = sorted({name.rpartition("/")[0] for name in names} - {""})
        hint = "Nothing has this path at this ref. Try a suggestion, or codekeeper_list_repo_tree."
        return Refusal("not_found", hint, suggestions=similar(path, names + folders))
