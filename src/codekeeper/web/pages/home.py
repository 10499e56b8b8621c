"""Home: who changed what, and how to connect an agent."""

from contextlib import suppress
from dataclasses import dataclass

from starlette.responses import Response

from codekeeper import limits
from codekeeper.clients import CLIENTS
from codekeeper.core import boards, collections, files, history, notes
from codekeeper.core.access import Actor
from codekeeper.core.records import Event, File, Note
from codekeeper.refusal import Refusal
from codekeeper.web.framework.pages import Pages
from codekeeper.web.framework.visit import Visit
from codekeeper.web.render.addresses import file_url, place_url
from codekeeper.web.render.notes import place_name

RECENT_FILES = 8

pages = Pages()

# The words and the icon for each kind of event.
_KINDS = {
    "created": ("created", "plus"),
    "edited": ("edited", "edit"),
    "described": ("changed the details of", "tag"),
    "renamed": ("renamed a file to", "file"),
    "deleted": ("deleted", "trash"),
    "restored": ("restored", "restore"),
    "purged": ("emptied the trash", "trash"),
    "note_created": ("left a note on", "note"),
    "note_edited": ("edited a note on", "note"),
    "note_deleted": ("deleted a note on", "trash"),
    "note_restored": ("restored a note on", "restore"),
    "board_created": ("created a board", "board"),
    "board_renamed": ("renamed a board", "board"),
    "board_deleted": ("deleted a board", "trash"),
    "note_moved": ("moved a deleted note to", "note"),
    "collection_edited": ("changed the details of a collection", "collection"),
    "collection_deleted": ("deleted a collection", "trash"),
    "collection_created": ("created a collection", "collection"),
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


@pages.get("/")
def home(visit: Visit) -> Response:
    actor, rows, all_kinds = visit.actor, limits.PAGE_ROWS, "all" in visit.query
    recent = files.latest(actor, RECENT_FILES)
    if not recent.as_of:
        return connect(visit)
    start = min(visit.query.number("from", recent.as_of), recent.as_of)
    listed, later = (
        history.latest(actor, rows + 1, start=start, all_kinds=all_kinds),
        history.after(actor, start, rows, all_kinds=all_kinds),
    )
    return visit.render(
        "home.html",
        feed=[_activity(actor, event) for event in listed[:rows]],
        recent=recent.files,
        total=recent.total,
        newer=later and visit.here(**{"from": later[-1].number}),
        older=len(listed) > rows and visit.here(**{"from": listed[-1].number}),
    )


@pages.get("/connect")
def connect(visit: Visit) -> Response:
    chosen = next((client for client in CLIENTS if client.key == visit.query["client"]), CLIENTS[0])
    return visit.render("connect.html", clients=CLIENTS, chosen=chosen)


def _activity(actor: Actor, event: Event) -> Activity:
    verb, symbol = _KINDS.get(event.kind, (event.kind.replace("_", " "), "file"))
    subject, url, diff_url = event.file_name or "", None, None
    if event.note_id:
        subject = "something that is gone"
        if note := notes.find(actor, event.note_id):
            subject, url = place_name(actor, note), f"/notes/{note.id}" if note.deleted_at else place_url(note)
            diff_url = (
                f"/notes/{note.id}/history?version={event.version}" if _made_version(actor, event, note) else None
            )
    elif event.file_key and (file := files.by_key(actor, event.file_key)):
        url = file_url(file)
        diff_url = f"{url}/diff?to={event.version}" if _made_version(actor, event, file) else None
    elif event.board_id or event.collection_id:
        # It may have been deleted since.
        with suppress(Refusal):
            place = (
                boards.get(actor, event.board_id)
                if event.board_id
                else collections.get(actor, event.collection_id or "")
            )
            subject, url = subject or place.name, f"/{'boards' if event.board_id else 'collections'}/{place.id}"
    return Activity(event, verb, symbol, subject, url, diff_url)


def _made_version(actor: Actor, event: Event, subject: File | Note) -> bool:
    version = history.version(actor, subject, event.version)
    return version is not None and version.event == event.number
