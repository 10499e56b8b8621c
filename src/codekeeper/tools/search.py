"""Searching saved files and repositories."""

import time
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import Field

from codekeeper import limits
from codekeeper.answers.budget import Json, clip, cut, size
from codekeeper.answers.files import GET_FILE, file_item, file_row
from codekeeper.answers.modes.query import CLIPPED_QUERY_BYTES, hit_item
from codekeeper.answers.paging import Item, fill
from codekeeper.answers.repos import GET_REPO_FILE, revision, short_path
from codekeeper.answers.request import Request
from codekeeper.core import repos, search
from codekeeper.core.search import Found, Position
from codekeeper.refusal import Refusal
from codekeeper.text.match.query import Hit, Matcher, Words
from codekeeper.tools.framework import tool
from codekeeper.tools.framework.arguments import ReadArguments, clamped
from codekeeper.tools.framework.modes import ContextLines, MaxResults
from codekeeper.tools.framework.tool import Call
from codekeeper.tools.repos import Glob, RefName, opened_at


class SearchCode(ReadArguments):
    query: str
    language: str | None = Field(None, max_length=limits.LANGUAGE_CHARS)
    limit: Annotated[int, clamped(1, 100)] = 20


@tool.reads("files")
def search_code(call: Call, args: SearchCode) -> Json:
    """Find saved files that hold every word, caseless, in their name, description, tags or text; best first, with
    matching lines. "A quoted phrase" is one word."""
    words, request = Words(args.query), call.request
    start = Position(*place) if (place := request.place(int, int, int)) else None
    with search.files(call.actor, words, language=args.language, start=start) as results:
        about = {"query": _echo(request, args.query), "total": results.total}

        def shape(rows: list[Any], more: bool) -> Json:
            return about | {"count": len(rows), "results": rows}

        return _fitted(
            request, fill(request, (_file(request, found) for found in results.found), shape, limit=args.limit)
        )


def _file(request: Request, found: Found) -> Item:
    matches = [
        {"line": hit.line, "snippet": hit.snippet} | ({} if hit.offset is None else {"offset": hit.offset})
        for hit in found.matches
    ]
    file = found.file
    item = file_item(request, file, file_row(file) | {"matches": matches}, found.position)

    def smaller() -> Iterator[Json]:
        *leaner, named, stub = item.smaller()
        yield from leaner
        if matches:
            lines = [matches[0]["line"], matches[-1]["line"]]
            rest = cut() | {"next": request.aside(GET_FILE, file.id, file_id=file.id, lines=lines)}
            named, stub = named | rest, stub | rest
        yield from (named | {"matches": matches}, named, stub)

    return Item(item.row, item.place, smaller)


class SearchRepo(ReadArguments):
    repo: str
    query: str
    regex: bool = Field(False, description=r"RE2; \pL is any letter")
    case_sensitive: bool = False
    file_pattern: Glob = None
    context_lines: ContextLines = 0
    max_results: MaxResults = 50
    include_vendored: bool = False
    ref: RefName = None


@tool.reads("repos")
def search_repo(call: Call, args: SearchRepo) -> Json:
    """Find the lines of a repository that hold a caseless literal, or match a regex; by path, with an exact total."""
    deadline = time.monotonic() + limits.DEADLINE_SECONDS
    matcher = Matcher(args.query, regex=args.regex, case_sensitive=args.case_sensitive, min_chars=2)
    repo = repos.get(call.actor, args.repo)
    index, line = start = call.request.place(int, int) or (0, 1)
    with opened_at(call, repo, args.ref) as snapshot:
        found = search.repo_lines(
            call.actor,
            repo,
            snapshot,
            matcher,
            deadline,
            file_pattern=args.file_pattern,
            include_vendored=args.include_vendored,
        )
    request, scan = call.request, found.scan
    about = {"ok": True, "repo": repo.name} | revision(snapshot) | {"query": _echo(request, args.query)}
    total = {"total" if scan.exact else "total_at_least": scan.total}

    def shape(rows: list[Any], more: bool) -> Json:
        return about | {"count": len(rows)} | total | {"results": rows, "truncated": False}

    hits = scan.hits(index=index, line=line, context=args.context_lines)
    items = (_line(request, snapshot.commit, found.paths[number], number, hit) for number, hit in hits)
    answer = fill(
        request,
        items,
        shape,
        pin=snapshot.commit,
        limit=args.max_results,
        limit_reason="max_results",
        stopped_at=lambda: scan.stopped_at,
    )
    if scan.stopped_at == start:
        hint = "The search ran out of time. Try again, as the first at a ref is the slowest; or narrow or simplify it."
        raise Refusal("timeout", hint)
    return _fitted(request, answer)


def _line(request: Request, commit: str, path: str, index: int, hit: Hit) -> Item:
    short = short_path(path)

    def read_lines(lines: list[int]) -> Json:
        where = {"repo": request.arguments["repo"], "path": short, "ref": request.arguments.get("ref")}
        return request.aside(GET_REPO_FILE, commit, **where, lines=lines)

    with_context = "context_lines" in request.arguments
    item = hit_item(hit, (index, hit.line), with_context=with_context, read_lines=read_lines, path=path)

    def smaller() -> Iterator[Json]:
        unshortened, *stubs = item.smaller()
        yield unshortened
        yield from (form | {"path": short} for form in (unshortened, *stubs))

    return Item(item.row, item.place, smaller)


def _echo(request: Request, query: str) -> str:
    """`next` has to repeat the query whole, so one that is long for this budget is not shown twice."""
    return query if size(query) <= request.budget // 4 else clip(query, CLIPPED_QUERY_BYTES)


def _fitted(request: Request, answer: Json) -> Json:
    if size(answer) > request.budget:
        hint = "The query and its filters leave no room for an answer within this budget. Shorten them."
        raise Refusal("query_too_long", hint, max=limits.QUERY_CHARS)
    return answer
