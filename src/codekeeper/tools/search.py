"""These tools find exact words and patterns in saved files and repositories."""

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
from codekeeper.answers.modes.query import CLIPPED_QUERY_BYTES, hit_item, hit_row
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
    """These arguments hold the words that a saved file must have."""

    query: str
    language: str | None = Field(None, max_length=limits.LANGUAGE_CHARS)
    limit: Annotated[int, clamped(1, 100)] = 20


@tool.reads("files")
def search_code(call: Call, args: SearchCode) -> Json:
    """Find saved files that hold every word, caseless, in their name, description, tags or text; best first, with
    matching lines. "A quoted phrase" is one word."""
    words = Words(args.query)
    request = call.request
    start = None
    place = request.place(str, int, str, int)
    if place:
        as_of, tier, log, event = place
        start = ResultPosition(Bookmark.parse(as_of), tier, log, event)
    with search.files(call.actor, words, language=args.language, start=start) as results:
        about = {"query": _echo(request, args.query), "total": results.total}

        def shape(rows: list[Any], more: bool) -> Json:
            answer = about | {"count": len(rows), "results": rows}
            if not results.total:
                answer["hint"] = f"No file has every word. {RANKED_HINT}"
            return answer

        items = (_file(request, found) for found in results.found)
        return _fitted(request, fill(request, items, shape, limit=args.limit))


def _file(request: Request, found: FoundFile) -> Item:
    """Return the item for a file with its matching lines. It gives up its labels before it gives up those."""
    matches = [hit_row(hit) for hit in found.matches]
    file = found.file
    at = found.position
    item = file_item(request, file, file_row(file) | {"matches": matches}, (str(at.as_of), at.tier, at.log, at.event))

    def smaller() -> Iterator[Json]:
        *leaner, named, stub = item.smaller()
        yield from leaner
        if matches:
            lines = [matches[0]["line"], matches[-1]["line"]]
            rest = cut() | {"next": request.aside(GET_FILE, file.id, file_id=file.id, lines=lines)}
            named = named | rest
            stub = stub | rest
        yield from (named | {"matches": matches}, named, stub)

    return Item(item.row, item.place, smaller)


class Grep(ReadArguments):
    """These arguments hold a pattern, and say what to show of the lines that match it."""

    query: str
    regex: bool = Field(False, description="RE2")
    case_sensitive: bool = False
    whole_word: bool = False
    file_pattern: Glob = None
    output: Literal["lines", "files", "count"] = Field("lines", description="files: a count for each")
    context_lines: ContextLines = 0
    max_results: MaxResults = 50

    def matcher(self, min_chars: int = 1, *, keeps_indentation: bool = False) -> Matcher:
        """Return the matcher for the query and its options."""
        options = self.model_dump(include={"regex", "case_sensitive", "whole_word"})
        return Matcher(self.query, min_chars=min_chars, keeps_indentation=keeps_indentation, **options)


class SearchRepo(Grep):
    """These arguments name the repository to search, or all of them."""

    repo: str = Field(description="Or * for all")
    include_vendored: bool = Field(False, description="Such as node_modules")
    ref: RefName = None


@dataclass(frozen=True)
class _SavedFiles:
    """This is the part of a search that covers one owner's saved files."""

    found: LineSearch
    # The file and line that this answer starts at. None where earlier answers had all of its results.
    start: tuple[int, int] | None
    prefix = ""
    short = staticmethod(str)

    def place(self, index: int, line: int) -> Place:
        """Return the place of a line. It holds the file's name, as files come and go between two calls."""
        return (self.found.paths[index], line)

    def where(self, path: str) -> Json:
        """Return the keys that name a file in a row."""
        return {"file_name": path}

    def read(self, request: Request, path: str, lines: list[int]) -> Json:
        """Return the call that reads these lines of a file."""
        return link(GET_FILE, file_name=path, lines=lines, max_bytes=request.arguments.get("max_bytes"))


@dataclass(frozen=True)
class _RepoFiles:
    """This is one repository's part of a search. In a search of all, it has a `prefix`, and rows and places name it."""

    found: LineSearch
    start: tuple[int, int] | None
    repo: Repo
    revision: Revision
    prefix: str = ""
    short = staticmethod(short_path)

    def place(self, index: int, line: int) -> Place:
        """Return the place of a line. It holds the file's index, which is fixed within a commit."""
        if self.prefix:
            return (self.repo.name, self.revision.commit, index, line)
        return (index, line)

    def where(self, path: str) -> Json:
        """Return the keys that name a file in a row."""
        if self.prefix:
            return {"repo": self.repo.name, "path": path}
        return {"path": path}

    def read(self, request: Request, path: str, lines: list[int]) -> Json:
        """Return the call that reads these lines of a file, at the commit that was searched."""
        where = {"repo": self.repo.name, "path": short_path(path), "ref": request.arguments.get("ref")}
        return request.aside(GET_REPO_FILE, self.revision.commit, **where, lines=lines)


_Searched = _SavedFiles | _RepoFiles
_Part = TypeVar("_Part", _SavedFiles, _RepoFiles)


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
    if found.paths[index] == name:
        return index, line
    return index, 1


