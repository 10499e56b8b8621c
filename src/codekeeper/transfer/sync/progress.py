"""A round keeps these records: one for each file, and one of what it has done so far."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.transfer.sync.folder import ChangedOnDisk, read_file
from codekeeper.transfer.sync.protocol import StoreEntry, sha256
from codekeeper.transfer.sync.report import Action, SyncOutcome
from codekeeper.transfer.sync.state import Base


@dataclass(frozen=True)
class OnDisk:
    """This is a file as a round saw it on disk."""

    path: Path
    sha256: str
    inode: str | None
    # None if it changed so lately that it could change again and keep its stamp.
    stamp: str | None = None

    def read(self) -> bytes:
        """Return its bytes, or raise ChangedOnDisk if they are no longer those that were seen."""
        data = read_file(self.path)
        if sha256(data) != self.sha256:
            raise ChangedOnDisk
        return data


@dataclass(eq=False)
class SyncedFile:
    """This is one file as the disk has it, as the store has it, and as they last agreed. A round updates it."""

    # On disk. For a file that is not there, where it was, or else its name in the store.
    name: str
    disk: OnDisk | None = None
    base: Base | None = None
    entry: StoreEntry | None = None
    # The round leaves it as it is on both sides.
    is_left: bool = False
    # Another file has taken its place on one side, so the two sides' texts are not to be merged.
    is_replaced: bool = False
    is_merged: bool = False

    @property
    def is_missing(self) -> bool:
        """Tell whether it was on the disk, and is no longer."""
        return self.base is not None and self.disk is None

    @property
    def is_edited_on_disk(self) -> bool:
        """Tell whether the disk has other bytes than were agreed on. A new file has."""
        return self.disk is not None and (self.base is None or self.base.disk_sha256 != self.disk.sha256)

    @property
    def is_edited_in_store(self) -> bool:
        """Tell whether the store has other content than was agreed on. A new file has."""
        return self.entry is not None and (self.base is None or self.base.entry.content != self.entry.content)

    @property
    def is_renamed_on_disk(self) -> bool:
        """Tell whether the disk has it under another name than was agreed on."""
        return self.base is not None and self.base.entry.name != self.name

    @property
    def is_renamed_in_store(self) -> bool:
        """Tell whether the store has it under another name than was agreed on."""
        return self.base is not None and self.entry is not None and self.base.entry.name != self.entry.name

    @property
    def final_name(self) -> str:
        """Return the name that both sides are to have. If both renamed it, that is the store's."""
        if self.entry and (self.disk is None or self.is_renamed_in_store):
            return self.entry.name
        return self.name

    def agreed(self, entry: StoreEntry) -> Base:
        """Return the base that says that the disk's bytes are this entry's."""
        assert self.disk is not None
        return Base(entry, self.name, self.disk.sha256, self.disk.stamp, self.disk.inode)


class Progress:
    """This records what a round has done, and what it could not do."""

    def __init__(self, report: Callable[[SyncOutcome], object]) -> None:
        self.has_acted = False
        # Such a round leaves nothing for another to follow up.
        self.has_only_uploaded = True
        self.failed: dict[str, str] = {}
        self.skipped: dict[str, str] = {}
        # These changed on one side while the round was at work.
        self.unsettled: set[str] = set()
        # The names that it made or changed, for the next round to look at.
        self.touched: set[str] = set()
        self._report = report

    def did(self, *outcomes: SyncOutcome) -> None:
        """Note that a side was changed, and tell the person."""
        self.has_acted = True
        self.has_only_uploaded &= [outcome.action for outcome in outcomes] == [Action.UPLOADED]
        for outcome in outcomes:
            self.touched.add(outcome.to or outcome.name)
            self._report(outcome)

    def put_off(self, file: SyncedFile) -> None:
        """Leave a file to the next round."""
        file.is_left = True
        self.unsettled.add(file.name)

    @contextmanager
    def trying(self, file: SyncedFile, name: str | None = None) -> Iterator[None]:
        """Keep one file's trouble from stopping the others. The store's trouble stops the sync."""
        name = name or file.name
        try:
            yield
            return
        except ChangedOnDisk:
            self.unsettled.add(name)
        except OSError as error:
            self.failed[name] = f"{error.strerror}."
        except Refusal as refusal:
            if refusal.code == "code_too_large":
                self.skipped[name] = f"text larger than {limits.FILE_BYTES // limits.MIB} MiB"
            elif refusal.code == "undecodable":
                self.failed[name] = f"{refusal.hint} Convert it to UTF-8, or import it once with --encoding."
            elif refusal.code in ("unsafe_path", "unencodable", "irreversible_encoding", "redacted"):
                self.failed[name] = refusal.hint
            else:
                raise
        file.is_left = True
