"""Home: what waits for a decision, who changed what, by run or change by change, and how to connect an agent."""

from contextlib import suppress
from dataclasses import dataclass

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
# Of a note that is named by how it begins.
NOTE_CHARS = 60
# Under each run: so many things, from among so many of its events.
THINGS, EVENTS = 4, 40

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
    event: Event
    verb: str
    symbol: str
    subject: str
    url: str | None
    diff_url: str | None = None


@dataclass(frozen=True)
class ListedRun:
    run: Run
    # What it last did to a few things, newest first.
    activities: list[Activity]
    has_more: bool


@pages.get("/")
def home(visit: Visit) -> Response:
    actor, prefix, page = visit.actor, visit.query["prefix"], visit.query.number("page", 1)
    recent, received = listings.latest(actor, RECENT_FILES), shares.received(actor)
    waiting = proposals.waiting(actor)
    if not (any(recent.as_of.events.values()) or received or waiting):
        return connect(visit)
    if "all" in visit.query or "from" in visit.query:
        return changes(visit)
    listed = runs.latest(actor, RUNS + 1, prefix=prefix, skip=(page - 1) * RUNS)
    return visit.render(
        "home.html",
        waiting=[(each, proposals.first_differences(actor, each.proposal, THINGS)) for each in waiting],
        own=proposals.news(actor),
        runs=[_listed(actor, run, prefix) for run in listed[:RUNS]],
        recent=recent.files,
        total=recent.total,
        received=received,
        newer=page > 1 and visit.here(page=page - 1),
        older=len(listed) > RUNS and visit.here(page=page + 1),
    )


@pages.get("/changes")
def changes(visit: Visit) -> Response:
    actor = visit.actor
    prefix = visit.query["prefix"]
    start = Bookmark.parse(visit.query["from"]) if visit.query["from"] else feed.end(actor, prefix)
    listed = feed.latest(actor, limits.PAGE_ROWS + 1, start=start, prefix=prefix)
    later = feed.after(actor, start, limits.PAGE_ROWS, prefix=prefix)
    return visit.render(
        "changes.html",
        feed=[_activity(actor, each.row) for each in listed[: limits.PAGE_ROWS]],
        newer=later and visit.here(**{"from": str(later[-1].past)}),
        older=len(listed) > limits.PAGE_ROWS and visit.here(**{"from": str(listed[-1].here)}),
    )


@pages.get("/connect")
def connect(visit: Visit) -> Response:
    chosen = next((client for client in CLIENTS if client.key == visit.query["client"]), CLIENTS[0])
    return visit.render("connect.html", clients=CLIENTS, chosen=chosen)


def _listed(actor: Actor, run: Run, prefix: str) -> ListedRun:
    events = [each.row for each in feed.latest(actor, EVENTS, prefix=prefix, run=run.id)]
    by_thing: dict[tuple[str | None, ...], Event] = {}
    for event in events:
        by_thing.setdefault((event.file_key, event.note_id, event.board_id, event.collection_id), event)
    shown = [_activity(actor, event) for event in list(by_thing.values())[:THINGS]]
    return ListedRun(run, shown, len(by_thing) > THINGS or run.file_count > THINGS)


def _activity(actor: Actor, event: Event) -> Activity:
    verb, symbol = _KINDS.get(event.kind, (event.kind.replace("_", " "), "file"))
    subject, url, diff_url = event.file_name or "", None, None
    if event.note_id:
        subject = "something that is gone"
        if note := notes.find(actor, event.note_id):
            subject, url = place_name(actor, note), f"/notes/{note.id}" if note.deleted_at else place_url(note)
            if note.board_id and note.deleted_at:
                # Its board may be gone, and the one that it would be restored to is not where it was.
                verb = verb.removesuffix(" on")
                subject = note.title or notes.text(actor, note).strip().partition("\n")[0][:NOTE_CHARS]
            diff_url = (
                f"/notes/{note.id}/history?version={event.version}" if _made_version(actor, event, note) else None
            )
    elif event.file_key and (file := files.by_key(actor, event.file_key)):
        url = file_url(file)
        diff_url = f"{url}/diff?to={event.version}" if _made_version(actor, event, file) else None
    elif event.board_id or event.collection_id:
        subject = subject or runs.place_name(actor, event.board_id or event.collection_id or "")
        # It may have been deleted since.
        with suppress(Refusal):
            place = (
                boards.get(actor, event.board_id)
                if event.board_id
                else collections.get(actor, event.collection_id or "")
            )
            url = f"/{'boards' if event.board_id else 'collections'}/{place.id}"
    return Activity(event, verb, symbol, subject, url, diff_url)


def _made_version(actor: Actor, event: Event, subject: File | Note) -> bool:
    version = history.version(actor, subject, event.version)
    return version is not None and version.event == event.number
