"""Searching saved files and repositories."""

import time
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Annotated, Any, Literal, TypeVar

from pydantic import Field

from codekeeper import limits
from codekeeper.answers.budget import Json, clip, cut, size
from codekeeper.answers.files import GET_FILE, file_item, file_row
from codekeeper.answers.modes.query import CLIPPED_QUERY_BYTES, hit_item
from codekeeper.answers.paging import Item, OutOfTime, fill
from codekeeper.answers.ranked import RANKED_HINT
from codekeeper.answers.repos import GET_REPO_FILE, NO_FILE_HINT, revision, short_path
from codekeeper.answers.request import Place, Request, link
from codekeeper.core import repos, search
from codekeeper.core.reach import Bookmark
from codekeeper.core.records import Repo
from codekeeper.core.repos import RepoRef, Revision
from codekeeper.core.search import FoundFile, LineSearch, ResultPosition
from codekeeper.refusal import Refusal
from codekeeper.text.match.query import Hit, Matcher, Words
from codekeeper.tools.framework import tool
from codekeeper.tools.framework.arguments import Glob, ReadArguments, clamped
from codekeeper.tools.framework.modes import ContextLines, MaxResults
from codekeeper.tools.framework.tool import Call
from codekeeper.tools.repos import RefName, place_of, repeat_place

EVERY_REPO = "*"
NAMED_REPOS = 3
APART_HINT = "No line holds these words together. Send regex=true with .* between them, or search for one of them."


class SearchCode(ReadArguments):
    query: str
    language: str | None = Field(None, max_length=limits.LANGUAGE_CHARS)
    limit: Annotated[int, clamped(1, 100)] = 20


@tool.reads("files")
def search_code(call: Call, args: SearchCode) -> Json:
    """Find saved files that hold every word, caseless, in their name, description, tags or text; best first, with
    matching lines. "A quoted phrase" is one word."""
    words, request = Words(args.query), call.request
    place = request.place(str, int, str, int)
    start = ResultPosition(Bookmark.parse(place[0]), *place[1:]) if place else None
    with search.files(call.actor, words, language=args.language, start=start) as results:
        about = {"query": _echo(request, args.query), "total": results.total}
        hint = {} if results.total else {"hint": f"No file has every word. {RANKED_HINT}"}

        def shape(rows: list[Any], more: bool) -> Json:
            return about | {"count": len(rows), "results": rows} | hint

        return _fitted(
            request, fill(request, (_file(request, found) for found in results.found), shape, limit=args.limit)
        )


def _file(request: Request, found: FoundFile) -> Item:
    matches = [
        {"line": hit.line, "snippet": hit.snippet} | ({} if hit.offset is None else {"offset": hit.offset})
        for hit in found.matches
    ]
    file = found.file
    at = found.position
    item = file_item(request, file, file_row(file) | {"matches": matches}, (str(at.as_of), at.tier, at.log, at.event))

    def smaller() -> Iterator[Json]:
        *leaner, named, stub = item.smaller()
        yield from leaner
        if matches:
            lines = [matches[0]["line"], matches[-1]["line"]]
            rest = cut() | {"next": request.aside(GET_FILE, file.id, file_id=file.id, lines=lines)}
            named, stub = named | rest, stub | rest
        yield from (named | {"matches": matches}, named, stub)

    return Item(item.row, item.place, smaller)


class Grep(ReadArguments):
    query: str
    regex: bool = Field(False, description="RE2")
    case_sensitive: bool = False
    whole_word: bool = False
    file_pattern: Glob = None
    output: Literal["lines", "files", "count"] = Field("lines", description="files: a count for each")
    context_lines: ContextLines = 0
    max_results: MaxResults = 50

    def matcher(self, min_chars: int = 1, *, keeps_indentation: bool = False) -> Matcher:
        options = self.model_dump(include={"regex", "case_sensitive", "whole_word"})
        return Matcher(self.query, min_chars=min_chars, keeps_indentation=keeps_indentation, **options)


class SearchRepo(Grep):
    repo: str = Field(description="Or * for all")
    include_vendored: bool = Field(False, description="Such as node_modules")
    ref: RefName = None


