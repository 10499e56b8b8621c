"""This module follows a user's event log, to know their live files and notes. Each of their indexes starts here."""

import threading
from collections.abc import Mapping, Sequence

from codekeeper.search.documents import SavedFile, SavedNote
from codekeeper.store.content.events import owner_totals
from codekeeper.store.content.feed import events_after
from codekeeper.store.content.files import FileFilter, files_by_name, files_changed_after
from codekeeper.store.content.notes import live_notes
from codekeeper.store.database import Reader

# After more events than this, reading all notes again is as quick as finding out whether any changed.
EVENTS_READ = 100
_KINDS_THAT_SPARE_NOTES = {"created", "edited"}

# The live files, by key.
LiveFiles = Mapping[str, SavedFile]


class EventFollower:
    """A follower gives all of an owner's live documents, for the cost of one row unless something has changed.

    What it gives is never changed afterwards, and stays the same object until the documents differ. So threads can
    share it, and an index sees by identity whether it has anything to do.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._last_event: int | None = None
        self._files: LiveFiles = {}
        self._notes: Sequence[SavedNote] = ()
        # Notes lag behind until someone asks for them, since most searches want only files.
        self._notes_event: int | None = None

    def files(self, reader: Reader) -> tuple[int, LiveFiles]:
        """Return the number of the owner's last event, and their live files as of that event or later."""
        with self._lock:
            last_event = self._follow_files(reader.unbounded())
            return last_event, self._files

    def files_and_notes(self, reader: Reader) -> tuple[LiveFiles, Sequence[SavedNote]]:
        """Return the owner's live files and notes."""
        reader = reader.unbounded()
        with self._lock:
            last_event = self._follow_files(reader)
            if self._may_notes_differ(reader, last_event):
                self._notes = [SavedNote(note) for note in live_notes(reader)]
            self._notes_event = last_event
            return self._files, self._notes

    def _follow_files(self, reader: Reader) -> int:
        last_event, count = owner_totals(reader)
        known_event = self._last_event
        if known_event is not None and known_event < last_event:
            self._apply_changes(reader, known_event)
        # The events tell nothing of a store that was restored from a backup, or of a file that was purged.
        is_miscounted = len(self._files) != count and owner_totals(reader) == (last_event, count)
        if known_event is None or last_event < known_event or is_miscounted:
            self._files = {file.key: SavedFile.of(file) for file in files_by_name(reader, FileFilter())}
            self._notes_event = None
        self._last_event = last_event
        return last_event

    def _apply_changes(self, reader: Reader, after_event: int) -> None:
        changed = files_changed_after(reader, after_event)
        if not changed:
            return
        files = dict(self._files)
        for file in changed:
            if file.deleted_at:
                files.pop(file.key, None)
            else:
                files[file.key] = SavedFile.of(file)
        self._files = files

    def _may_notes_differ(self, reader: Reader, last_event: int) -> bool:
        if self._notes_event == last_event:
            return False
        if self._notes_event is None or last_event - self._notes_event > EVENTS_READ:
            return True
        events = events_after(reader, self._notes_event, EVENTS_READ)
        return any(event.kind not in _KINDS_THAT_SPARE_NOTES for event in events)
