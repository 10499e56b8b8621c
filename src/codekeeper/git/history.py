"""Log and blame. Git walks the commits and the filters are applied here, so a slow query knows how far it got."""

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
_PICKAXE_COMMITS = 500
_BLAMED = re.compile(rb"([0-9a-f]{40}) \d+ (\d+) (\d+)")
_PATCHED = re.compile(rb"^diff --git .*\n(?:[a-z].*\n)*--- .*\n\+\+\+ (.*?)\t?$", re.MULTILINE)
_QUOTED = re.compile(rb"\\([0-7]{3}|.)")


@dataclass(frozen=True, slots=True)
class Commit:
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
        return self.message.partition("\n")[0].rstrip()


@dataclass(frozen=True, slots=True)
class LogQuery:
    """Which commits a log selects. `message` and `author` are caseless literals, and the times are the committer's."""

    path: str = ""
    base: str | None = None
    """A commit whose ancestors are left out; if `symmetric`, only those that both ends reach, as in a...b."""
    symmetric: bool = False
    message: str | None = None
    author: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    changed: str | None = None
    """As git's -S."""
    lines: tuple[int, int] | None = None
    """As git's -L."""
    no_merges: bool = False

    def selects(self, commit: Commit) -> bool:
        return not (
            (self.no_merges and len(commit.parents) > 1)
            or (self.since and commit.committed < self.since)
            or (self.until and commit.committed > self.until)
            or (self.author and folded(self.author) not in folded(f"{commit.author} <{commit.email}>"))
            or (self.message and folded(self.message) not in folded(commit.message))
        )


@dataclass(frozen=True, slots=True)
class Blame:
    ranges: list[tuple[int, int, str]]
    """The first line, the last, and the commit's id, in order."""
    commits: dict[str, Commit]
    stopped_at: int | None = None
    """The first line that the deadline left undone."""


