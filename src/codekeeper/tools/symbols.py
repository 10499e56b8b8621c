"""This tool finds where a symbol is defined and used."""

from collections.abc import Callable, Iterator
from typing import Any

from pydantic import Field

from codekeeper import limits
from codekeeper.answers.budget import Json, clip, cut
from codekeeper.answers.paging import Item, OutOfTime, fill
from codekeeper.answers.repos import ECHOED_BYTES, NO_FILE_HINT, revision, short_path
from codekeeper.answers.request import Place, Request
from codekeeper.core import repos, symbols
from codekeeper.core.access import require_toolsets
from codekeeper.core.symbols import Definition, Finding, NotParsed, Stage, SymbolPosition, SymbolSearch
from codekeeper.refusal import Refusal
from codekeeper.tools.framework import tool
from codekeeper.tools.framework.arguments import Glob, ReadArguments, invalid_arguments
from codekeeper.tools.framework.tool import Call
from codekeeper.tools.repos import RefName, place_of, repeat_place

PAGE_ROWS = 200
UNDEFINED_HINT = "No outline has this name. Most variables and fields are in none; references=true finds their uses."
SPELLING_HINT = "References are to the name as it was sent. Send the definition's spelling for its own."


class FindSymbol(ReadArguments):
    """These arguments hold the name to find, where to look, and whether to list its uses too."""

    name: str = Field(max_length=limits.QUERY_CHARS)
    repo: str | None = None
    ref: RefName = None
    references: bool = False
    file_pattern: Glob = None
    include_vendored: bool = False


@tool.reads("files", "repos")
def find_symbol(call: Call, args: FindSymbol) -> Json:
    """Where a function, class or key is defined, in a repo or else in saved files. references adds its uses in code."""
    toolset = "repos" if args.repo else "files"
    require_toolsets(call.actor, {toolset})
    if not args.name.strip():
        raise invalid_arguments([{"loc": ["name"], "msg": "cannot be blank"}])
    if not args.repo:
        if args.ref:
            raise invalid_arguments([{"loc": ["ref"], "msg": "needs repo"}])
        with symbols.in_files(call.actor, args.name, file_pattern=args.file_pattern) as search:
            return _answer(call.request, args, search, {})
    repo = repos.get(call.actor, args.repo)
    place = place_of(call, repo, args.ref)
    with symbols.in_repo(
        call.actor, args.name, place, file_pattern=args.file_pattern, include_vendored=args.include_vendored
    ) as (at, search):
        repeat_place(call, place, at)
        return _answer(call.request, args, search, {"repo": repo.name} | revision(at), short_path)


def _answer(
    request: Request,
    args: FindSymbol,
    search: SymbolSearch,
    about: Json,
    shortened: Callable[[str], str] = str,
) -> Json:
    """List the definitions, then the references, then the files that were not parsed.

    A repository's path may be too long for a cursor, which then holds it `shortened`.
    """
    stage, path, number, is_defined = request.place(int, str, int, int) or SymbolPosition()
    start = SymbolPosition(stage, path, number, bool(is_defined))

    def place(position: SymbolPosition) -> Place:
        return int(position.stage), shortened(position.path), position.number, int(position.is_defined)

    def shape(rows: list[Any], more: bool) -> Json:
        def of(*stages: Stage) -> list[Any]:
            return [row for stage, row in rows if stage in stages]

        answer = {"ok": True} | about | {"definitions": of(Stage.DEFINITIONS, Stage.LOOSE_DEFINITIONS)}
        if args.references:
            answer["references"] = of(Stage.REFERENCES)
        not_parsed = of(Stage.NOT_PARSED)
        if not_parsed:
            answer["not_parsed"] = {row["path"]: row["reason"] for row in not_parsed}
        if args.file_pattern and not search.has_files:
            answer["hint"] = NO_FILE_HINT
        elif args.references and of(Stage.LOOSE_DEFINITIONS):
            answer["hint"] = SPELLING_HINT
        elif not (more or args.references or start.is_defined or answer["definitions"]):
            answer["hint"] = UNDEFINED_HINT
        return answer

    def items() -> Iterator[Item]:
        for position, finding in search.findings(start, references=args.references):
            yield _item(position, finding, place(position), shortened)
        if search.stopped_at:
            yield OutOfTime(None, place(search.stopped_at))

    answer = fill(request, items(), shape, pin=about.get("resolved_commit", ""), limit=PAGE_ROWS)
    if not request.fits(answer):
        hint = "The name and file_pattern leave no room for an answer within this budget. Shorten them."
        raise Refusal("query_too_long", hint, max=limits.QUERY_CHARS)
    return answer


def _item(position: SymbolPosition, finding: Finding, place: Place, shortened: Callable[[str], str]) -> Item:
    row: Json = {"path": position.path}
    if isinstance(finding, Definition):
        lines = [finding.symbol.first_line, finding.symbol.last_line]
        row |= {"symbol": finding.address, "line_range": lines, "signature": finding.signature}
    elif isinstance(finding, NotParsed):
        row["reason"] = finding.reason
    else:
        row |= {"line": finding.line, "in": finding.inside, "snippet": finding.snippet}

    def smaller() -> Iterator[tuple[int, Json]]:
        short = row | {"path": shortened(position.path)}
        yield position.stage, short
        texts = (key for key in ("symbol", "signature", "in", "snippet") if row.get(key))
        yield position.stage, short | {key: clip(row[key], ECHOED_BYTES) for key in texts} | cut()

    return Item((position.stage, row), place, smaller)
