"""A snapshot is everything that can be read at one commit. Only `hidden` shows a secret path."""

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
    """A snapshot reads the files and history of one commit, while the repository that resolved it is open."""

    ref: str
    commit: str
    _objects: Objects
    _secrets: SecretPaths
    _mailmap: str

    @property
    def key(self) -> Hashable:
        """Return all that decides what `files` lists, as a key for caches."""
        return self.commit, self._secrets.key

    def hidden(self) -> list[str]:
        """Return the secret paths, which only an admin may see."""
        return trees.list_hidden(self._objects, self.commit, self._secrets)

    def files(self, path: str = "") -> tuple[TreeEntry, ...]:
        """Return the files at or under `path`, sorted by path, or refuse a path that has none."""
        path = self._checked_to_list(path)
        if not path:
            return trees.list_files(self._objects, self.commit, self._secrets)
        found = trees.locate(self._objects, self.commit, path)
        if found and not trees.is_folder(found):
            return (found,)
        # A folder that holds nothing but secrets looks missing.
        files = self._files_in(found)
        if not files:
            raise self._not_found(path)
        return files

    def find(self, path: str) -> TreeEntry | None:
        """Return the file at `path`, if there is one."""
        found = trees.locate(self._objects, self.commit, self._checked(path))
        if found is None or trees.is_folder(found):
            return None
        return found

    def entry(self, path: str) -> TreeEntry:
        """Return the one file at `path`, or refuse with suggestions."""
        path = self._checked(path)
        if not path:
            raise Refusal("missing_path", "Give the path of a file, from the repository's root.")
        found = trees.locate(self._objects, self.commit, path)
        if found and not trees.is_folder(found):
            return found
        inside = self._files_in(found)
        if inside:
            hint = "This is a folder. Read a file in it."
            raise Refusal("not_found", hint, "list_tree", suggestions=[entry.path for entry in inside[:5]])
        raise self._not_found(path)

    def folder(self, path: str) -> str | None:
        """Return `path` as this commit spells it, if it is a folder."""
        path = self._checked_to_list(path)
        if not path:
            return path
        found = trees.locate(self._objects, self.commit, path)
        if found is None or not trees.is_folder(found):
            return None
        return found.path

    def size(self, entry: TreeEntry) -> int:
        """Return a file's size in bytes, without loading its content."""
        return trees.size_of(self._objects, entry)

    def lfs_size(self, entry: TreeEntry) -> int | None:
        """Return the real size of a file that is kept in Git LFS, of which the mirror has only a pointer."""
        if entry.kind != "file" or self.size(entry) >= trees.LFS_POINTER_BYTES:
            return None
        return trees.lfs_size(self.read(entry))

    def read(self, entry: TreeEntry) -> bytes:
        """Return a file's bytes, a link's target, or a line that names a submodule's commit."""
        if entry.kind == "submodule":
            return trees.content_of(self._objects, entry)
        return self.blob(entry.id)

    def blob(self, blob_id: str) -> bytes:
        """Return the bytes of a blob, or refuse one that is too large.

        Take the id from a `TreeEntry` and never from a caller: an id has no path by which to judge it secret.
        """
        size = self._objects.size(blob_id)
        if size > limits.REPO_FILE_BYTES:
            hint = "This file is too large to serve. Read it in a checkout."
            raise Refusal("too_large", hint, size=size, max=limits.REPO_FILE_BYTES)
        return self._objects.read(blob_id)

    def log(self, path: str = "", *, skip: int = 0, limit: int) -> list[Commit]:
        """Return commits, newest first.

        With `path`, taken literally, they are only those that changed it, even if it is gone now.
        """
        with closing(self.walk(LogQuery(path), skip=skip)) as commits:
            return list(islice(filter(None, commits), limit))

    def walk(self, query: LogQuery, *, skip: int = 0, deadline: float | None = None) -> Generator[Commit | None]:
        """Yield each commit that is looked at, after `skip` of them, or None where the query does not select it.

        It refuses with `timeout` at the deadline. Close it, to stop git.
        """
        if query.lines:
            path = self._entry_with_lines(query.path, query.lines).path
        else:
            path = self.real(query.path)
        query = replace(query, path=path)
        history = self._history(deadline)
        is_empty = True
        with closing(history.walk(self.commit, query, skip)) as commits:
            for commit in commits:
                is_empty = False
                yield commit
        # A misspelt path must not pass for an unchanged one.
        if is_empty and query.path and not skip and not history.knows(self.commit, query):
            raise self._not_found(query.path)

    def blame(self, path: str, lines: tuple[int, int] | None = None, deadline: float | None = None) -> Blame:
        """Return the commit that last changed each of these lines, or each line of the file."""
        entry = self._entry_with_lines(path, lines)
        return self._history(deadline).blame(self.commit, entry.path, lines)

    def line_count(self, path: str) -> int:
        """Count a file's lines as git does: there is no empty line after a final LF."""
        data = self.read(self.entry(path))
        count = data.count(b"\n")
        if data and not data.endswith(b"\n"):
            count += 1
        return count

    def parent(self) -> "Snapshot | None":
        """Return the snapshot at the first parent. The first commit has none, nor has a shallow history's oldest."""
        parents = self.log(limit=1)[0].parents
        if not parents:
            return None
        return replace(self, ref=f"{self.ref}^", commit=parents[0])

    def merge_base(self, other: "Snapshot") -> "Snapshot | None":
        """Return the best common ancestor of two snapshots, under the name of this one, if they have any."""
        try:
            found = Git.reading(self._objects.folder).run("merge-base", self.commit, other.commit)
        except GitFailure:
            return None
        return replace(self, commit=found.decode().strip())

    def changes(self, base: "Snapshot | None", path: str = "") -> tuple[FileChange, ...]:
        """Return the files that differ from `base`, by path. With `path`, only those that were or are under it."""
        old = diffs.EMPTY_TREE
        if base:
            old = base.commit
            path = base.spelt_out(path)
        path = self.real(path)
        changes = diffs.list_changes(Git.reading(self._objects.folder), old, self.commit, self._secrets)
        if not path:
            return changes
        chosen = tuple(change for change in changes if any(is_under(side, path) for side in change.paths))
        if not chosen:
            self.files(path)  # refuses a misspelt path, which must not pass for an unchanged one
        return chosen

    def patch(self, change: FileChange, context: int = 3) -> Patch:
        """Return the diff of one of the files that `changes` listed."""
        return diffs.make_patch(self._objects, change, context)

    def real(self, path: str) -> str:
        """Return `path` as this commit spells it, or only checked if it is not there."""
        path = self._checked_to_list(path)
        if not path:
            return path
        found = trees.locate(self._objects, self.commit, path)
        return found.path if found else path

    def spelt_out(self, path: str) -> str:
        """Return the path in this commit that an abbreviation stands for. Any other path comes back as it is."""
        if not is_abbreviation(path):
            return path
        return expanded(path, (entry.path for entry in self.files())) or path

    def _files_in(self, folder: TreeEntry | None) -> tuple[TreeEntry, ...]:
        if folder is None:
            return ()
        return trees.under(self.files(), folder.path)

    def _history(self, deadline: float | None) -> History:
        return History(self._objects, self._secrets, deadline, self._mailmap)

    def _entry_with_lines(self, path: str, lines: tuple[int, int] | None) -> TreeEntry:
        """Return the file at `path`, or refuse unless it is text and has those lines."""
        entry = self.entry(path)
        if entry.kind == "submodule" or is_binary(self.read(entry)) or self.lfs_size(entry) is not None:
            hint = "This file has no lines of text in the repository. Ask for its log without lines."
            raise Refusal("not_text", hint)
        if lines:
            count = self.line_count(path)
            if lines[1] > count:
                raise Refusal("range_out_of_bounds", "The range starts past the last line.", total_lines=count)
        return entry

    def _checked(self, path: str) -> str:
        full = self.spelt_out(path)
        if full != path:
            # It is one of the listed paths, so it needs no check.
            return full
        return checked_path(path, self._secrets)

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