@tool.reads("repos")
def search_repo(call: Call, args: SearchRepo) -> Json:
    """Find the lines of a repository that hold a caseless literal, or match a regex; by path, with an exact total."""
    unread: list[str] = []

    def about(parts: list[_RepoFiles]) -> tuple[Json, str]:
        head: Json = {"ok": True, "repo": EVERY_REPO}
        pin = ""
        if args.repo != EVERY_REPO:
            head |= {"repo": parts[0].repo.name} | revision(parts[0].revision)
            pin = parts[0].revision.commit
        head["query"] = _echo(call.request, args.query)
        if unread:
            names = ", ".join(unread[:NAMED_REPOS])
            if len(unread) > NAMED_REPOS:
                names += ", …"
            head["warning"] = f"Not searched, as they are empty or not synced yet: {names}"
        return head, pin

    return _answer(call, args, _repositories(call, args, unread), about)


def _answer(
    call: Call, args: Grep, searches: Iterable[_Part], describe: Callable[[list[_Part]], tuple[Json, str]]
) -> Json:
    """Run the parts of a search, and answer with its lines, its files or its count.

    `describe` gives the answer's first keys, and what its cursor is pinned to.
    """
    limit = None
    if args.output == "lines" or "max_results" in args.model_fields_set:
        limit = args.max_results
    parts: list[_Part] = []
    items: list[Item] = []
    stopped_at: Place | None = None
    for part in searches:
        parts.append(part)
        # Taken now, as counting in the next repository may use up the time.
        if part.start and not stopped_at:
            room = None
            if limit is not None and args.output != "count":
                room = limit + 1 - len(items)
            items += islice(_items(call.request, args, part, *part.start), room)
            if part.found.scan.stopped_at:
                stopped_at = part.place(*part.found.scan.stopped_at)
    began_at = next((part.place(*part.start) for part in parts if part.start), None)
    if stopped_at and not items and stopped_at == began_at:
        hint = "The search ran out of time. Try again, as the first is the slowest; or narrow or simplify it."
        raise Refusal("timeout", hint)
    request = call.request
    about, pin = describe(parts)
    about |= _totals(args, parts)
    if args.output == "count":
        key = "file_count_at_least" if stopped_at else "file_count"
        return _fitted(request, about | {key: len(items)})

    def shape(rows: list[Any], more: bool) -> Json:
        if args.output == "lines":
            return about | {"count": len(rows), "results": rows, "truncated": False}
        return about | {"counts": dict(rows), "truncated": False}

    if stopped_at:
        items.append(OutOfTime(None, stopped_at))
    answer = fill(request, items, shape, pin=pin, limit=limit, limit_reason="max_results")
    return _fitted(request, answer)


def _repositories(call: Call, args: SearchRepo, unread: list[str]) -> Iterator[_RepoFiles]:
    """Yield the search of each repository: from the cursor's on, and then those before it, which only count.

    The names of those that cannot be searched are added to `unread`.
    """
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
            yield _RepoFiles(found, (index, line), repo, at)
        return
    if args.ref:
        raise Refusal("invalid_ref", "With repo=*, each is searched at its default branch. Leave ref out.")
    first, commit, index, line = call.request.place(str, str, int, int) or ("", None, 0, 1)
    readable = [each.repo for each in repos.listed(call.actor)]
    for repo in sorted(readable, key=lambda repo: (repo.name < first, repo.name)):
        place = RepoRef(repo)
        start = None
        if repo.name == first:
            place = RepoRef(repo, commit=commit)
            start = (index, line)
        elif repo.name > first:
            start = (0, 1)
        try:
            with lines(place) as (at, found):
                yield _RepoFiles(found, start, repo, at, f"{repo.name}:")
        except Refusal as refusal:
            if repo.name == first or refusal.code not in ("sync_in_progress", "repo_not_mirrored", "ref_not_mirrored"):
                raise
            unread.append(repo.name)


def _totals(args: Grep, parts: Sequence[_Searched]) -> Json:
    """Return the count of matching lines, and a hint where the call's own arguments may be why there are none."""
    total = sum(part.found.scan.total for part in parts)
    exact = all(part.found.scan.exact for part in parts)
    key = "total" if exact else "total_at_least"
    totals: Json = {key: total}
    if args.file_pattern and not any(part.found.paths for part in parts):
        totals["hint"] = NO_FILE_HINT
        if isinstance(args, SearchRepo) and not args.include_vendored:
            totals["hint"] += " Vendored files need include_vendored."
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
    path = part.found.paths[index]
    with_context = "context_lines" in request.arguments
    read = partial(part.read, request, path)
    item = hit_item(hit, part.place(index, hit.line), with_context=with_context, read_lines=read, **part.where(path))

    def smaller() -> Iterator[Json]:
        unshortened, *stubs = item.smaller()
        yield unshortened
        yield from (form | part.where(part.short(path)) for form in (unshortened, *stubs))

    return Item(item.row, item.place, smaller)


def _echo(request: Request, query: str) -> str:
    """Return the query to show. `next` has to repeat it whole, so one that is long for this budget is clipped here."""
    if size(query) <= request.budget // 4:
        return query
    return clip(query, CLIPPED_QUERY_BYTES)


def _fitted(request: Request, answer: Json) -> Json:
    if not request.fits(answer):
        hint = "The query and its filters leave no room for an answer within this budget. Shorten them."
        raise Refusal("query_too_long", hint, max=limits.QUERY_CHARS)
    return answer