@dataclass(frozen=True)
class _SavedFiles:
    found: LineSearch
    # The file and line that this answer starts at. None where earlier answers had all of its results.
    start: tuple[int, int] | None
    prefix = ""
    short = staticmethod(str)

    def place(self, index: int, line: int) -> Place:
        # By name, as files come and go between two calls.
        return (self.found.paths[index], line)

    def where(self, path: str) -> Json:
        return {"file_name": path}

    def read(self, request: Request, path: str, lines: list[int]) -> Json:
        return link(GET_FILE, file_name=path, lines=lines, max_bytes=request.arguments.get("max_bytes"))


@dataclass(frozen=True)
class _Repository:
    """One repository's part of a search. In a search of all, rows and places name the repository."""

    found: LineSearch
    start: tuple[int, int] | None
    repo: Repo
    revision: Revision
    prefix: str = ""
    short = staticmethod(short_path)

    def place(self, index: int, line: int) -> Place:
        return (self.repo.name, self.revision.commit, index, line) if self.prefix else (index, line)

    def where(self, path: str) -> Json:
        return ({"repo": self.repo.name} if self.prefix else {}) | {"path": path}

    def read(self, request: Request, path: str, lines: list[int]) -> Json:
        where = {"repo": self.repo.name, "path": short_path(path), "ref": request.arguments.get("ref")}
        return request.aside(GET_REPO_FILE, self.revision.commit, **where, lines=lines)


_Searched = _SavedFiles | _Repository
_Part = TypeVar("_Part", _SavedFiles, _Repository)


@tool.reads("files")
def grep_files(call: Call, args: Grep) -> Json:
    """Find the lines of all saved files that hold a caseless literal, or match a regex, as rg does."""
    deadline = time.monotonic() + limits.DEADLINE_SECONDS
    name, line = call.request.place(str, int) or ("", 1)
    matcher = args.matcher(keeps_indentation=True)
    with search.saved_lines(call.actor, matcher, deadline, file_pattern=args.file_pattern) as searches:
        parts = [_SavedFiles(found, _resumed(found, name, line)) for found in searches]
        return _answer(call, args, parts, lambda parts: ({"ok": True}, ""))


def _resumed(found: LineSearch, name: str, line: int) -> tuple[int, int] | None:
    """Return where a cursor goes on in one owner's files, or None if earlier answers had all of their results."""
    owner = search.owner_order(found.paths[0])
    if owner < search.owner_order(name):
        return None
    if owner > search.owner_order(name):
        return 0, 1
    index = bisect_left(found.paths, name)
    if index == len(found.paths):
        return None
    return index, line if found.paths[index] == name else 1


@tool.reads("repos")
def search_repo(call: Call, args: SearchRepo) -> Json:
    """Find the lines of a repository that hold a caseless literal, or match a regex; by path, with an exact total."""
    unread: list[str] = []

    def about(parts: list[_Repository]) -> tuple[Json, str]:
        head: Json = {"ok": True, "repo": EVERY_REPO}
        if args.repo != EVERY_REPO:
            head |= {"repo": parts[0].repo.name} | revision(parts[0].revision)
        head["query"] = _echo(call.request, args.query)
        if unread:
            names = ", ".join(unread[:NAMED_REPOS]) + ", …" * (len(unread) > NAMED_REPOS)
            head["warning"] = f"Not searched, as they are empty or not synced yet: {names}"
        return head, "" if args.repo == EVERY_REPO else parts[0].revision.commit

    return _answer(call, args, _repositories(call, args, unread), about)


def _answer(
    call: Call, args: Grep, searches: Iterable[_Part], describe: Callable[[list[_Part]], tuple[Json, str]]
) -> Json:
    """`describe` gives the answer's first keys, and what its cursor is pinned to."""
    limit = args.max_results if args.output == "lines" or "max_results" in args.model_fields_set else None
    parts: list[_Part] = []
    items: list[Item] = []
    stopped_at: Place | None = None
    for part in searches:
        parts.append(part)
        # Taken now, as counting in the next repository may use up the time.
        if part.start and not stopped_at:
            room = None if limit is None or args.output == "count" else limit + 1 - len(items)
            items += islice(_items(call.request, args, part, *part.start), room)
            stopped_at = part.found.scan.stopped_at and part.place(*part.found.scan.stopped_at)
    began_at = next((part.place(*part.start) for part in parts if part.start), None)
    if stopped_at and not items and stopped_at == began_at:
        hint = "The search ran out of time. Try again, as the first is the slowest; or narrow or simplify it."
        raise Refusal("timeout", hint)
    request, (about, pin) = call.request, describe(parts)
    about |= _totals(args, parts)
    if args.output == "count":
        return _fitted(request, about | {"file_count_at_least" if stopped_at else "file_count": len(items)})

    def shape(rows: list[Any], more: bool) -> Json:
        listed = {"count": len(rows), "results": rows} if args.output == "lines" else {"counts": dict(rows)}
        return about | listed | {"truncated": False}

    if stopped_at:
        items.append(OutOfTime(None, stopped_at))
    answer = fill(request, items, shape, pin=pin, limit=limit, limit_reason="max_results")
    return _fitted(request, answer)


