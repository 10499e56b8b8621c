"""This module gives the refs, log and blame of a mirrored repository as plain records."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from itertools import islice

from codekeeper.core import repos
from codekeeper.core.actors import Actor
from codekeeper.core.repos import RepoRef, Revision
from codekeeper.git import Blame, Commit, LogQuery, Ref, Snapshot, split_range
from codekeeper.refusal import Refusal
from codekeeper.store.admin.repos import Repo
from codekeeper.text.content import Content


@dataclass(frozen=True)
class LogRange:
    """A log runs from `head` back to `base`. If it is `symmetric`, it has the commits of either end alone."""

    head: RepoRef
    base: Revision | None
    symmetric: bool


@dataclass(frozen=True)
class CommitLog:
    """A log is read while it is open. `commits` has None for each commit that was looked at and not selected."""

    revision: Revision
    # As the repository spells it.
    path: str
    # Whether anything has that path at the revision. A log may be that of a deleted file.
    path_exists: bool
    commits: Iterator[Commit | None]


@dataclass(frozen=True)
class FileBlame:
    """A file's blame names the commit that last changed each of the `lines` that were asked for."""

    revision: Revision
    path: str
    lines: tuple[int, int]
    blame: Blame


@dataclass(frozen=True)
class RepoSource:
    """A source is the text of a file at a revision."""

    revision: Revision
    path: str
    text: Content


def refs(actor: Actor, repo: Repo) -> tuple[tuple[Ref, ...], str | None]:
    """Return the branches and tags, newest first, and the name of the default branch."""
    with repos.opened(actor, repo) as repository:
        return repository.refs, repository.default_branch


def log_range(actor: Actor, head: RepoRef, base: str | None, base_commit: str | None = None) -> LogRange:
    """Resolve the start of a log. `base` may be a range, and `base_commit` is what it was in an earlier read."""
    start, end, symmetric = split_range(base, head.ref)
    head = replace(head, ref=end)
    if start is None:
        return LogRange(head, None, symmetric)
    with repos.snapshot_at(actor, RepoRef(head.repo, start, base_commit)) as snapshot:
        return LogRange(head, Revision.of(snapshot), symmetric)


@contextmanager
def log(
    actor: Actor, head: RepoRef, query: LogQuery, *, skip: int = 0, deadline: float | None = None
) -> Iterator[CommitLog]:
    """Open the log of a query, newest first, after `skip` commits. Git walks only as far as the log is read."""
    with repos.snapshot_at(actor, head) as snapshot:
        path = snapshot.real(query.path)
        lines = query.lines
        if lines:
            lines = _within_file(snapshot, path, lines)
        path_exists = snapshot.find(path) is not None or snapshot.folder(path) is not None
        with closing(snapshot.walk(replace(query, path=path, lines=lines), skip=skip, deadline=deadline)) as commits:
            yield CommitLog(Revision.of(snapshot), path, path_exists, commits)


def commits(actor: Actor, head: RepoRef, query: LogQuery, *, skip: int = 0, limit: int) -> list[Commit]:
    """Return up to `limit` commits of a log."""
    with log(actor, head, query, skip=skip) as opened:
        return list(islice(filter(None, opened.commits), limit))


def blame(
    actor: Actor,
    head: RepoRef,
    path: str,
    lines: tuple[int, int] | None = None,
    *,
    resume_at: int | None = None,
    deadline: float | None = None,
) -> FileBlame:
    """Find the commit that last changed each of these lines, or of all. `resume_at` is a line to go on from."""
    with repos.snapshot_at(actor, head) as snapshot:
        path = snapshot.entry(path).path
        if lines:
            lines = _within_file(snapshot, path, lines)
        first, last = lines or (1, snapshot.line_count(path))
        if resume_at is not None:
            if not first <= resume_at <= last:
                raise Refusal("invalid_cursor", "This cursor is outside the lines. Start again without it.")
            lines = (resume_at, last)
        return FileBlame(Revision.of(snapshot), path, (first, last), snapshot.blame(path, lines, deadline))


def source(actor: Actor, head: RepoRef, path: str) -> RepoSource:
    """Read a file in order to find the lines of one of its symbols."""
    with repos.snapshot_at(actor, head) as snapshot:
        entry = snapshot.entry(path)
        text = repos.text(actor, snapshot, entry)
        if text is None:
            raise Refusal("not_text", "This file is not text, so it has no symbols.")
        return RepoSource(Revision.of(snapshot), entry.path, text)


def _within_file(snapshot: Snapshot, path: str, lines: tuple[int, int]) -> tuple[int, int]:
    """End a range at the file's last line. One that starts past it is refused later."""
    first, last = lines
    return first, max(min(last, snapshot.line_count(path)), first)
