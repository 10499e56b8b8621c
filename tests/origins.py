"""Real git repositories for tests to mirror."""

import os
import subprocess
from dataclasses import dataclass

import pygit2
from pygit2.enums import FileMode, ObjectType


@dataclass(frozen=True)
class Symlink:
    target: str


@dataclass(frozen=True)
class Submodule:
    commit: str = "1" * 40


@dataclass(frozen=True)
class Executable:
    text: str


class Origin:
    """A bare repository whose clock moves a minute with each commit, so that ids are the same in every run."""

    def __init__(self, folder, default_branch="main"):
        self.url = str(folder)
        self._repository = pygit2.init_repository(self.url, bare=True, initial_head=default_branch)
        self._default_branch = default_branch
        self._clock = 1_700_000_000

    def commit(self, files, message="Change", *, branch=None, parent=None, author="Dana", merge=None):
        """Commit on top of the branch, or of `parent` by force, and return the id.

        `files` maps a path to text, bytes, a Symlink, Submodule or Executable, or None to delete it. A new branch
        starts from the default one. Paths, the message and the author may be bytes. `merge` is a second parent.
        """
        branch = branch or self._default_branch
        parent = parent or self._tip(branch) or self._tip(self._default_branch)
        changes = {os.fsencode(path): content for path, content in files.items()}
        tree = self._write_tree(self._repository[parent].tree if parent else (), changes)
        self._clock += 60
        person = b"%s <dana@example.com> %d +0000" % (_bytes(author), self._clock)
        parent_line = "".join(f"parent {each}\n" for each in (parent, merge) if each)
        raw = f"tree {tree}\n{parent_line}".encode() + b"author %s\ncommitter %s\n\n%s" % (
            person,
            person,
            _bytes(message),
        )
        commit = self._repository.odb.write(ObjectType.COMMIT, raw)
        self._repository.references.create(f"refs/heads/{branch}", commit, force=True)
        return str(commit)

    def tag(self, name, target=None, *, annotated=False):
        """Make or move a tag, by default to the tip of the default branch, and return the id that it holds."""
        found = self._repository[target or self._tip(self._default_branch)]
        object_id = found.id
        if annotated:
            self._clock += 60
            tagger = f"Dana <dana@example.com> {self._clock} +0000"
            raw = f"object {found.id}\ntype {found.type_str}\ntag {name}\ntagger {tagger}\n\nRelease\n"
            object_id = self._repository.odb.write(ObjectType.TAG, raw.encode())
        self._repository.references.create(f"refs/tags/{name}", object_id, force=True)
        return str(object_id)

    def git(self, *arguments):
        done = subprocess.run(["git", "-C", self.url, *arguments], check=True, capture_output=True, timeout=30)
        return done.stdout.decode().strip()

    def _tip(self, branch):
        reference = self._repository.references.get(f"refs/heads/{branch}")
        return reference and str(reference.target)

    def _write_tree(self, old, changes):
        entries = {entry.raw_name: (entry.filemode, entry.id) for entry in old}
        folders = {}
        for path, content in changes.items():
            name, slash, rest = path.partition(b"/")
            if slash:
                folders.setdefault(name, {})[rest] = content
            elif content is None:
                del entries[name]
            else:
                entries[name] = self._write_file(content)
        for name, inside in folders.items():
            mode, object_id = entries.pop(name, (None, None))
            tree = self._write_tree(self._repository[object_id] if mode == FileMode.TREE else (), inside)
            if len(self._repository[tree]):
                entries[name] = (FileMode.TREE, tree)
        ordered = sorted(entries.items(), key=lambda item: item[0] + b"/" * (item[1][0] == FileMode.TREE))
        raw = b"".join(b"%o %s\0%s" % (mode, name, object_id.raw) for name, (mode, object_id) in ordered)
        return self._repository.odb.write(ObjectType.TREE, raw)

    def _write_file(self, content):
        match content:
            case Submodule(commit):
                return FileMode.COMMIT, pygit2.Oid(hex=commit)
            case Symlink(target):
                return FileMode.LINK, self._repository.create_blob(_bytes(target))
            case Executable(text):
                return FileMode.BLOB_EXECUTABLE, self._repository.create_blob(_bytes(text))
        return FileMode.BLOB, self._repository.create_blob(_bytes(content))


def _bytes(text):
    return text.encode() if isinstance(text, str) else text