def _repositories(call: Call, args: SearchRepo, unread: list[str]) -> Iterator[_Repository]:
    """From the cursor's repository on, and then those before it, which only count. `unread` gets those that fail."""
    deadline = time.monotonic() + limits.DEADLINE_SECONDS
    matcher = args.matcher(min_chars=2)

    def lines(place: RepoRef) -> AbstractContextManager[tuple[Revision, LineSearch]]:
        return search.repo_lines(
            call.actor, place, matcher, deadline, file_pattern=args.file_pattern, include_vendored=args.include_vendored
        )

    if args.repo != EVERY_REPO:
        repo = repos.get(call.actor, args.repo)
        index, line = call.request.place(int, int) or (0, 1)
        place = place_of(call, repo, args.ref)
        with lines(place) as (at, found):
            repeat_place(call, place, at)
            yield _Repository(found, (index, line), repo, at)
        return
    if args.ref:
        raise Refusal("invalid_ref", "With repo=*, each is searched at its default branch. Leave ref out.")
    first, commit, index, line = call.request.place(str, str, int, int) or ("", None, 0, 1)
    for repo in sorted((each.repo for each in repos.listed(call.actor)), key=lambda r: (r.name < first, r.name)):
        start = (index, line) if repo.name == first else (0, 1) if repo.name > first else None
        try:
            with lines(RepoRef(repo, commit=commit if repo.name == first else None)) as (at, found):
                yield _Repository(found, start, repo, at, f"{repo.name}:")
        except Refusal as refusal:
            if repo.name == first or refusal.code not in ("sync_in_progress", "repo_not_mirrored", "ref_not_mirrored"):
                raise
            unread.append(repo.name)


def _totals(args: Grep, parts: Sequence[_Searched]) -> Json:
    total, exact = sum(part.found.scan.total for part in parts), all(part.found.scan.exact for part in parts)
    totals: Json = {"total" if exact else "total_at_least": total}
    if args.file_pattern and not any(part.found.paths for part in parts):
        hides_vendored = isinstance(args, SearchRepo) and not args.include_vendored
        totals["hint"] = NO_FILE_HINT + " Vendored files need include_vendored." * hides_vendored
    elif exact and not total and not args.regex and len(args.query.split()) > 1:
        totals["hint"] = APART_HINT
    return totals


def _items(request: Request, args: Grep, part: _Searched, index: int, line: int) -> Iterator[Item]:
    if args.output == "lines":
        hits = part.found.scan.hits(index=index, line=line, context=args.context_lines)
        return (_line(request, part, number, hit) for number, hit in hits)
    return (_count(part, number, count) for number, count in part.found.scan.counts(index=index))


def _count(part: _Searched, index: int, count: int) -> Item:
    path = part.found.paths[index]
    return Item((part.prefix + path, count), part.place(index, 1), lambda: [(part.prefix + part.short(path), count)])


def _line(request: Request, part: _Searched, index: int, hit: Hit) -> Item:
    path, with_context = part.found.paths[index], "context_lines" in request.arguments
    read = partial(part.read, request, path)
    item = hit_item(hit, part.place(index, hit.line), with_context=with_context, read_lines=read, **part.where(path))

    def smaller() -> Iterator[Json]:
        unshortened, *stubs = item.smaller()
        yield unshortened
        yield from (form | part.where(part.short(path)) for form in (unshortened, *stubs))

    return Item(item.row, item.place, smaller)


def _echo(request: Request, query: str) -> str:
    """`next` has to repeat the query whole, so one that is long for this budget is not shown twice."""
    return query if size(query) <= request.budget // 4 else clip(query, CLIPPED_QUERY_BYTES)


def _fitted(request: Request, answer: Json) -> Json:
    if not request.fits(answer):
        hint = "The query and its filters leave no room for an answer within this budget. Shorten them."
        raise Refusal("query_too_long", hint, max=limits.QUERY_CHARS)
    return answer
