"""Home shows what waits for a decision, who changed what by run or change by change, and how to connect an agent."""

from contextlib import suppress
from dataclasses import dataclass, replace

from starlette.responses import Response

from codekeeper import limits
from codekeeper.clients import CLIENTS
from codekeeper.core import boards, collections, feed, files, history, listings, notes, proposals, runs, shares
from codekeeper.core.actors import Actor
from codekeeper.core.reach import Bookmark
from codekeeper.core.records import Event, File, Note, Run
from codekeeper.refusal import Refusal
from codekeeper.web.framework.pages import Pages
from codekeeper.web.framework.visit import Visit
from codekeeper.web.render.addresses import file_url, place_url
from codekeeper.web.render.notes import place_name

RECENT_FILES = 8
RUNS = 15
# A note without a title is named by so much of its beginning.
NOTE_CHARS = 60
# A run or a proposal lists so many of the records that it changed. A run's are taken from so many of its events.
LISTED_RECORDS = 4
EVENTS_OF_A_RUN = 40

pages = Pages()

# The words and the icon for each kind of event.
_KINDS = {
    "created": ("created", "plus"),
    "edited": ("edited", "edit"),
    "described": ("changed the details of", "tag"),
    "renamed": ("renamed a file to", "file"),
    "deleted": ("deleted", "trash"),
    "restored": ("restored", "restore"),
    "purged": ("purged or redacted something for good", "trash"),
    "note_created": ("left a note on", "note"),
    "note_edited": ("edited a note on", "note"),
    "note_deleted": ("deleted a note on", "trash"),
    "note_restored": ("restored a note on", "restore"),
    "board_created": ("created the board", "board"),
    "board_renamed": ("renamed the board", "board"),
    "board_deleted": ("deleted the board", "trash"),
    "note_moved": ("moved a deleted note to", "note"),
    "collection_edited": ("changed the details of the collection", "collection"),
    "collection_deleted": ("deleted the collection", "trash"),
    "collection_created": ("created the collection", "collection"),
    "item_added": ("added to a collection", "collection"),
    "item_edited": ("changed a collection's entry for", "collection"),
    "item_removed": ("took out of a collection", "collection"),
    "instructions_edited": ("changed the standing instructions", "settings"),
}


@dataclass(frozen=True)
class Activity:
    """An activity is an event as a line of a list: a verb with its icon, and what it was done to, with links."""

    event: Event
    verb: str
    symbol: str
    subject: str
    url: str | None
    diff_url: str | None = None


@dataclass(frozen=True)
class ListedRun:
    """This is a run as Home lists it."""

    run: Run
    # What it last did to a few records, newest first.
    activities: list[Activity]
    has_more: bool


@pages.get("/")
def home(visit: Visit) -> Response:
    """Show waiting proposals, the latest runs and recent files. Someone with nothing yet is shown how to connect."""
    actor = visit.actor
    prefix = visit.query["prefix"]
    page = visit.query.number("page", 1)
    recent = listings.latest(actor, RECENT_FILES)
    received = shares.received(actor)
    waiting = proposals.waiting(actor)
    has_events = any(recent.as_of.events.values())
    if not (has_events or received or waiting):
        return connect(visit)
    if "all" in visit.query or "from" in visit.query:
        return changes(visit)

    listed = runs.latest(actor, RUNS + 1, prefix=prefix, skip=(page - 1) * RUNS)
    newer = None
    if page > 1:
        newer = visit.here(page=page - 1)
    older = None
    if len(listed) > RUNS:
        older = visit.here(page=page + 1)
    return visit.render(
        "home.html",
        waiting=[(each, proposals.first_differences(actor, each.proposal, LISTED_RECORDS)) for each in waiting],
        own=proposals.news(actor),
        runs=[_listed(actor, run, prefix) for run in listed[:RUNS]],
        recent=recent.files,
        total=recent.total,
        received=received,
        newer=newer,
        older=older,
    )


