"""These tools show a repository's branches and tags, its commits, what changed between two of them, and blame."""

import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Annotated, Any, Literal

from pydantic import Field

from codekeeper import limits
from codekeeper.answers.budget import Json, clip, cut, timestamp
from codekeeper.answers.document import Document
from codekeeper.answers.modes.outline import OneSymbol
from codekeeper.answers.modes.text import LineRange
from codekeeper.answers.paging import Excerpt, Item, OutOfTime, fill, resumed_offset
from codekeeper.answers.repos import (
    ECHOED_BYTES,
    GET_REPO_FILE,
    NO_FILE_HINT,
    Patches,
    RepoFileEnvelope,
    revision,
    short_path,
    short_ref,
)
from codekeeper.answers.request import Place, Request
from codekeeper.clock import parse_moment
from codekeeper.core import repo_diffs, repo_history, repos
from codekeeper.core.records import Commit, FileChange, LogQuery, Patch, Ref
from codekeeper.core.repos import RepoRef, Revision
from codekeeper.refusal import Refusal
from codekeeper.tools.blanks import blank_means
from codekeeper.tools.framework import tool
from codekeeper.tools.framework.arguments import Glob, Lines, ReadArguments, clamped, invalid_arguments
from codekeeper.tools.framework.modes import Title, check_modes
from codekeeper.tools.framework.tool import Call
from codekeeper.tools.repos import RefName, place_of, repeat_path, repeat_place

REPO_LOG = "codekeeper_repo_log"
DIVERGED_HINT = "base is no ancestor of head, so its own changes show as undone. merge_base=true shows only head's."


class ListRepoRefs(ReadArguments):
    """These arguments name the repository whose branches and tags to list."""

    repo: str
    limit: Annotated[int, clamped(1, 1_000)] = 100


@tool.reads("repos")
def list_repo_refs(call: Call, args: ListRepoRefs) -> Json:
    """List a repository's branches and tags, newest first."""
    repo = repos.get(call.actor, args.repo)
    refs, default = repo_history.refs(call.actor, repo)
    if default:
        default = clip(default, ECHOED_BYTES)
    about = {"ok": True, "repo": repo.name, "default_branch": default}

    def shape(rows: list[Any], more: bool) -> Json:
        return about | {"count": len(rows), "total": len(refs), "refs": rows}

    # A place is a time and a count within it, so that refs which come and go between pages move no other.
    time_from, skip = call.request.place(int, int) or (None, 0)

    def items() -> Iterator[Item]:
        for seconds, group in groupby(refs, key=lambda ref: max(int(ref.time.timestamp()), 0)):
            for number, ref in enumerate(group):
                if time_from is None or seconds < time_from or (seconds == time_from and number >= skip):
                    yield _ref_item(ref, (seconds, number))

    return fill(call.request.changed(repo=repo.name), items(), shape, limit=args.limit)


def _ref_item(ref: Ref, place: tuple[int, int]) -> Item:
    row = {"name": ref.name, "kind": ref.kind, "commit": ref.commit, "time": timestamp(ref.time)}
    return Item(row, place, lambda: [row | {"name": clip(ref.name, ECHOED_BYTES)} | cut()])


class RepoLog(ReadArguments):
    """These arguments say where a log starts and ends, and which of its commits to list."""

    repo: str
    ref: RefName = None
    path: str = Field("", description="Only commits that changed this file or folder")
    base: str | None = Field(None, description="Leave out what it reaches; or a..b")
    query: Title | None = Field(None, description="In the message")
    author: Title | None = None
    since: str | None = Field(None, description="ISO date")
    until: str | None = None
    changed: Title | None = Field(None, description="Text added or removed (git -S)")
    lines: Lines | None = Field(None, description="[first,last] of path (git -L)")
    symbol: Title | None = Field(None, description="A definition in path")
    oneline: bool = False
    no_merges: bool = False
    limit: Annotated[int, clamped(1, 200)] = 20
    part: Literal["commits", "message"] = Field("commits", description="message: all of ref's")


