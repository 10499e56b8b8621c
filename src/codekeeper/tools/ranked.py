"""Ranked search."""

from typing import Annotated, Any, Literal

from codekeeper.answers.budget import Json
from codekeeper.answers.paging import Item, fill
from codekeeper.answers.ranked import result_row
from codekeeper.answers.repos import NO_FILE_HINT
from codekeeper.core import ranking
from codekeeper.core.access import require_toolsets
from codekeeper.core.ranking import Scope
from codekeeper.refusal import Refusal
from codekeeper.search.ranker import Ranking
from codekeeper.tools.framework import tool
from codekeeper.tools.framework.arguments import ReadArguments, clamped
from codekeeper.tools.framework.tool import Call

NOTHING_HINT = "Nothing has any of these words. Try others, or the language that it was written in."


class Search(ReadArguments):
    query: str
    scope: Literal["files", "notes", "both"] | None = None
    repo: str | None = None
    file_pattern: str | None = None
    limit: Annotated[int, clamped(1, 100)] = 8


@tool.reads("files", "notes", "repos")
def search(call: Call, args: Search) -> Json:
    """Ask a question in any language: the best passages of files and notes, or of repo. Need not match every word."""
    request = call.request
    (start,) = request.place(int) or (0,)
    found = _ranking(call, args)
    about: Json = {"meaning": found.meaning}
    if found.missing:
        about["warning"] = f"{found.missing:,} documents are not indexed yet, and were left out. Ask again for more."
    elif not found.results:
        about["hint"] = NO_FILE_HINT if args.file_pattern and not found.searched else NOTHING_HINT

    def shape(rows: list[Any], more: bool) -> Json:
        return {"ok": True, "results": rows} | about

    items = (Item(result_row(result), (place,)) for place, result in enumerate(found.results[start:], start))
    answer = fill(request, items, shape)
    if not request.fits(answer):
        raise Refusal("query_too_long", "The query leaves no room for an answer within this budget. Shorten it.")
    return answer


def _ranking(call: Call, args: Search) -> Ranking:
    if args.repo and args.scope:
        raise Refusal("scope_and_repo", "Send scope for saved files and notes, or repo for a repository, not both.")
    asked = {"repos"} if args.repo else {"files", "notes"} if args.scope in (None, "both") else {args.scope}
    allowed = require_toolsets(call.actor, asked)
    if args.repo:
        return ranking.in_repo(call.actor, args.repo, args.query, args.limit, file_pattern=args.file_pattern)
    scope: Scope = "both" if len(allowed) > 1 else "files" if "files" in allowed else "notes"
    return ranking.saved(call.actor, args.query, args.limit, scope=scope, file_pattern=args.file_pattern)