@dataclass(frozen=True)
class History:
    """A file's history ends where it had a secret name."""

    objects: Objects
    secrets: SecretPaths
    deadline: float | None
    mailmap: str
    """The revision and path of the file that gives authors their proper names."""

    def walk(self, head: str, query: LogQuery, skip: int) -> Generator[Commit | None]:
        with ExitStack() as stack:
            if query.path:
                source = self._of_lines(head, query, query.lines) if query.lines else self._of_path(head, query)
                commits: Iterator[Commit] = islice(stack.enter_context(closing(source)), min(skip, _MAX_COUNT), None)
            else:
                options = (f"--skip={min(skip, _MAX_COUNT)}", *self._revisions(head, query))
                commits = stack.enter_context(closing(self._commits(*options)))
            if not query.changed:
                yield from (commit if query.selects(commit) else None for commit in commits)
                return
            size = 16
            while batch := list(islice(commits, size)):
                yield from self._pickaxe(batch, query, query.changed)
                size = min(size * 2, _PICKAXE_COMMITS)

    def knows(self, head: str, query: LogQuery) -> bool:
        """Whether the path was ever there, within the query's range or not."""
        with closing(self._of_path(head, LogQuery(query.path))) as commits:
            return next(commits, None) is not None

    def blame(self, head: str, path: str, lines: tuple[int, int] | None) -> Blame:
        found: list[tuple[int, int, str]] = []
        timeout = None
        try:
            found.extend(self._blamed(head, path, lines))
        except Refusal as refusal:
            timeout = refusal
        # Git finds the newest changes first, so what it got through may have gaps.
        ranges: list[tuple[int, int, str]] = []
        following = lines[0] if lines else 1
        for first, last, commit in sorted(found):
            if first == following:
                ranges.append((ranges.pop()[0] if ranges and ranges[-1][2] == commit else first, last, commit))
                following = last + 1
        if timeout and not (ranges and self.deadline):
            raise timeout
        ids = "".join(f"{commit}\n" for commit in {commit for _, _, commit in ranges}).encode()
        commits = replace(self, deadline=None)._commits("--no-walk", "--stdin", stdin=ids) if ids else ()
        return Blame(ranges, {commit.id: commit for commit in commits}, following if timeout else None)

    def _blamed(self, head: str, path: str, lines: tuple[int, int] | None) -> Iterator[tuple[int, int, str]]:
        span = ("-L{},{}".format(*lines),) if lines else ()
        first = last = 0
        commit = renamed = ""
        for line in self._git().records("blame", "--incremental", *span, head, "--", self._name(head, path), end=b"\n"):
            if blamed := _BLAMED.fullmatch(line):
                commit, first, last = blamed[1].decode(), int(blamed[2]), int(blamed[2]) + int(blamed[3]) - 1
            elif line.startswith(b"filename "):
                if self.secrets.hides(_unquoted(line.removeprefix(b"filename "))):
                    commit = renamed = renamed or self._first_visible(head, path).id
                yield first, last, commit

    def _of_path(self, head: str, query: LogQuery) -> Generator[Commit]:
        """The logs of the path and of each name that it was renamed from, merged by time.

        Git's --follow loses the file on a merged branch, and when the renaming commit is skipped or filtered out.
        """
        waiting: list[tuple[float, int, Commit, Iterator[Commit], bool]] = []
        order, seen, started = count(), set[str](), set[tuple[str, str]]()

        def advance(log: Iterator[Commit], follows: bool) -> None:
            if commit := next(log, None):
                heapq.heappush(waiting, (-commit.committed.timestamp(), next(order), commit, log, follows))

        def start(revisions: Sequence[str], path: str, *, follows: bool = True) -> None:
            log = stack.enter_context(closing(self._commits(*revisions, "--", *self._pathspecs(head, path))))
            advance((replace(commit, path=path if follows else query.path) for commit in log), follows)

        with ExitStack() as stack:
            revisions = self._revisions(head, query)
            start(revisions, query.path)
            # Git cannot make an exception to a pathspec that excludes.
            for allowed in self.secrets.allowed_under(query.path):
                start(revisions, allowed, follows=False)
            while waiting:
                _, _, commit, log, follows = heapq.heappop(waiting)
                if commit.id not in seen:
                    seen.add(commit.id)
                    yield commit
                for parent, old_path in self._renames(commit) if follows else ():
                    if (parent, old_path) not in started:
                        started.add((parent, old_path))
                        start([parent, *revisions[1 + query.symmetric :]], old_path)
                advance(log, follows)

    def _renames(self, commit: Commit) -> Iterator[tuple[str, str]]:
        """Each parent in which the commit's file had another name, and that name."""
        for parent in commit.parents:
            if not any(self.objects.has(parent, name) for name in spellings(commit.path or "")):
                for change in diffs.list_changes(self._git(), parent, commit.id, self.secrets):
                    if change.status == "renamed" and change.path == commit.path:
                        yield parent, change.paths[0]

    def _of_lines(self, head: str, query: LogQuery, lines: tuple[int, int]) -> Generator[Commit]:
        # Patches come between the commits and may hold any byte, so the separator is one that nobody can know.
        separator = os.urandom(8).hex()
        form = "--format=" + separator + separator.join(_FIELDS) + separator
        span = b"-L%d,%d:" % lines + self._name(head, query.path)
        revisions = self._revisions(head, replace(query, symmetric=False))
        output = self._git().records("log", "--encoding=UTF-8", form, span, *revisions, end=separator.encode())
        with closing(output):
            next(output, None)
            path, seen = query.path, set[str]()
            while row := list(islice(output, len(_FIELDS) + 1)):
                if patched := _PATCHED.search(b"".join(row[len(_FIELDS) :])):
                    path = _unquoted(patched[1]).removeprefix("b/")
                commit = replace(_commit(*row[: len(_FIELDS)]), path=path)
                if self.secrets.hides(path):
                    commit = self._first_visible(head, query.path)
                if commit.id not in seen:
                    seen.add(commit.id)
                    yield commit

    def _first_visible(self, head: str, path: str) -> Commit:
        """The commit that renamed the file from a secret name. It stands for all that came before."""
        return [*self._of_path(head, LogQuery(path))][-1]

    def _pickaxe(self, batch: list[Commit], query: LogQuery, text: str) -> Iterator[Commit | None]:
        chosen = [commit for commit in batch if query.selects(commit)]
        with closing(self._changing(chosen, text)) as results:
            for commit in batch:
                changes = next(results) if query.selects(commit) else []
                # A rename from or to a secret goes whole, or its match would tell what the secret holds.
                visible = (paths for paths in changes if not any(map(self.secrets.hides, paths)))
                yield commit if any(is_under(path, commit.path or "") for paths in visible for path in paths) else None

    def _changing(self, commits: list[Commit], text: str) -> Generator[list[list[str]]]:
        """For each commit, the paths of each file in which it changed how often the text occurs."""
        options = (
            "--stdin",
            "--always",
            "--root",
            "-r",
            "-z",
            "--raw",
            "--find-renames",
            "-l1000",
            b"-S" + text.encode(),
        )
        names = {commit.path for commit in commits if commit.path}
        names |= {old for commit in commits if commit.path for _, old in self._renames(commit)}
        pathspecs = [b":(literal)" + spelling for name in names for spelling in spellings(name)]
        ids = "".join(f"{commit.id}\n" for commit in commits).encode()
        changes: list[list[str]] | None = None
        with closing(self._git().records("diff-tree", *options, "--", *pathspecs, end=b"\0", stdin=ids)) as fields:
            for field in fields:
                if changes is not None and field.startswith(b":"):
                    changes.append([shown(name) for name in islice(fields, 1 + field.split()[-1].startswith(b"R"))])
                    continue
                if changes is not None:
                    yield changes
                changes = []
        yield changes or []

    def _revisions(self, head: str, query: LogQuery) -> list[str]:
        """The tips first, then what limits the walk."""
        revisions = [head]
        if query.base and query.symmetric:
            revisions = self._git().run("rev-parse", f"{query.base}...{head}").decode().split()
        elif query.base:
            revisions.append(f"^{query.base}")
        return revisions + ([f"--max-age={max(int(query.since.timestamp()), 0)}"] if query.since else [])

    def _pathspecs(self, head: str, path: str) -> list[bytes]:
        """A folder's log leaves out the commits that changed nothing in it but secrets."""
        literal = [b":(literal)" + name for name in spellings(path)]
        found = trees.locate(self.objects, head, path)
        # Git uses the commit-graph only for a single, plain path.
        if (found and not trees.is_folder(found)) or path in self.secrets.allowed:
            return literal
        hidden = (f":(exclude,glob,icase)**/{glob}{below}" for glob in self.secrets.globs for below in ("", "/**"))
        return literal + [pathspec.encode() for pathspec in hidden]

    def _name(self, commit: str, path: str) -> bytes:
        return next(name for name in spellings(path) if self.objects.has(commit, name))

    def _commits(self, *arguments: str | bytes, stdin: bytes = b"") -> Generator[Commit]:
        with closing(self._git().records("rev-list", *_OPTIONS, *arguments, end=b"\0", stdin=stdin)) as fields:
            # A last LF is left over.
            yield from (_commit(*row) for row in zip(*[fields] * len(_FIELDS), strict=False))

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
    """Git puts a path with unusual bytes in quotes, with C's escapes."""
    if name.startswith(b'"'):
        name = _QUOTED.sub(lambda escape: escape[0].decode("unicode_escape").encode("latin-1"), name[1:-1])
    return shown(name)


def _text(field: bytes) -> str:
    text = field[: limits.COMMIT_FIELD_BYTES].decode(errors="replace")
    # The cut may have split a character.
    return text.removesuffix("\ufffd") if len(field) > limits.COMMIT_FIELD_BYTES else text
