"""Home: who changed what, and how to connect an agent."""

from dataclasses import dataclass

from starlette.responses import Response

from codekeeper import limits
from codekeeper.clients import CLIENTS
from codekeeper.store import events, listing
from codekeeper.store.database import Reader
from codekeeper.store.events import Event
from codekeeper.store.note_versions import versions_down_from
from codekeeper.store.notes import find_note
from codekeeper.store.versions import find_version
from codekeeper.tools.note_access import visibility
from codekeeper.web.notes import place_name, place_url
from codekeeper.web.pages import Pages
from codekeeper.web.rights import call_of
from codekeeper.web.visit import Visit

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
    with visit.reading() as reader:
        last, total = listing.start_listing(reader, listing.FileFilter())
        start = min(visit.query.number("from", last), last)
        listed = events.events_down_from(reader, start, limits.PAGE_ROWS + 1)
        feed = [_activity(visit, reader, event) for event in listed[: limits.PAGE_ROWS]]
        recent = listing.list_files(reader, listing.FileFilter(), as_of=last, start=last, limit=RECENT_FILES)
    if not last:
        return connect(visit)
    newer = start < last and f"/?from={start + limits.PAGE_ROWS}"
    older = len(listed) > limits.PAGE_ROWS and f"/?from={listed[-1].number}"
    return visit.render("home.html", feed=feed, recent=recent, total=total, newer=newer, older=older)


@pages.get("/connect")
def connect(visit: Visit) -> Response:
    chosen = next((client for client in CLIENTS if client.key == visit.query["client"]), CLIENTS[0])
    return visit.render("connect.html", clients=CLIENTS, chosen=chosen)


def _activity(visit: Visit, reader: Reader, event: Event) -> Activity:
    verb, symbol = _KINDS.get(event.kind, (event.kind.replace("_", " "), "file"))
    if event.note_id:
        return _note_activity(visit, reader, event, verb, symbol)
    version = find_version(reader, event.file_key, event.version) if event.file_key and event.version else None
    url = f"/files/{event.file_key}" if version else None
    # A file that comes out of the trash is restored too, but has no new version.
    has_diff = version and (
        event.kind in ("created", "edited") or (event.kind == "restored" and version.created_at == event.at)
    )
    return Activity(
        event, verb, symbol, event.file_name or "", url, f"{url}/diff?to={event.version}" if has_diff else None
    )


def _note_activity(visit: Visit, reader: Reader, event: Event, verb: str, symbol: str) -> Activity:
    note = find_note(reader, event.note_id or "")
    if note is None or not visibility(call_of(visit), reader)(note):
        return Activity(event, verb, symbol, "something that is gone", None)
    # A change of colour is an edit too, but has no new version.
    has_diff = any(each.saved_at == event.at for each in versions_down_from(reader, note, event.version or 0, 1))
    diff_url = f"/notes/{note.id}/history?version={event.version}" if has_diff else None
    url = f"/notes/{note.id}" if note.deleted_at else place_url(note)
    return Activity(event, verb, symbol, place_name(reader, note), url, diff_url)
