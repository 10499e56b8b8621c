"""A folder remembers its state between syncs in a SQLite file of its own. Losing that loses no text."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from codekeeper.refusal import Refusal
from codekeeper.transfer.sync.protocol import Changes, StoreEntry

STATE_FILE = "state.sqlite"

# Each script makes the next format. A released one is never edited.
_MIGRATIONS = (
    """
    CREATE TABLE head (id PRIMARY KEY, json);
    CREATE TABLE stored (key, name, version, sha256, encoding, bom, PRIMARY KEY (key)) WITHOUT ROWID;
    CREATE TABLE bases (key, name, version, sha256, encoding, bom, disk_sha256, stamp, PRIMARY KEY (name))
        WITHOUT ROWID;
    """,
    """
    ALTER TABLE bases RENAME TO bases_by_name;
    CREATE TABLE bases (
        key PRIMARY KEY, name, version, sha256, encoding, bom, disk_name UNIQUE, disk_sha256, stamp, inode
    ) WITHOUT ROWID;
    -- An old stamp ends in the inode. Of two rows for one file, the one with its name in the store stays.
    REPLACE INTO bases
        SELECT key, name, version, sha256, encoding, bom, name, disk_sha256, stamp,
            rtrim(substr(stamp, length(rtrim(stamp, '0123456789)')) + 1), ')')
        FROM bases_by_name AS old ORDER BY name IS (SELECT name FROM stored WHERE stored.key = old.key);
    DROP TABLE bases_by_name;
    CREATE INDEX bases_by_inode ON bases (inode);
    CREATE INDEX stored_by_name ON stored (name);
    CREATE INDEX conflict_copies ON stored (name) WHERE name GLOB '*.conflict-*';
    CREATE TABLE due (key PRIMARY KEY) WITHOUT ROWID;
    INSERT INTO due SELECT key FROM stored UNION SELECT key FROM bases;
    CREATE TABLE journal (json);
    """,
)
FORMAT = len(_MIGRATIONS)
# The rows of `stored` and of `bases` both start with an entry.
_ENTRY_COLUMNS = len(StoreEntry._fields)


class Base(NamedTuple):
    """A base is a file as it was when both sides last agreed, and where it now is on disk.

    While `disk_name` differs from the entry's name, a rename on disk has yet to reach the store.
    """

    entry: StoreEntry
    disk_name: str
    disk_sha256: str
    # While the file on disk has this stamp, it has that hash.
    stamp: str | None = None
    # As text, since it may not fit SQLite's integers.
    inode: str | None = None


@dataclass
class Head:
    """The head has what holds for the folder as a whole."""

    store_id: str | None = None
    prefix: str = ""
    cursor: str | None = None
    # Set while both sides are the same: the folders that were scanned, a digest of them, and what git ignored.
    folders: list[str] = field(default_factory=list)
    digest: str | None = None
    ignored: list[str] = field(default_factory=list)
    # Set from when a purge is heard of until the purged files are no longer held.
    has_purge: bool = False
    # The last batch of writes whose answer is recorded here, so that the store can drop its receipt.
    last_batch: str = ""
    # The names that the last sync passed over, with reasons.
    skipped: dict[str, str] = field(default_factory=dict)


class State:
    """This reads and writes a folder's tables. Changes to them hold from the next `save`, all together.

    `stored` lists the store's live files as of the cursor. `due` has the keys of those that a round must still look
    at, whatever paths it was given. `journal` has what was about to be done.
    """

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        # The names of purged files must not stay in free pages.
        database.execute("PRAGMA secure_delete = ON")
        found = database.execute("PRAGMA user_version").fetchone()[0]
        if found > FORMAT:
            raise Refusal("state_too_new", "A newer CodeKeeper has synced this folder. Upgrade this one.")
        if found < FORMAT:
            database.executescript(f"BEGIN; {''.join(_MIGRATIONS[found:])} PRAGMA user_version = {FORMAT}; COMMIT;")
        saved = database.execute("SELECT json FROM head").fetchone()
        self._saved_head = saved[0] if saved else "{}"
        self.head = Head(**json.loads(self._saved_head))

    def save(self) -> None:
        """Make every change since the last save durable."""
        head = json.dumps(vars(self.head))
        if head != self._saved_head:
            self._database.execute("REPLACE INTO head VALUES (1, ?)", [head])
        self._database.commit()
        self._saved_head = head

    def start_over(self, store_id: str, prefix: str) -> None:
        """Forget all that was agreed, so that the next round is a first sync."""
        for table in ("bases", "stored", "due", "journal"):
            self._database.execute(f"DELETE FROM {table}")
        self.head = Head(store_id, prefix)

    def follow(self, changes: Changes, *, is_whole: bool = False) -> None:
        """Bring the list of the store's files up to date. With `is_whole`, files that `changes` lacks are gone."""
        if is_whole:
            listed = {entry.key for entry in changes.entries}
            gone = [entry.key for entry in self.entries() if entry.key not in listed]
        else:
            gone = [key for key in changes.gone if self.entry(key)]
        self._database.executemany("DELETE FROM stored WHERE key = ?", zip(gone))
        self._database.executemany("REPLACE INTO stored VALUES (?, ?, ?, ?, ?, ?)", changes.entries)
        self.mark_due([*gone, *(entry.key for entry in changes.entries)])
        self.head.cursor = changes.cursor
        self.head.has_purge |= changes.has_purge
        if gone or changes.entries:
            self.forget_digest()

    def forget_digest(self) -> None:
        """Make the next whole sync compare the two sides."""
        self.head.digest = None
        self.head.folders = []
        self.head.ignored = []

    def entries(self) -> list[StoreEntry]:
        """Return all the store's files."""
        return self._entries("1")

    def entry(self, key: str) -> StoreEntry | None:
        """Return the store's file with this key, if it is live."""
        return next(iter(self._entries("key = ?", key)), None)

    def has_entry_named(self, name: str) -> bool:
        """Tell whether the store has a file of this name."""
        return bool(self._entries("name = ?", name))

    def marked_as_conflicts(self) -> list[str]:
        """Return the names of the store's files that may be conflict copies."""
        query = "SELECT name FROM stored WHERE name GLOB '*.conflict-*' ORDER BY name"
        return [name for (name,) in self._database.execute(query)]

    def count_entries(self) -> int:
        """Count the store's files."""
        return int(self._database.execute("SELECT count(*) FROM stored").fetchone()[0])

    def bases(self) -> list[Base]:
        """Return the bases of all files."""
        return self._bases("1")

    def base(self, key: str) -> Base | None:
        """Return the base of the file with this key, if it has one."""
        return next(iter(self._bases("key = ?", key)), None)

    def keys_at(self, name: str, inode: str | None) -> list[str]:
        """Return the keys of the files that either side has at this name or below it, or that had this inode."""
        # In the order of bytes, 0 comes straight after the slash.
        query = """
            SELECT key FROM bases WHERE disk_name = :name OR inode = :inode
                OR (disk_name > :name || '/' AND disk_name < :name || '0')
            UNION ALL SELECT key FROM stored WHERE name = :name OR (name > :name || '/' AND name < :name || '0')
        """
        return [key for (key,) in self._database.execute(query, {"name": name, "inode": inode})]

    def count_bases(self) -> int:
        """Count the files that both sides have agreed on."""
        return int(self._database.execute("SELECT count(*) FROM bases").fetchone()[0])

    def put_base(self, base: Base) -> None:
        """Record a base, in place of any other for that file or for that name on disk."""
        self._database.execute("REPLACE INTO bases VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", (*base.entry, *base[1:]))

    def drop_base(self, key: str) -> None:
        """Forget what was agreed about a file."""
        self._database.execute("DELETE FROM bases WHERE key = ?", [key])

    def due(self) -> list[str]:
        """Return the keys of the files that the next round must look at."""
        return [key for (key,) in self._database.execute("SELECT key FROM due")]

    def mark_due(self, keys: Iterable[str]) -> None:
        """Have the next round look at these files."""
        self._database.executemany("INSERT OR IGNORE INTO due VALUES (?)", zip(keys))

    def keep_due(self, keys: set[str]) -> None:
        """Make these the only files that are due."""
        due = set(self.due())
        self._database.executemany("DELETE FROM due WHERE key = ?", zip(due - keys))
        self.mark_due(keys - due)

    def journal(self) -> bytes | None:
        """Return the record of what was about to be done, if its outcome was never recorded."""
        records: list[bytes] = [record for (record,) in self._database.execute("SELECT json FROM journal")]
        return next(iter(records), None)

    def set_journal(self, record: bytes | None) -> None:
        """Record what is about to be done, or with None, that nothing is."""
        self._database.execute("DELETE FROM journal")
        if record:
            self._database.execute("INSERT INTO journal VALUES (?)", [record])

    def _entries(self, condition: str, *values: str) -> list[StoreEntry]:
        return [_entry(row) for row in self._database.execute(f"SELECT * FROM stored WHERE {condition}", values)]

    def _bases(self, condition: str, *values: str) -> list[Base]:
        rows = self._database.execute(f"SELECT * FROM bases WHERE {condition}", values)
        return [Base(_entry(row), *row[_ENTRY_COLUMNS:]) for row in rows]


@contextmanager
def open_state(path: Path, *, dry_run: bool) -> Iterator[State]:
    """Open a folder's state, and migrate it if need be. A dry run works on a copy in memory."""
    try:
        with closing(sqlite3.connect(":memory:" if dry_run else path)) as database:
            if dry_run and path.exists():
                with closing(sqlite3.connect(path)) as original:
                    original.backup(database)
            yield State(database)
    except sqlite3.OperationalError as error:
        raise Refusal("state_unavailable", f"Cannot use {path}: {error}.") from None
    except sqlite3.DatabaseError:
        hint = f"{path} is damaged. Delete it: the next sync compares every file, and deletes none."
        raise Refusal("state_damaged", hint) from None


def _entry(row: tuple[Any, ...]) -> StoreEntry:
    key, name, version, sha256, encoding, bom = row[:_ENTRY_COLUMNS]
    return StoreEntry(key, name, version, sha256, encoding, bool(bom))
