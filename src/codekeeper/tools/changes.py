"""The feed of changes and runs, and taking them back."""

from datetime import UTC, datetime, timedelta
from typing import Any

from pydantic import Field

from codekeeper import limits
from codekeeper.answers.budget import Json
from codekeeper.answers.changes import change_row, run_row, undone_answer
from codekeeper.answers.paging import Item, fill
from codekeeper.answers.request import invalid_cursor
from codekeeper.clock import EPOCH, now
from codekeeper.core import history, runs, undo
from codekeeper.core.records import Selection
from codekeeper.refusal import Refusal
from codekeeper.tools.framework import tool
from codekeeper.tools.framework.arguments import ReadArguments, WriteArguments, invalid_arguments
from codekeeper.tools.framework.tool import Call

LATEST_CHANGES = 20
LATEST_RUNS = 10
# No row of list_changes is shorter, so the budget bounds how many need be read.
SHORTEST_CHANGE_BYTES = 120
MILLISECOND = timedelta(milliseconds=1)


class ListChanges(ReadArguments):
    since: str | None = Field(None, max_length=40, description="ISO 8601 time, in place of a cursor")
    prefix: str = Field("", max_length=limits.NAME_BYTES)
    run: str | None = Field(None, max_length=limits.LABEL_CHARS)
    by_run: bool = Field(False, description="List runs, latest first")
    all_kinds: bool = Field(False, description="Also boards, collections")


@tool.reads("files", "notes")
def list_changes(call: Call, args: ListChanges) -> Json:
    """Changes to files and notes, oldest first, with their authors: the latest, a run's, or all since the cursor of an
    earlier answer."""
    since = _moment(args.since) if args.since else None
    if args.by_run:
        return _runs(call, args, since)
    actor, request, prefix = call.actor, call.request.changed(since=None), args.prefix
    # Whoever asks for a run wants all that an undo would take back.
    all_kinds, hint = args.all_kinds or bool(args.run), _elsewhere(call, args)
    if place := request.place(int):
        if (after := place[0]) > history.last_event(actor, prefix=prefix):
            raise invalid_cursor()
    elif since or args.run:
        after = history.last_event(actor, before=since, prefix=prefix) if since else 0
    else:
        latest = history.latest(actor, LATEST_CHANGES, all_kinds=all_kinds, prefix=prefix)
        after = latest[-1].number - 1 if latest else 0
    most = request.budget // SHORTEST_CHANGE_BYTES + 2
    found = history.after(actor, after, most, all_kinds=all_kinds, prefix=prefix, run=args.run)

    def shape(rows: list[Any], more: bool) -> Json:
        seen = found[len(rows) - 1].number if rows else after
        return {"ok": True, "changes": rows, "cursor": request.write_cursor("", (seen,))} | hint

    return fill(request, (Item(change_row(event), (event.number - 1,)) for event in found), shape)


def _runs(call: Call, args: ListChanges, since: datetime | None) -> Json:
    as_of, skip = call.request.place(int, int) or ((now() - EPOCH) // MILLISECOND, 0)
    if args.run:
        found = list(filter(None, [runs.find(call.actor, args.run, args.prefix)]))
    elif as_of > (now() - EPOCH + timedelta(days=1)) // MILLISECOND:
        raise invalid_cursor()
    else:
        found = runs.latest(
            call.actor, LATEST_RUNS + 1, prefix=args.prefix, as_of=EPOCH + as_of * MILLISECOND, skip=skip
        )
    recent = (run for run in found if not since or run.last_at >= since)
    items = (Item(run_row(run), (as_of, index)) for index, run in enumerate(recent, skip))
    return fill(call.request, items, lambda rows, _more: {"ok": True, "runs": rows}, limit=LATEST_RUNS)


def _elsewhere(call: Call, args: ListChanges) -> Json:
    """Each owner has a feed of their own."""
    if not args.run or call.request.cursor or not (others := runs.elsewhere(call.actor, args.run, args.prefix)):
        return {}
    return {"hint": f"The run also changed shared files. For those, send a prefix: {', '.join(others[:3])}"}


def _moment(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise invalid_arguments([{"loc": ["since"], "msg": "not a time such as 2026-01-31T09:00:00Z"}]) from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


class UndoChanges(WriteArguments):
    change_id: str | None = Field(None, max_length=limits.LABEL_CHARS)
    run: str | None = Field(None, max_length=limits.LABEL_CHARS)
    prefix: str = Field("", max_length=limits.NAME_BYTES, description="Only these files")
    partial: bool = Field(False, description="Skip what later work overlaps")
    dry_run: bool = False


@tool.writes("files")
def undo_changes(call: Call, args: UndoChanges) -> Json:
    """Take back one change or a whole run, as a new change. Later work stays. list_changes has the ids."""
    if bool(args.change_id) == bool(args.run):
        raise Refusal("change_id_or_run", "Send either change_id or run.", "list_changes")
    wanted = Selection(args.run, args.change_id, args.prefix)
    return undone_answer(undo.undo(call.actor, wanted, partial=args.partial, dry_run=args.dry_run), args.dry_run)
