"""This module answers log and blame. Git walks the commits and filters apply here, so a slow query knows its place."""

import heapq
import os
import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import count, islice

from codekeeper import limits
from codekeeper.git import diffs, trees
from codekeeper.git.command import Git
from codekeeper.git.objects import Objects
from codekeeper.git.paths import is_under, shown, spellings
from codekeeper.git.refs import git_time
from codekeeper.refusal import Refusal
from codekeeper.text.match.deadlines import check_deadline
from codekeeper.text.match.query import folded
from codekeeper.text.secrets import SecretPaths

_FIELDS = ("%H", "%P", "%aN", "%aE", "%at", "%ct", "%B")
_OPTIONS = ("--no-commit-header", "--encoding=UTF-8", "--format=" + "".join(f"{field}%x00" for field in _FIELDS))
_MAX_COUNT = 2**30  # git counts in 32 bits
# Commits are searched for a text in batches that double between these sizes.
_FIRST_PICKAXE_COMMITS = 16
_PICKAXE_COMMITS = 500
_PICKAXE_OPTIONS = ("--stdin", "--always", "--root", "-r", "-z", "--raw", "--find-renames", "-l1000")
_BLAMED = re.compile(rb"([0-9a-f]{40}) \d+ (\d+) (\d+)")
_PATCHED = re.compile(rb"^diff --git .*\n(?:[a-z].*\n)*--- .*\n\+\+\+ (.*?)\t?$", re.MULTILINE)
_QUOTED = re.compile(rb"\\([0-7]{3}|.)")


@dataclass(frozen=True, slots=True)
class Commit:
    """A commit is one entry of a log. `time` is its author's, and `committed` its committer's."""

    id: str
    parents: tuple[str, ...]
    author: str
    email: str
    time: datetime
    message: str
    truncated: bool
    """The message, author or email was longer than `limits.COMMIT_FIELD_BYTES`."""
    committed: datetime
    path: str | None = None
    """The name that a file had in this commit, in the log of that file."""

    @property
    def subject(self) -> str:
        """Return the first line of the message."""
        return self.message.partition("\n")[0].rstrip()


@dataclass(frozen=True, slots=True)
class LogQuery:
    """A log query selects commits. `message` and `author` are caseless literals, and the times are the committer's."""

    path: str = ""
    base: str | None = None
    """A commit whose ancestors are left out; if `symmetric`, only those that both ends reach, as in a...b."""
    symmetric: bool = False
    message: str | None = None
    author: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    changed: str | None = None
    """A text whose number of occurrences the commit changed, as in git's -S."""
    lines: tuple[int, int] | None = None
    """The first and last of the file's lines to follow, as in git's -L."""
    no_merges: bool = False

    def selects(self, commit: Commit) -> bool:
        """Tell whether a commit passes the filters that need no look at its files."""
        if self.no_merges and len(commit.parents) > 1:
            return False
        if self.since and commit.committed < self.since:
            return False
        if self.until and commit.committed > self.until:
            return False
        if self.author and folded(self.author) not in folded(f"{commit.author} <{commit.email}>"):
            return False
        return not self.message or folded(self.message) in folded(commit.message)


@dataclass(frozen=True, slots=True)
class Blame:
    """A blame says which commit last changed each run of a file's lines."""

    ranges: list[tuple[int, int, str]]
    """The first line, the last, and the commit's id, in order."""
    commits: dict[str, Commit]
    stopped_at: int | None = None
    """The first line that the deadline left undone."""


