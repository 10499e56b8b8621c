"""This tool answers a question with the best passages of saved files and notes, or of a repository."""

from typing import Annotated, Any, Literal

from pydantic import Field

from codekeeper.answers.budget import Json
from codekeeper.answers.paging import Item, fill
from codekeeper.answers.proposals import ONLY_ACCEPTED
from codekeeper.answers.ranked import result_row
from codekeeper.answers.repos import NO_FILE_HINT
from codekeeper.core import proposals, ranking
from codekeeper.core.access import require_toolsets
from codekeeper.core.ranking import Scope
from codekeeper.refusal import Refusal
from codekeeper.search.results import Ranking
from codekeeper.tools.framework import tool
from codekeeper.tools.framework.arguments import ReadArguments, clamped
from codekeeper.tools.framework.tool import Call

NOTHING_HINT = "Nothing has any of these words. Try others, or the language that it was written in."
FILTERED_HINT = "The filters leave nothing to search. author is the whole name of a user or of a client."


class Search(ReadArguments):
    """These arguments hold the question, and the filters on what is searched."""

    query: str
    scope: Literal["files", "notes", "both"] | None = None
    repo: str | None = None
    file_pattern: str | None = None
    since: str | None = Field(None, description="ISO date")
    author: str | None = Field(None, description="User or client")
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
        about["hint"] = _hint(args, found)
    if not args.repo and proposals.pending_work(call.actor):
        about["warning"] = f"{about.get('warning', '')} {ONLY_ACCEPTED}".lstrip()

    def shape(rows: list[Any], more: bool) -> Json:
        return {"ok": True, "results": rows} | about

    items = (Item(result_row(result), (place,)) for place, result in enumerate(found.results[start:], start))
    answer = fill(request, items, shape)
    if not request.fits(answer):
        raise Refusal("query_too_long", "The query leaves no room for an answer within this budget. Shorten it.")
    return answer


def _hint(args: Search, found: Ranking) -> str:
    if not found.searched and (args.since or args.author):
        return FILTERED_HINT
    if not found.searched and args.file_pattern:
        return NO_FILE_HINT
    return NOTHING_HINT


def _ranking(call: Call, args: Search) -> Ranking:
    if args.repo:
        if args.scope or args.since or args.author:
            raise Refusal("scope_and_repo", "scope, since and author are for saved files and notes, and not for repo.")
        require_toolsets(call.actor, {"repos"})
        return ranking.in_repo(call.actor, args.repo, args.query, args.limit, file_pattern=args.file_pattern)
    return ranking.saved(
        call.actor,
        args.query,
        args.limit,
        scope=_allowed_scope(call, args.scope or "both"),
        file_pattern=args.file_pattern,
        since=args.since,
        author=args.author,
        project=call.actor.project,
    )


def _allowed_scope(call: Call, asked: Scope) -> Scope:
    """Return as much of a scope as the connection has the toolsets for, and refuse if that is nothing."""
    wanted: set[str] = {asked}
    if asked == "both":
        wanted = {"files", "notes"}
    allowed = require_toolsets(call.actor, wanted)
    if len(allowed) > 1:
        return "both"
    return "files" if "files" in allowed else "notes"