@tool.reads("repos")
def repo_log(call: Call, args: RepoLog) -> Json:
    """List a repository's commits, newest first, following a file's renames. oneline is cheapest."""
    deadline = time.monotonic() + limits.DEADLINE_SECONDS
    if "\0" in (args.changed or ""):
        raise invalid_arguments([{"loc": ["changed"], "msg": "cannot hold NUL"}])
    repo = repos.get(call.actor, args.repo)
    # A place counts the commits that were looked at, selected or not. It also pins the base.
    if args.base is not None and args.part == "commits":
        first, pinned_base = call.request.place(int, str) or (0, None)
    else:
        (first,) = call.request.place(int) or (0,)
        pinned_base = None
    ends = repo_history.log_range(call.actor, place_of(call, repo, args.ref), args.base, pinned_base)
    head = ends.head
    query = LogQuery(args.path)
    skip = 0
    if args.part == "commits":
        skip = first
        head, lines = _chosen_lines(call, head, args)
        query = LogQuery(
            path=args.path,
            base=ends.base.commit if ends.base else None,
            symmetric=ends.symmetric,
            message=args.query,
            author=args.author,
            since=parse_moment("since", args.since) if args.since else None,
            until=parse_moment("until", args.until, "23:59:59") if args.until else None,
            changed=args.changed,
            lines=lines,
            no_merges=args.no_merges,
        )

    with repo_history.log(call.actor, head, query, skip=skip, deadline=deadline) as log:
        repeat_place(call, head, log.revision)
        if ends.base and ends.symmetric:
            call.repeat(base=f"{short_ref(ends.base)}...{short_ref(log.revision)}", ref=None)
        elif ends.base:
            call.repeat(base=short_ref(ends.base))
        # Only a path that is still there can be found again by its abbreviation.
        if log.path_exists or short_path(log.path) == log.path:
            repeat_path(call, log.path)
        about = {"ok": True, "repo": repo.name} | revision(log.revision)
        if args.part == "message":
            return _message(call.request, about, next(filter(None, log.commits)), log.revision.commit)
        answer = _log(call.request, about, replace(query, path=log.path), log.commits, first, args)
    if not call.request.fits(answer):
        if args.query or args.author or args.changed or args.symbol:
            raise Refusal(
                "query_too_long", "The filters leave no room for an answer. Shorten them.", max=limits.QUERY_CHARS
            )
        raise Refusal("path_too_long", "This path leaves no room for an answer. Give a folder that held it.")
    return answer


def _chosen_lines(call: Call, head: RepoRef, args: "RepoLog | RepoBlame") -> tuple[RepoRef, tuple[int, int] | None]:
    """Return the first and last line that `lines` or `symbol` means, and the place at which they hold."""
    check_modes({name for name in ("lines", "symbol") if getattr(args, name) is not None})
    if args.lines is not None:
        chosen = LineRange.parse(args.lines)
        return head, (chosen.first, chosen.last)
    if args.symbol is None:
        return head, None

    source = repo_history.source(call.actor, head, args.path)
    commit = source.revision.commit
    bare = RepoFileEnvelope({}, lossy=False, is_published=False)
    locator = {"repo": head.repo.name, "path": short_path(source.path), "ref": short_ref(source.revision)}
    outliner = call.actor.runtime.outliner
    document = Document(source.path, source.text, [bare], bare, GET_REPO_FILE, locator, commit, outliner)
    start, end = OneSymbol(args.symbol).span(document, call.request)
    lines = source.text.lines
    return replace(head, commit=commit), (lines.at(start), lines.at(max(end - 1, start)))


def _log(
    request: Request, about: Json, query: LogQuery, commits: Iterator[Commit | None], first: int, args: RepoLog
) -> Json:
    """List the commits. None among them stands for one that was looked at, and not selected."""
    base = (query.base,) if query.base else ()

    def items() -> Iterator[Item]:
        index = first
        try:
            for commit in commits:
                if commit:
                    yield _commit_item(request, commit, (index, *base), query.path, oneline=args.oneline)
                index += 1
        except Refusal as refusal:
            if refusal.code != "timeout":
                raise
            if index == first:
                raise Refusal("timeout", "The log ran out of time. Narrow it with path, base or since.") from None
            yield OutOfTime(None, (index, *base))

    def shape(rows: list[Any], more: bool) -> Json:
        return about | {"count": len(rows), "commits": rows}

    return fill(request, items(), shape, pin=about["resolved_commit"], limit=args.limit)


def _commit_item(request: Request, commit: Commit, place: Place, path: str, *, oneline: bool) -> Item:
    row: Json = {"commit": commit.id}
    if oneline:
        row |= {"time": timestamp(commit.time), "subject": commit.subject}
    else:
        row |= {"parents": list(commit.parents), "author": commit.author, "email": commit.email}
        row |= {"time": timestamp(commit.time), "message": commit.message} | _clipping(commit)
    if commit.path and commit.path != path:
        row["path"] = short_path(commit.path)

    def smaller() -> Iterator[Json]:
        message = request.aside(request.tool, commit.id, repo=request.arguments["repo"], ref=commit.id, part="message")
        clipped = {key: clip(row[key], ECHOED_BYTES) for key in ("author", "email", "message", "subject") if key in row}
        yield row | clipped | cut() | {"next": message}
        yield {"commit": commit.id} | cut() | {"next": message}

    return Item(row, place, smaller)


def _message(request: Request, about: Json, commit: Commit, pin: str) -> Json:
    frame = about | {"commit": commit.id} | _clipping(commit)
    excerpt = Excerpt(commit.message, 0, len(commit.message), resumed_offset(request))
    return excerpt.fit(request, lambda text: frame | {"message": text}, pin=pin, at_line_end=True)


def _clipping(commit: Commit) -> Json:
    return {"clipped_at_bytes": limits.COMMIT_FIELD_BYTES} if commit.truncated else {}


class RepoDiff(ReadArguments):
    """These arguments name the two sides of a diff, and which files to show in how much detail."""

    keeps_blank = frozenset({"context_lines"})

    repo: str
    base: str | None = Field(None, description="A ref, a..b or a...b")
    head: str | None = None
    commit: str | None = Field(None, description="Against its parent")
    merge_base: bool = Field(False, description="Only head's changes")
    output: Literal["patch", "stat"] = "patch"
    path: str = Field("", description="A file or folder")
    file_pattern: Glob = None
    context_lines: Annotated[int, blank_means(3), clamped(0, 100)] = 3


