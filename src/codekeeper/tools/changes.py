"""These tools list changes and runs, and take them back."""

from datetime import datetime, timedelta
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from codekeeper import limits
from codekeeper.answers.budget import Json
from codekeeper.answers.changes import change_row, run_row, undone_answer
from codekeeper.answers.paging import Item, fill
from codekeeper.answers.proposals import news_answer
from codekeeper.answers.request import invalid_cursor
from codekeeper.clock import EPOCH, now, parse_moment
from codekeeper.core import feed, runs
from codekeeper.core.changes.selections import selection
from codekeeper.core.changes.undo import undo
from codekeeper.core.reach import Bookmark
from codekeeper.tools.framework import tool
from codekeeper.tools.framework.arguments import ReadArguments, WriteArguments
from codekeeper.tools.framework.tool import Call

LATEST_CHANGES = 20
LATEST_RUNS = 10
# No row of list_changes is shorter, so the budget bounds how many need be read.
SHORTEST_CHANGE_BYTES = 60
MILLISECOND = timedelta(milliseconds=1)


class ListChanges(ReadArguments):
    """These arguments say where in the feed to start, and whose or which files' changes to list."""

    since: str | None = Field(None, max_length=40, description="ISO 8601 time, in place of a cursor")
    prefix: str = Field("", max_length=limits.NAME_BYTES, description="A file or folder/")
    run: str | None = Field(None, max_length=limits.LABEL_CHARS, description="A run's id")
    by_run: bool = Field(False, description="List runs, latest first")


@tool.reads("files", "notes")
def list_changes(call: Call, args: ListChanges) -> Json:
    """Changes, oldest first, with their authors: the latest, a run's, or all since the cursor of an earlier answer."""
    since = parse_moment("since", args.since) if args.since else None
    if args.by_run:
        return _runs(call, args, since)
    request = call.request.changed(since=None)
    seen = _last_seen(call, args, since)
    most = request.budget // SHORTEST_CHANGE_BYTES + 2
    found = feed.after(call.actor, seen, most, prefix=args.prefix, run=args.run)

    news = news_answer(call.actor)

    def shape(rows: list[Any], more: bool) -> Json:
        end = seen
        if rows:
            end = found[len(rows) - 1].past
        return {"ok": True, "changes": rows, "cursor": request.write_cursor("", (str(end),))} | news

    return fill(request, (Item(change_row(each.row), (str(each.here),)) for each in found), shape)


def _last_seen(call: Call, args: ListChanges, since: datetime | None) -> Bookmark:
    """Return the place in the feed that the answer goes on from."""
    if call.request.cursor and call.request.cursor.place:
        return Bookmark.parse(str(call.request.cursor.place[0]))
    if since:
        return feed.before(call.actor, since, args.prefix)
    if args.run:
        return Bookmark()
    latest = feed.latest(call.actor, LATEST_CHANGES, prefix=args.prefix)
    return latest[-1].past if latest else Bookmark()


def _runs(call: Call, args: ListChanges, since: datetime | None) -> Json:
    """List the latest runs. A place holds the first page's moment, in milliseconds, and how many runs were sent."""
    as_of, skip = call.request.place(int, int) or ((now() - EPOCH) // MILLISECOND, 0)
    if args.run:
        named = runs.find(call.actor, args.run, args.prefix)
        found = [named] if named else []
    elif as_of > (now() - EPOCH + timedelta(days=1)) // MILLISECOND:
        raise invalid_cursor()
    else:
        found = runs.latest(
            call.actor, LATEST_RUNS + 1, prefix=args.prefix, as_of=EPOCH + as_of * MILLISECOND, skip=skip
        )
    recent = (run for run in found if not since or run.last_at >= since)
    items = (Item(run_row(run), (as_of, index)) for index, run in enumerate(recent, skip))
    return fill(call.request, items, lambda rows, _more: {"ok": True, "runs": rows}, limit=LATEST_RUNS)


def _joined(sent: Any) -> Any:
    """Take a list of ids as the text that it stands for."""
    if isinstance(sent, list) and all(isinstance(each, str) for each in sent):
        return ",".join(sent)
    return sent


Ids = Annotated[str, BeforeValidator(_joined), Field(max_length=limits.UNDO_IDS * 20)]


class UndoChanges(WriteArguments):
    """These arguments select the changes and runs to take back."""

    change_id: Ids = Field("", description="Or several, with commas")
    run: Ids = Field("", description="All of one session's changes")
    prefix: str = Field("", max_length=limits.NAME_BYTES, description="Only these files")
    partial: bool = Field(False, description="Skip what later work overlaps")


@tool.writes("files")
def undo_changes(call: Call, args: UndoChanges) -> Json:
    """Take back changes or whole runs, as one new change. Later work stays. Also undeletes.
    list_changes has the ids."""
    wanted = selection(runs=[args.run], changes=[args.change_id], prefix=args.prefix)
    return undone_answer(undo(call.plan, wanted, partial=args.partial), args.dry_run)
