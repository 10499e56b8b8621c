"""What a folder remembers between syncs, in a SQLite file of its own. Losing it loses no text."""

import json
import sqlite3
from collections.abc import Iterator, MutableMapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from codekeeper.refusal import Refusal
from codekeeper.transfer.sync.protocol import Entry

T = TypeVar("T")
FORMAT = 1

_KEYS = {"stored": "key", "bases": "name"}
_ENTRY = "key, name, version, sha256, encoding, bom"
_SCHEMA = f"""
    BEGIN;
    CREATE TABLE head (id PRIMARY KEY, json);
    CREATE TABLE stored ({_ENTRY}, PRIMARY KEY (key)) WITHOUT ROWID;
    CREATE TABLE bases ({_ENTRY}, disk_sha256, stamp, PRIMARY KEY (name)) WITHOUT ROWID;
    PRAGMA user_version = {FORMAT};
    COMMIT;
"""


class Base(NamedTuple):
    """A file as it was when both sides last agreed."""

    entry: Entry
    disk_sha256: str
    # While the file on disk has this stamp, it has that hash.
    stamp: str | None = None


@dataclass
class Head:
    store_id: str | None = None
    prefix: str = ""
    cursor: str | None = None
    # Set while both sides are the same: the folders that were scanned, and a digest of what they held.
    folders: list[str] = field(default_factory=list)
    digest: str | None = None
    ignored: list[str] = field(default_factory=list)
    # Set from when a purge is heard of until the purged files are no longer held.
    has_purge: bool = False
    # The names that the last sync passed over, with reasons.
    skipped: dict[str, str] = field(default_factory=dict)


class Table(MutableMapping[str, T]):
    """Rows in memory, and which of them have changed."""

    def __init__(self, rows: dict[str, T]) -> None:
        self.rows = rows
        self.changed: set[str] = set()

    def __getitem__(self, key: str) -> T:
        return self.rows[key]

    def __setitem__(self, key: str, row: T) -> None:
        self.rows[key] = row
        self.changed.add(key)

    def __delitem__(self, key: str) -> None:
        del self.rows[key]
        self.changed.add(key)

    def __iter__(self) -> Iterator[str]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def clear(self) -> None:
        self.changed.update(self.rows)
        self.rows.clear()


class State:
    """The tables are read when they are first used, so a sync with nothing to do reads neither."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        # The names of purged files must not stay in free pages.
        database.execute("PRAGMA secure_delete = ON")
        if (found := database.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
            raise Refusal("state_too_new", "A newer CodeKeeper has synced this folder. Upgrade this one.")
        if not found:
            database.executescript(_SCHEMA)
        saved = database.execute("SELECT json FROM head").fetchone()
        self._saved_head = saved and saved[0]
        self.head = Head(**json.loads(saved[0])) if saved else Head()

    @cached_property
    def stored(self) -> Table[Entry]:
        """The store's live files as of the cursor, by key."""
        return Table({row[0]: _entry(row) for row in self._database.execute("SELECT * FROM stored")})

    @cached_property
    def bases(self) -> Table[Base]:
        """By name."""
        rows = self._database.execute("SELECT * FROM bases")
        return Table({row[1]: Base(_entry(row), *row[6:]) for row in rows})

    def take_tables(self, earlier: "State") -> None:
        """Those of a state that was saved, if no other sync has moved on from it. Reading them takes longer."""
        if self.head.digest and self._saved_head == earlier._saved_head:
            vars(self).update({name: vars(earlier)[name] for name in _KEYS if name in vars(earlier)})

    def save(self) -> None:
        with self._database:
            if (head := json.dumps(vars(self.head))) != self._saved_head:
                self._database.execute("REPLACE INTO head VALUES (1, ?)", [head])
                self._saved_head = head
            for name, key in _KEYS.items():
                if (table := vars(self).get(name)) is not None:
                    self._save(name, key, table)

    def _save(self, name: str, key: str, table: Table[Any]) -> None:
        self._database.executemany(f"DELETE FROM {name} WHERE {key} = ?", [(each,) for each in table.changed])
        if rows := [_row(table[each]) for each in table.changed if each in table]:
            self._database.executemany(f"INSERT INTO {name} VALUES ({', '.join('?' * len(rows[0]))})", rows)
        table.changed.clear()


@contextmanager
def open_state(path: Path, *, dry_run: bool) -> Iterator[State]:
    """A dry run works on a copy in memory."""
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


def _entry(row: tuple[Any, ...]) -> Entry:
    return Entry._make((*row[:5], bool(row[5])))


def _row(record: Entry | Base) -> tuple[Any, ...]:
    return (*record.entry, *record[1:]) if isinstance(record, Base) else record