@tool.reads("repos")
def repo_diff(call: Call, args: RepoDiff) -> Json:
    """The files that differ between base and head, with counts, and the patch. Each defaults to the default branch.
    Start with output=stat."""
    deadline = time.monotonic() + limits.DEADLINE_SECONDS
    repo = repos.get(call.actor, args.repo)
    with repo_diffs.compare(
        call.actor,
        repo,
        args.base,
        args.head,
        commit=args.commit,
        merge_base=args.merge_base,
        path=args.path,
        pin=call.pinned,
    ) as compared:
        head = compared.head
        changes = compared.matching(args.file_pattern)
        repeat_path(call, compared.path)
        about: Json = {"ok": True, "repo": repo.name} | _sides(compared.base, head)
        call.repeat(repo=repo.name)
        _repeat_sides(call, args, about["base"], about["head"])
        if args.commit and not call.request.cursor:
            (commit,) = repo_history.commits(call.actor, RepoRef(repo, commit=head.commit), LogQuery(), limit=1)
            about |= _opening_message(call.request, commit)
        if not changes and args.file_pattern and compared.changes:
            about["hint"] = NO_FILE_HINT
        elif not call.request.cursor and compared.has_diverged():
            about["hint"] = DIVERGED_HINT

        def patch_of(change: FileChange) -> Patch:
            return compared.patch_of(change, args.context_lines)

        answer = Patches(call.request, about, compared.pin, changes, patch_of, args.output == "stat").answer(deadline)
    if not call.request.fits(answer):
        raise Refusal(
            "query_too_long", "file_pattern leaves no room for an answer. Shorten it.", max=limits.QUERY_CHARS
        )
    return answer


def _sides(base: Revision | None, head: Revision) -> Json:
    """Return the keys that name the two sides of a diff. A first commit has no base."""
    sides = {"base": None, "head": short_ref(head), "base_commit": None, "head_commit": head.commit}
    if base:
        sides |= {"base": short_ref(base), "base_commit": base.commit}
    return sides


def _repeat_sides(call: Call, args: RepoDiff, base: str | None, head: str) -> None:
    """Have `next` name the two sides by these short refs, in the arguments and the form in which they were sent."""
    if args.base and "..." in args.base:
        call.repeat(base=f"{base}...{head}")
    elif args.base and ".." in args.base:
        call.repeat(base=f"{base}..{head}")
    elif args.base:
        call.repeat(base=base)
    if args.head:
        call.repeat(head=head)
    if args.commit:
        call.repeat(commit=head)


def _opening_message(request: Request, commit: Commit) -> Json:
    """Return a commit's message for the first page of its diff. The rest of a long one is a call away."""
    shown = clip(commit.message, request.budget // 8)
    if shown == commit.message:
        return {"message": shown}
    whole = request.aside(REPO_LOG, commit.id, repo=request.arguments["repo"], ref=commit.id, part="message")
    return {"message": shown, "whole_message": whole}


class RepoBlame(ReadArguments):
    """These arguments name a repository's file, and perhaps the lines or the symbol to blame."""

    repo: str
    path: str
    ref: RefName = None
    lines: Lines | None = Field(None, description="[first,last]")
    symbol: Title | None = Field(None, description="A definition")


@tool.reads("repos")
def repo_blame(call: Call, args: RepoBlame) -> Json:
    """The commit that last changed each line of a file, or of its lines or symbol."""
    deadline = time.monotonic() + limits.DEADLINE_SECONDS
    repo = repos.get(call.actor, args.repo)
    head, lines = _chosen_lines(call, place_of(call, repo, args.ref), args)
    (resume_at,) = call.request.place(int) or (None,)
    found = repo_history.blame(call.actor, head, args.path, lines, resume_at=resume_at, deadline=deadline)
    repeat_place(call, head, found.revision)
    call.repeat(path=short_path(found.path), symbol=None)
    if lines:
        call.repeat(lines=list(found.lines))
    blame = found.blame
    last = found.lines[1]
    about = {"ok": True, "repo": repo.name} | revision(found.revision)

    def shape(rows: list[Any], more: bool) -> Json:
        commits = {row["commit"]: blame.commits[row["commit"]] for row in rows}
        return about | {"ranges": rows, "commits": {key: _blamed(commit) for key, commit in commits.items()}}

    items = [Item({"lines": [start, end], "commit": commit}, (start,)) for start, end, commit in blame.ranges]
    if blame.stopped_at and blame.stopped_at <= last:
        items.append(OutOfTime(None, (blame.stopped_at,)))
    return fill(call.request, items, shape, pin=found.revision.commit)


def _blamed(commit: Commit) -> Json:
    return {
        "author": clip(commit.author, ECHOED_BYTES),
        "time": timestamp(commit.time),
        "subject": clip(commit.subject, ECHOED_BYTES),
    }