@pages.get("/changes")
def changes(visit: Visit) -> Response:
    """Show a page of single changes, newest first, from the bookmark in `from` or else from the end."""
    actor = visit.actor
    prefix = visit.query["prefix"]
    if visit.query["from"]:
        start = Bookmark.parse(visit.query["from"])
    else:
        start = feed.end(actor, prefix)
    listed = feed.latest(actor, limits.PAGE_ROWS + 1, start=start, prefix=prefix)
    later = feed.after(actor, start, limits.PAGE_ROWS, prefix=prefix)

    newer = None
    if later:
        newer = visit.here(**{"from": str(later[-1].past)})
    older = None
    if len(listed) > limits.PAGE_ROWS:
        older = visit.here(**{"from": str(listed[-1].here)})
    activities = [_activity(actor, each.row) for each in listed[: limits.PAGE_ROWS]]
    return visit.render("changes.html", feed=activities, newer=newer, older=older)


@pages.get("/connect")
def connect(visit: Visit) -> Response:
    """Show how to connect the chosen client, or else the first in the list."""
    chosen = next((client for client in CLIENTS if client.key == visit.query["client"]), CLIENTS[0])
    return visit.render("connect.html", clients=CLIENTS, chosen=chosen)


def _listed(actor: Actor, run: Run, prefix: str) -> ListedRun:
    last_events: dict[tuple[str | None, ...], Event] = {}
    for each in feed.latest(actor, EVENTS_OF_A_RUN, prefix=prefix, run=run.id):
        event = each.row
        record = (event.file_key, event.note_id, event.board_id, event.collection_id)
        last_events.setdefault(record, event)
    shown = [_activity(actor, event) for event in list(last_events.values())[:LISTED_RECORDS]]
    has_more = len(last_events) > LISTED_RECORDS or run.file_count > LISTED_RECORDS
    return ListedRun(run, shown, has_more)


def _activity(actor: Actor, event: Event) -> Activity:
    verb, symbol = _KINDS.get(event.kind, (event.kind.replace("_", " "), "file"))
    activity = Activity(event, verb, symbol, subject=event.file_name or "", url=None)
    if event.note_id:
        return _on_note(actor, activity, event.note_id)
    if event.file_key:
        file = files.by_key(actor, event.file_key)
        if file:
            return _on_file(actor, activity, file)
    place_id = event.board_id or event.collection_id
    if place_id:
        return _on_board_or_collection(actor, activity, place_id)
    return activity


def _on_note(actor: Actor, activity: Activity, note_id: str) -> Activity:
    note = notes.find(actor, note_id)
    if note is None:
        return replace(activity, subject="something that is gone")
    note_url = f"/notes/{note.id}"
    url = note_url if note.deleted_at else place_url(note)
    activity = replace(activity, subject=place_name(actor, note), url=url)
    if note.board_id and note.deleted_at:
        # Its board may be gone, and the one that it would be restored to is not where it was.
        name = note.title or notes.text(actor, note).strip().partition("\n")[0][:NOTE_CHARS]
        activity = replace(activity, verb=activity.verb.removesuffix(" on"), subject=name)
    if _made_version(actor, activity.event, note):
        activity = replace(activity, diff_url=f"{note_url}/history?version={activity.event.version}")
    return activity


def _on_file(actor: Actor, activity: Activity, file: File) -> Activity:
    url = file_url(file)
    if _made_version(actor, activity.event, file):
        return replace(activity, url=url, diff_url=f"{url}/diff?to={activity.event.version}")
    return replace(activity, url=url)


def _on_board_or_collection(actor: Actor, activity: Activity, place_id: str) -> Activity:
    subject = activity.subject or runs.place_name(actor, place_id)
    url = None
    # It may have been deleted since.
    with suppress(Refusal):
        if activity.event.board_id:
            url = f"/boards/{boards.get(actor, place_id).id}"
        else:
            url = f"/collections/{collections.get(actor, place_id).id}"
    return replace(activity, subject=subject, url=url)


def _made_version(actor: Actor, event: Event, subject: File | Note) -> bool:
    """Tell whether an event wrote a version of the text, and so has a diff to show."""
    version = history.version(actor, subject, event.version)
    return version is not None and version.event == event.number
