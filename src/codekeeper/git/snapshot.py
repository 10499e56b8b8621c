"""Everything that can be read at one commit. Only `hidden` shows a secret path."""

from collections.abc import Generator, Hashable
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice

from codekeeper import limits
from codekeeper.git import diffs, trees
from codekeeper.git.command import Git, GitFailure
from codekeeper.git.diffs import FileChange, Patch
from codekeeper.git.history import Blame, Commit, History, LogQuery
from codekeeper.git.objects import Objects
from codekeeper.git.paths import checked_path, expanded, is_abbreviation, is_under, similar
from codekeeper.git.trees import TreeEntry
from codekeeper.refusal import Refusal
from codekeeper.text.decoding import is_binary
from codekeeper.text.secrets import SecretPaths


@dataclass(frozen=True, slots=True)
class Snapshot:
    """Valid while the repository that resolved it is open."""

    ref: str
    commit: str
    _objects: Objects
    _secrets: SecretPaths
    _mailmap: str

    @property
    def key(self) -> Hashable:
        """All that decides what `files` lists, for caches."""
        return self.commit, self._secrets.key

    def hidden(self) -> list[str]:
        """The secret paths, which only an admin may see."""
        return trees.list_hidden(self._objects, self.commit, self._secrets)

    def files(self, path: str = "") -> tuple[TreeEntry, ...]:
        """The files at or under `path`, sorted by path."""
        path = self._checked_to_list(path)
        if not path:
            return trees.list_files(self._objects, self.commit, self._secrets)
        found = trees.locate(self._objects, self.commit, path)
        if found and not trees.is_folder(found):
            return (found,)
        # A folder that holds nothing but secrets looks missing.
        if found and (files := trees.under(self.files(), found.path)):
            return files
        raise self._not_found(path)

    def find(self, path: str) -> TreeEntry | None:
        """The file at `path`, if there is one."""
        found = trees.locate(self._objects, self.commit, self._checked(path))
        return found if found and not trees.is_folder(found) else None

    def entry(self, path: str) -> TreeEntry:
        """The one file at `path`, or a refusal with suggestions."""
        path = self._checked(path)
        if not path:
            raise Refusal("missing_path", "Give the path of a file, from the repository's root.")
        found = trees.locate(self._objects, self.commit, path)
        if found and not trees.is_folder(found):
            return found
        if found and (inside := trees.under(self.files(), found.path)):
            hint = "This is a folder. Read a file in it."
            raise Refusal("not_found", hint, "list_tree", suggestions=[entry.path for entry in inside[:5]])
        raise self._not_found(path)

    def folder(self, path: str) -> str | None:
        """`path` as this commit spells it, if it is a folder."""
        path = self._checked_to_list(path)
        if not path:
            return path
        found = trees.locate(self._objects, self.commit, path)
        return found.path if found and trees.is_folder(found) else None

    def size(self, entry: TreeEntry) -> int:
        """In bytes, without loading the content."""
        return trees.size_of(self._objects, entry)

    def lfs_size(self, entry: TreeEntry) -> int | None:
        """The real size of a file that is kept in Git LFS, of which the mirror has only a pointer."""
        return trees.lfs_size(self.read(entry)) if entry.kind == "file" and self.size(entry) < limits.KIB else None

    def read(self, entry: TreeEntry) -> bytes:
        """A file's bytes, a link's target, or a line that names a submodule's commit."""
        return trees.content_of(self._objects, entry) if entry.kind == "submodule" else self.blob(entry.id)

    def blob(self, blob_id: str) -> bytes:
        """Take the id from an `TreeEntry` and never from a caller: an id has no path by which to judge it secret."""
        size = self._objects.size(blob_id)
        if size > limits.REPO_FILE_BYTES:
            hint = "This file is too large to serve. Read it in a checkout."
            raise Refusal("too_large", hint, size=size, max=limits.REPO_FILE_BYTES)
        return self._objects.read(blob_id)

    def log(self, path: str = "", *, skip: int = 0, limit: int) -> list[Commit]:
        """Newest first. With `path`, taken literally, only the commits that changed it, even if it is gone now."""
        with closing(self.walk(LogQuery(path), skip=skip)) as commits:
            return list(islice(filter(None, commits), limit))

    def walk(self, query: LogQuery, *, skip: int = 0, deadline: float | None = None) -> Generator[Commit | None]:
        """An item for each commit that is looked at, after `skip` of them: None where the query does not select it.

        Refuses with `timeout` at the deadline. Close it, to stop git.
        """
        query = replace(
            query, path=self._lines_of(query.path, query.lines).path if query.lines else self.real(query.path)
        )
        history = History(self._objects, self._secrets, deadline, self._mailmap)
        is_empty = True
        with closing(history.walk(self.commit, query, skip)) as commits:
            for commit in commits:
                is_empty = False
                yield commit
        # A misspelt path must not pass for an unchanged one.
        if is_empty and query.path and not skip and not history.knows(self.commit, query):
            raise self._not_found(query.path)

    def blame(self, path: str, lines: tuple[int, int] | None = None, deadline: float | None = None) -> Blame:
        """The commit that last changed each of these lines, or of all."""
        return History(self._objects, self._secrets, deadline, self._mailmap).blame(
            self.commit, self._lines_of(path, lines).path, lines
        )

    def line_count(self, path: str) -> int:
        """As git counts: there is no empty line after a final LF."""
        data = self.read(self.entry(path))
        return data.count(b"\n") + (not data.endswith(b"\n") and bool(data))

    def parent(self) -> "Snapshot | None":
        """The first parent. The first commit has none, nor has the oldest of a shallow history."""
        parents = self.log(limit=1)[0].parents
        return replace(self, ref=f"{self.ref}^", commit=parents[0]) if parents else None

    def merge_base(self, other: "Snapshot") -> "Snapshot | None":
        """Their best common ancestor, under the name of this one."""
        try:
            found = Git.reading(self._objects.folder).run("merge-base", self.commit, other.commit)
        except GitFailure:
            return None
        return replace(self, commit=found.decode().strip())

    def changes(self, base: "Snapshot | None", path: str = "") -> tuple[FileChange, ...]:
        """The files that differ from `base`, sorted by path. With `path`, those that were or are at or under it."""
        path = self.real(base.spelt_out(path) if base else path)
        old = base.commit if base else diffs.EMPTY_TREE
        changes = diffs.list_changes(Git.reading(self._objects.folder), old, self.commit, self._secrets)
        if not path:
            return changes
        chosen = tuple(change for change in changes if any(is_under(side, path) for side in change.paths))
        if not chosen:
            self.files(path)  # refuses a misspelt path, which must not pass for an unchanged one
        return chosen

    def patch(self, change: FileChange, context: int = 3) -> Patch:
        return diffs.make_patch(self._objects, change, context)

    def real(self, path: str) -> str:
        """`path` as this commit spells it, if it is there."""
        path = self._checked_to_list(path)
        found = trees.locate(self._objects, self.commit, path) if path else None
        return found.path if found else path

    def spelt_out(self, path: str) -> str:
        """`path`, unless it is the abbreviation of one in this commit."""
        return (is_abbreviation(path) and expanded(path, (entry.path for entry in self.files()))) or path

    def _lines_of(self, path: str, lines: tuple[int, int] | None) -> TreeEntry:
        """The file, if it is text and has those lines."""
        entry = self.entry(path)
        if entry.kind == "submodule" or is_binary(self.read(entry)) or self.lfs_size(entry) is not None:
            raise Refusal(
                "not_text", "This file has no lines of text in the repository. Ask for its log without lines."
            )
        if lines and lines[1] > (count := self.line_count(path)):
            raise Refusal("range_out_of_bounds", "The range starts past the last line.", total_lines=count)
        return entry

    def _checked(self, path: str) -> str:
        full = self.spelt_out(path)
        return checked_path(path, self._secrets) if full == path else full

    def _checked_to_list(self, path: str) -> str:
        """Check a path, but let a folder with a secret name through if it holds a file that is allowed."""
        folder = path.strip("/")
        if self._secrets.allowed_under(folder) and trees.under(self.files(), folder):
            return folder
        return self._checked(path)

    def _not_found(self, path: str) -> Refusal:
        names = [entry.path for entry in self.files()]
        folders = sorted({name.rpartition("/")[0] for name in names} - {""})
        hint = "Nothing has this path at this ref."
        return Refusal("not_found", hint, "list_tree", suggestions=similar(path, names + folders))