@dataclass(frozen=True)
class History:
    """This class walks the commits of a mirror for one call. A file's history ends where it had a secret name."""

    objects: Objects
    secrets: SecretPaths
    deadline: float | None
    mailmap: str
    """The revision and path of the file that gives authors their proper names."""

    def walk(self, head: str, query: LogQuery, skip: int) -> Generator[Commit | None]:
        """Yield each commit that is looked at, after `skip` of them, or None where the query does not select it."""
        skip = min(skip, _MAX_COUNT)
        if not query.path:
            source = self._commits(f"--skip={skip}", *self._revisions(head, query))
            skip = 0
        elif query.lines:
            source = self._of_lines(head, query, query.lines)
        else:
            source = self._of_path(head, query)

        with closing(source):
            commits = islice(source, skip, None)
            if query.changed:
                yield from self._pickaxe_in_batches(commits, query, query.changed)
                return
            for commit in commits:
                yield commit if query.selects(commit) else None

    def knows(self, head: str, query: LogQuery) -> bool:
        """Tell whether the query's path was ever there, within the query's range or not."""
        with closing(self._of_path(head, LogQuery(query.path))) as commits:
            return next(commits, None) is not None

    def blame(self, head: str, path: str, lines: tuple[int, int] | None) -> Blame:
        """Return the commit that last changed each of these lines. At the deadline, return the lines done so far."""
        found: list[tuple[int, int, str]] = []
        timeout = None
        try:
            found.extend(self._blamed(head, path, lines))
        except Refusal as refusal:
            timeout = refusal

        # Git finds the newest changes first, so what it got through may have gaps.
        ranges: list[tuple[int, int, str]] = []
        next_line = lines[0] if lines else 1
        for first, last, commit in sorted(found):
            if first != next_line:
                continue
            if ranges and ranges[-1][2] == commit:
                first, _, _ = ranges.pop()
            ranges.append((first, last, commit))
            next_line = last + 1
        if timeout and not (ranges and self.deadline):
            raise timeout

        commits = replace(self, deadline=None)._commits_by_id({commit for _, _, commit in ranges})
        return Blame(ranges, commits, stopped_at=next_line if timeout else None)

    def _commits_by_id(self, ids: set[str]) -> dict[str, Commit]:
        if not ids:
            return {}
        listed = "".join(f"{each}\n" for each in ids).encode()
        return {commit.id: commit for commit in self._commits("--no-walk", "--stdin", stdin=listed)}

    def _blamed(self, head: str, path: str, lines: tuple[int, int] | None) -> Iterator[tuple[int, int, str]]:
        """Yield each run's first line, last line and commit, in the order in which git finds them."""
        options = ["--incremental"]
        if lines:
            options.append(f"-L{lines[0]},{lines[1]}")
        first = last = 0
        commit = first_visible = ""
        for line in self._git().records("blame", *options, head, "--", self._name(head, path), end=b"\n"):
            header = _BLAMED.fullmatch(line)
            if header:
                commit = header[1].decode()
                first = int(header[2])
                last = first + int(header[3]) - 1
            elif line.startswith(b"filename "):
                if self.secrets.hides(_unquoted(line.removeprefix(b"filename "))):
                    first_visible = first_visible or self._first_visible(head, path).id
                    commit = first_visible
                yield first, last, commit

    def _of_path(self, head: str, query: LogQuery) -> Generator[Commit]:
        """Yield the logs of the path and of each name that it was renamed from, merged by time.

        Git's --follow loses the file on a merged branch, and when the renaming commit is skipped or filtered out.
        """
        # This heap has the next commit of each log, the newest first, with its log and whether that follows renames.
        waiting: list[tuple[float, int, Commit, Iterator[Commit], bool]] = []
        order = count()
        seen: set[str] = set()
        started: set[tuple[str, str]] = set()

        def advance(log: Iterator[Commit], follows: bool) -> None:
            commit = next(log, None)
            if commit:
                heapq.heappush(waiting, (-commit.committed.timestamp(), next(order), commit, log, follows))

        def start(revisions: Sequence[str], path: str, *, follows: bool = True) -> None:
            log = stack.enter_context(closing(self._commits(*revisions, "--", *self._pathspecs(head, path))))
            shown_path = path if follows else query.path
            advance((replace(commit, path=shown_path) for commit in log), follows)

        with ExitStack() as stack:
            revisions = self._revisions(head, query)
            tip_count = 2 if query.symmetric else 1
            bounds = revisions[tip_count:]
            start(revisions, query.path)
            # Git cannot make an exception to a pathspec that excludes.
            for allowed in self.secrets.allowed_under(query.path):
                start(revisions, allowed, follows=False)

            while waiting:
                _, _, commit, log, follows = heapq.heappop(waiting)
                if commit.id not in seen:
                    seen.add(commit.id)
                    yield commit
                if follows:
                    for parent, old_path in self._renames(commit):
                        if (parent, old_path) not in started:
                            started.add((parent, old_path))
                            start([parent, *bounds], old_path)
                advance(log, follows)

    def _renames(self, commit: Commit) -> Iterator[tuple[str, str]]:
        """Yield each parent in which the commit's file had another name, and that name."""
        for parent in commit.parents:
            if not any(self.objects.has(parent, name) for name in spellings(commit.path or "")):
                for change in diffs.list_changes(self._git(), parent, commit.id, self.secrets):
                    if change.status == "renamed" and change.path == commit.path:
                        yield parent, change.paths[0]

    def _of_lines(self, head: str, query: LogQuery, lines: tuple[int, int]) -> Generator[Commit]:
        """Yield the commits that changed these lines of the query's file, each with the name that it had there."""
        # Patches come between the commits and may hold any byte, so the separator is one that nobody can know.
        separator = os.urandom(8).hex()
        form = "--format=" + separator + separator.join(_FIELDS) + separator
        span = b"-L%d,%d:" % lines + self._name(head, query.path)
        revisions = self._revisions(head, replace(query, symmetric=False))
        output = self._git().records("log", "--encoding=UTF-8", form, span, *revisions, end=separator.encode())
        with closing(output):
            next(output, None)
            path = query.path
            seen: set[str] = set()
            # A row is a commit's fields, and then its patch.
            while row := list(islice(output, len(_FIELDS) + 1)):
                patched = _PATCHED.search(b"".join(row[len(_FIELDS) :]))
                if patched:
                    path = _unquoted(patched[1]).removeprefix("b/")
                commit = replace(_commit(*row[: len(_FIELDS)]), path=path)
                if self.secrets.hides(path):
                    commit = self._first_visible(head, query.path)
                if commit.id not in seen:
                    seen.add(commit.id)
                    yield commit

    def _first_visible(self, head: str, path: str) -> Commit:
        """Return the commit that renamed the file from a secret name. It stands for all that came before."""
        return [*self._of_path(head, LogQuery(path))][-1]

    def _pickaxe_in_batches(self, commits: Iterator[Commit], query: LogQuery, text: str) -> Iterator[Commit | None]:
        size = _FIRST_PICKAXE_COMMITS
        while batch := list(islice(commits, size)):
            yield from self._pickaxe(batch, query, text)
            size = min(size * 2, _PICKAXE_COMMITS)

    def _pickaxe(self, batch: list[Commit], query: LogQuery, text: str) -> Iterator[Commit | None]:
        """Yield each commit that the query selects and that changed how often the text occurs, and None for others."""
        chosen = [commit for commit in batch if query.selects(commit)]
        with closing(self._changing(chosen, text)) as results:
            for commit in batch:
                if query.selects(commit) and self._shows_a_change(next(results), commit.path or ""):
                    yield commit
                else:
                    yield None

    def _shows_a_change(self, changes: list[list[str]], folder: str) -> bool:
        for paths in changes:
            # A rename from or to a secret goes whole, or its match would tell what the secret holds.
            if not any(map(self.secrets.hides, paths)) and any(is_under(path, folder) for path in paths):
                return True
        return False

    def _changing(self, commits: list[Commit], text: str) -> Generator[list[list[str]]]:
        """Yield, for each commit, the paths of each file in which it changed how often the text occurs."""
        names = set()
        for commit in commits:
            if commit.path:
                names.add(commit.path)
                names.update(old_path for _, old_path in self._renames(commit))
        pathspecs = [b":(literal)" + spelling for name in names for spelling in spellings(name)]
        arguments: list[str | bytes] = [*_PICKAXE_OPTIONS, b"-S" + text.encode(), "--", *pathspecs]
        ids = "".join(f"{commit.id}\n" for commit in commits).encode()

        # Git prints each commit's id, and then for each file a field that starts with a colon and its paths.
        changes: list[list[str]] | None = None
        with closing(self._git().records("diff-tree", *arguments, end=b"\0", stdin=ids)) as fields:
            for field in fields:
                if changes is not None and field.startswith(b":"):
                    is_rename = field.split()[-1].startswith(b"R")
                    paths = islice(fields, 2 if is_rename else 1)
                    changes.append([shown(path) for path in paths])
                    continue
                if changes is not None:
                    yield changes
                changes = []
        yield changes or []

    def _revisions(self, head: str, query: LogQuery) -> list[str]:
        """Return git's arguments for the query's range: the tips first, then what limits the walk."""
        revisions = [head]
        if query.base and query.symmetric:
            revisions = self._git().run("rev-parse", f"{query.base}...{head}").decode().split()
        elif query.base:
            revisions.append(f"^{query.base}")
        if query.since:
            seconds = max(int(query.since.timestamp()), 0)
            revisions.append(f"--max-age={seconds}")
        return revisions

    def _pathspecs(self, head: str, path: str) -> list[bytes]:
        """Return git's arguments for a path. A folder's leave out the commits that changed only secrets in it."""
        literal = [b":(literal)" + name for name in spellings(path)]
        found = trees.locate(self.objects, head, path)
        # Git uses the commit-graph only for a single, plain path.
        if (found and not trees.is_folder(found)) or path in self.secrets.allowed:
            return literal
        hidden = (f":(exclude,glob,icase)**/{glob}{below}" for glob in self.secrets.globs for below in ("", "/**"))
        return literal + [pathspec.encode() for pathspec in hidden]

    def _name(self, commit: str, path: str) -> bytes:
        """Return the bytes by which a commit names the file that is shown as `path`."""
        return next(name for name in spellings(path) if self.objects.has(commit, name))

    def _commits(self, *arguments: str | bytes, stdin: bytes = b"") -> Generator[Commit]:
        with closing(self._git().records("rev-list", *_OPTIONS, *arguments, end=b"\0", stdin=stdin)) as fields:
            while True:
                row = list(islice(fields, len(_FIELDS)))
                # A last LF is left over.
                if len(row) < len(_FIELDS):
                    return
                yield _commit(*row)

    def _git(self) -> Git:
        check_deadline(self.deadline)
        return replace(Git.reading(self.objects.folder, self.deadline), config=(f"mailmap.blob={self.mailmap}",))


def _commit(*fields: bytes) -> Commit:
    commit, parents, author, email, time, committed, message = fields
    return Commit(
        id=commit.strip().decode(),
        parents=tuple(_text(parents).split()),
        author=_text(author),
        email=_text(email),
        time=git_time(_text(time)),
        message=_text(message).strip(),
        truncated=max(len(author), len(email), len(message)) > limits.COMMIT_FIELD_BYTES,
        committed=git_time(_text(committed)),
    )


def _unquoted(name: bytes) -> str:
    """Return a path that git printed as it is shown. Git puts one with unusual bytes in quotes, with C's escapes."""
    if name.startswith(b'"'):
        name = _QUOTED.sub(lambda escape: escape[0].decode("unicode_escape").encode("latin-1"), name[1:-1])
    return shown(name)


def _text(field: bytes) -> str:
    text = field[: limits.COMMIT_FIELD_BYTES].decode(errors="replace")
    if len(field) > limits.COMMIT_FIELD_BYTES:
        # The cut may have split a character.
        return text.removesuffix("\ufffd")
    return text
