"""A repository's branches and tags, its commits, and what changed between two of them."""

import time
from collections.abc import Iterator
from functools import partial
from itertools import groupby
from typing import Annotated, Any, Literal

from pydantic import Field

from codekeeper import limits
from codekeeper.answers.budget import Json, clip, cut, size, timestamp
from codekeeper.answers.paging import Excerpt, Item, fill, resumed_offset
from codekeeper.answers.repos import ECHOED_BYTES, Patches, revision, short_path, short_ref
from codekeeper.answers.request import Request
from codekeeper.core import repos
from codekeeper.core.records import Commit, Ref
from codekeeper.refusal import Refusal
from codekeeper.tools.framework import tool
from codekeeper.tools.framework.arguments import ReadArguments, clamped
from codekeeper.tools.framework.tool import Call
from codekeeper.tools.repos import RefName, opened_at, repeat_path


class ListRepoRefs(ReadArguments):
    repo: str
    limit: Annotated[int, clamped(1, 1_000)] = 100


@tool.reads("repos")
def list_repo_refs(call: Call, args: ListRepoRefs) -> Json:
    """List a repository's branches and tags, newest first."""
    repo = repos.get(call.actor, args.repo)
    with repos.opened(call.actor, repo) as repository:
        refs, default = repository.refs, repository.default_branch
    about = {"ok": True, "repo": repo.name, "default_branch": default and clip(default, ECHOED_BYTES)}

    def shape(rows: list[Any], more: bool) -> Json:
        return about | {"count": len(rows), "total": len(refs), "refs": rows}

    # A place is a time and a count within it, so that refs which come and go between pages move no other.
    time_from, skip = call.request.place(int, int) or (None, 0)
    items = (
        _ref_item(ref, (seconds, number))
        for seconds, group in groupby(refs, key=lambda ref: max(int(ref.time.timestamp()), 0))
        for number, ref in enumerate(group)
        if time_from is None or (-seconds, number) >= (-time_from, skip)
    )
    return fill(call.request.changed(repo=repo.name), items, shape, limit=args.limit)


def _ref_item(ref: Ref, place: tuple[int, int]) -> Item:
    row = {"name": ref.name, "kind": ref.kind, "commit": ref.commit, "time": timestamp(ref.time)}
    return Item(row, place, lambda: [row | {"name": clip(ref.name, ECHOED_BYTES)} | cut()])


class RepoLog(ReadArguments):
    repo: str
    ref: RefName = None
    path: str = Field("", description="Only commits that changed this file or folder")
    limit: Annotated[int, clamped(1, 200)] = 20
    part: Literal["commits", "message"] = "commits"


@tool.reads("repos")
def repo_log(call: Call, args: RepoLog) -> Json:
    """List a repository's commits, newest first. To see what one changed, give repo_diff its parent as base."""
    repo = repos.get(call.actor, args.repo)
    with opened_at(call, repo, args.ref) as snapshot:
        path = snapshot.real(args.path)
        # Only a path that is still there can be found again by its abbreviation.
        if snapshot.spelt_out(short_path(path)) == path:
            repeat_path(call, path)
        about = {"ok": True, "repo": repo.name} | revision(snapshot)
        if args.part == "message":
            return _message(call.request, about, snapshot.log(args.path, limit=1)[0], snapshot.commit)
        (skip,) = call.request.place(int) or (0,)
        commits = snapshot.log(args.path, skip=skip, limit=args.limit + 1)

    def shape(rows: list[Any], more: bool) -> Json:
        return about | {"count": len(rows), "commits": rows}

    items = (_commit_item(call.request, commit, index) for index, commit in enumerate(commits, skip))
    answer = fill(call.request, items, shape, pin=snapshot.commit, limit=args.limit)
    if size(answer) > call.request.budget:
        raise Refusal("path_too_long", "This path leaves no room for an answer. Give a folder that held it.")
    return answer


def _commit_item(request: Request, commit: Commit, index: int) -> Item:
    row = {
        "commit": commit.id,
        "parents": list(commit.parents),
        "author": commit.author,
        "email": commit.email,
        "time": timestamp(commit.time),
        "message": commit.message,
    } | _clipping(commit)

    def smaller() -> Iterator[Json]:
        message = request.aside(request.tool, commit.id, repo=request.arguments["repo"], ref=commit.id, part="message")
        clipped = {key: clip(str(row[key]), ECHOED_BYTES) for key in ("author", "email", "message")}
        yield row | clipped | cut() | {"next": message}
        yield {"commit": commit.id} | cut() | {"next": message}

    return Item(row, (index,), smaller)


def _message(request: Request, about: Json, commit: Commit, pin: str) -> Json:
    frame = about | {"commit": commit.id} | _clipping(commit)
    excerpt = Excerpt(commit.message, 0, len(commit.message), resumed_offset(request))
    return excerpt.fit(request, lambda text: frame | {"message": text}, pin=pin, at_line_end=True)


def _clipping(commit: Commit) -> Json:
    return {"clipped_at_bytes": limits.COMMIT_FIELD_BYTES} if commit.truncated else {}


class RepoDiff(ReadArguments):
    repo: str
    base: RefName = None
    head: str | None = None
    path: str = Field("", description="A file or folder")


@tool.reads("repos")
def repo_diff(call: Call, args: RepoDiff) -> Json:
    """The files that differ between base and head, with counts, and the patch. Each defaults to the default branch."""
    deadline = time.monotonic() + limits.DEADLINE_SECONDS
    repo = repos.get(call.actor, args.repo)
    with repos.opened(call.actor, repo) as repository:
        if call.request.cursor:
            old, _, new = call.request.cursor.pin.partition(" ")
            base, head = repository.pinned(old, ref=args.base), repository.pinned(new, ref=args.head)
        else:
            base, head = repository.resolve(args.base), repository.resolve(args.head)
        changes = head.changes(base, args.path)
        repeat_path(call, head.real(base.real(args.path)))
        names = {"base": short_ref(base), "head": short_ref(head)}
        request = call.request.changed(repo=repo.name, **{side: names[side] for side in names if getattr(args, side)})
        about = {"ok": True, "repo": repo.name} | names | {"base_commit": base.commit, "head_commit": head.commit}
        pin = f"{base.commit} {head.commit}"
        return Patches(request, about, pin, changes, partial(repos.patch, call.actor, head)).answer(deadline)
