"""This module has the store's connections to SQLite or PostgreSQL, and the transactions that read and write it.

Connections are in autocommit, and `Store` begins and ends transactions itself.
"""

import logging
import os
import random
import sqlite3
import string
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from weakref import WeakValueDictionary

from sqlalchemy import (
    URL,
    Connection,
    Engine,
    LargeBinary,
    Row,
    Select,
    Text,
    column,
    create_engine,
    event,
    exc,
    inspect,
    make_url,
    select,
    table,
    text,
)
from sqlalchemy.exc import ArgumentError

from codekeeper import limits
from codekeeper.clock import now
from codekeeper.refusal import Refusal
from codekeeper.settings import Settings
from codekeeper.store.network_disks import refuse_network_disk
from codekeeper.store.spaces import Space
from codekeeper.store.statements import Statement, command, driver_of
from codekeeper.store.write_barrier import declaration_for_postgresql, declare_on_sqlite
from codekeeper.text.content import ContentCache

if TYPE_CHECKING:
    from codekeeper.store.content.overlay import Overlay

logger = logging.getLogger(__name__)

# The format that this release writes: the last migration's.
REVISION = "0008"

ROWS_AT_ONCE = 1_000
# Each of these can be as large as a file.
BLOBS_AT_ONCE = 8

CHANGE_ID_LETTERS = 6

STORE_FILE = "store.sqlite"
LOCK_WAIT_SECONDS = 30
CONNECT_SECONDS = 5
IDLE_CONNECTIONS = 16
# A look at the format costs as much as a read's own query, so reads take one only this often. Every write does.
FORMAT_CHECK_SECONDS = 1
# The first with RETURNING.
OLDEST_SQLITE = (3, 35)
# SQLite's log is emptied once it is past this, and cut back to it.
WAL_BYTES = 4 * limits.MIB

_OPTIONS: dict[str, Any] = {"isolation_level": "AUTOCOMMIT", "hide_parameters": True, "pool_use_lifo": True}
_NOBODYS = Space("")
_LOCK_OWNER = text("SELECT id FROM users WHERE id = :owner FOR NO KEY UPDATE")
# Stated, because a server's own defaults could acknowledge a commit that is not on disk, or hide a waited-for write.
_BEGIN_POSTGRESQL = (
    "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL synchronous_commit = on; "
    f"SET LOCAL lock_timeout = '{LOCK_WAIT_SECONDS}s'; {declaration_for_postgresql(REVISION)}"
)
_FORMAT = Statement(select(column("version_num", Text)).select_from(table("alembic_version")))


class Stale(Exception):
    """This says that what a write was worked out from has changed since it was read."""


@dataclass(frozen=True)
class Author:
    """An author is who writes: a user, through `via`, which is the name of a token, a client or a command."""

    user_id: str
    via: str
    is_agent: bool
    credential: str
    # That of a process. Without one, a credential's changes are one run until it pauses.
    run: str | None


class Reader:
    """A reader lets queries read in one space. Versions never change, so it needs no snapshot."""

    def __init__(
        self,
        connect: Callable[[], Connection],
        contents: ContentCache,
        space: Space,
        give_back: Callable[[Connection], None] = lambda _borrowed: None,
    ) -> None:
        """Make a reader that calls `connect` at its first query, and hands that to `give_back` at `release`."""
        self.contents = contents
        self.space = space
        self.owner_id = space.owner_id
        self._connect = connect
        self._give_back = give_back
        self._connection: Connection | None = None
        # `overlay_of` keeps its result here.
        self.overlay: Overlay | None = None

    @property
    def connection(self) -> Connection:
        """Return the reader's connection, taking one if it has none."""
        if self._connection is None:
            self._connection = self._connect()
        return self._connection

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        self.release()
        _refuse_outage(error)

    def within(self, space: Space) -> "Reader":
        """Return a reader of another space, which borrows this one's connection."""
        if space == self.space:
            return self
        return _Borrower(self, space)

    def unbounded(self) -> "Reader":
        """Return a reader of all the owner's things, for a cache or a check whose results the caller filters."""
        return self.within(Space(self.owner_id))

    def release(self) -> None:
        """Give the connection back until the next query."""
        if self._connection is not None:
            self._give_back(self._connection)
            self._connection = None


class _Borrower(Reader):
    """This reader uses whichever connection another reader has at the time."""

    def __init__(self, lender: Reader, space: Space) -> None:
        super().__init__(lambda: lender.connection, lender.contents, space)

    @property
    def connection(self) -> Connection:
        return self._connect()


class Writer(Reader):
    """A writer is a transaction that no other write to the same owner's things overlaps, in any process."""

    def __init__(self, connection: Connection, contents: ContentCache, space: Space, author: Author) -> None:
        super().__init__(lambda: connection, contents, space)
        self.author = author
        self.now = now()
        self.change_id = new_change_id()
        self.run = author.run
        # The name of the person who accepted the change, if it was proposed.
        self.accepted_by: str | None = None

    def beside(self, space: Space) -> "Writer":
        """Return a writer for another of the spaces that this transaction has locked."""
        other = Writer(self.connection, self.contents, space, self.author)
        other.now = self.now
        other.change_id = self.change_id
        return other


def new_change_id() -> str:
    """Return a random id. It is short, since every write's answer has one; two of an owner's rarely match."""
    return "".join(random.choices(string.ascii_letters, k=CHANGE_ID_LETTERS))


class KeyedLock:
    """A lock for each key, which exists while a thread holds it or waits for it."""

    def __init__(self) -> None:
        self._locks: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
        self._guard = threading.Lock()

    def __getitem__(self, key: str) -> AbstractContextManager[bool]:
        with self._guard:
            return self._locks.setdefault(key, threading.Lock())


class Store:
    """A store is an open database, of any format. `open_store` also brings it up to date."""

    def __init__(self, settings: Settings) -> None:
        try:
            settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.engine = open_engine(settings)
        except OSError as error:
            raise Refusal("storage_unavailable", f"Cannot use {error.filename}: {error.strerror}.") from None
        # `open_store` sets this once the store has today's format. From then on, any other format is refused.
        self.is_up_to_date = False
        self._next_format_check = 0.0
        self.is_sqlite = self.engine.dialect.name == "sqlite"
        self._wal = Path(f"{os.path.realpath(self.sqlite_file or '')}-wal")
        self.contents = ContentCache()
        # These queues are not what makes a write safe. SQLite's own wait is a sleep between tries, and on PostgreSQL
        # each waiting write would hold a connection of the pool.
        self._turn: AbstractContextManager[object] = threading.Lock() if self.is_sqlite else nullcontext()
        self._owners = KeyedLock()
        # On SQLite, going through the pool takes longer than a query does.
        self._idle: list[Connection] = []

    @property
    def sqlite_file(self) -> Path | None:
        """Return the path of the store's file, or None on PostgreSQL."""
        if not self.is_sqlite:
            return None
        return Path(str(self.engine.url.database))

    def close(self) -> None:
        """Close the connections that are not in use."""
        while self._idle:
            self._idle.pop().close()
        self.engine.dispose()

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """Lend a connection on which each statement commits by itself."""
        with self.reading(_NOBODYS) as reader:
            yield reader.connection

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """Lend a connection in a transaction, which commits only if the block ends without an exception.

        The pool rolls back whatever else comes back to it.
        """
        with self._turn, self.connect() as connection:
            if self.is_sqlite:
                self._checkpoint_if_due(connection)
                command(connection, "BEGIN IMMEDIATE")
            else:
                command(connection, _BEGIN_POSTGRESQL)
            self._require_format(connection)
            yield connection
            command(connection, "COMMIT")

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """Lend a connection that reads the whole store as it was at one instant, while others go on writing."""
        with self.connect() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.exec_driver_sql("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield connection

    def reading(self, space: Space) -> AbstractContextManager[Reader]:
        """Return a reader of a space, for a `with` block that turns a failure of the database into a refusal."""
        return Reader(self._take, self.contents, space, self._give_back)

    @contextmanager
    def writing(self, spaces: Sequence[Space], author: Author) -> Iterator[Writer]:
        """Begin a transaction that locks the owners of these spaces, and yield the writer of the first space.

        Owners are locked in one order, so that two changes never deadlock.
        """
        owners = sorted({space.owner_id for space in spaces})
        with ExitStack() as held:
            for owner_id in owners:
                held.enter_context(self._owners[owner_id])
            connection = held.enter_context(self.transaction())
            # On SQLite the transaction has locked the whole store.
            if not self.is_sqlite:
                for owner_id in owners:
                    connection.execute(_LOCK_OWNER, {"owner": owner_id})
            yield Writer(connection, self.contents, spaces[0], author)

    def ping(self) -> None:
        """Run a small query, and so refuse if the store cannot be read."""
        with self.connect() as connection:
            connection.exec_driver_sql("SELECT id FROM users LIMIT 1").all()

    def _take(self) -> Connection:
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = self.engine.connect()
        if time.monotonic() >= self._next_format_check:
            try:
                self._require_format(connection)
            except BaseException:
                connection.close()
                raise
        return connection

    def _require_format(self, connection: Connection) -> None:
        """Refuse to go on if another release has changed the format since this process opened the store."""
        if not self.is_up_to_date:
            return
        row = _FORMAT.first(connection, {})
        if row is None or row[0] != REVISION:
            self._next_format_check = 0.0
            hint = "Another release of CodeKeeper has changed the store's format, so this server must be restarted."
            raise Refusal("storage_unavailable", hint)
        self._next_format_check = time.monotonic() + FORMAT_CHECK_SECONDS

    def _give_back(self, connection: Connection) -> None:
        is_clean = self.is_sqlite and not (connection.invalidated or driver_of(connection).in_transaction)
        if is_clean and len(self._idle) < IDLE_CONNECTIONS:
            self._idle.append(connection)
            return
        # Closing rolls back, which fails if the server has gone. The work has its outcome already.
        with suppress(exc.DBAPIError):
            connection.close()

    def _checkpoint_if_due(self, connection: Connection) -> None:
        """Move SQLite's log into the store, once it is large.

        That is done under the write lock: up to SQLite 3.51.2, a commit that races a checkpoint can damage the store.
        """
        with suppress(FileNotFoundError):
            if self._wal.stat().st_size > WAL_BYTES:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                with self.engine.connect() as other:
                    other.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)").all()
                # Only a transaction that begins afterwards starts the log again.
                connection.exec_driver_sql("ROLLBACK")


@contextmanager
def refusing_outages() -> Iterator[None]:
    """Turn a failure of the database in the block into a refusal, for a connection that no reader holds."""
    try:
        yield
    except exc.SQLAlchemyError as error:
        _refuse_outage(error)
        raise


def _refuse_outage(error: BaseException | None) -> None:
    """Turn a failure of the database into a refusal. A fault of ours stays an exception."""
    is_ours = isinstance(error, (exc.IntegrityError, exc.ProgrammingError, exc.DataError))
    if isinstance(error, (exc.DBAPIError, exc.TimeoutError)) and not is_ours:
        # The driver's message can quote a value; its code cannot.
        cause = getattr(error, "orig", error)
        code = getattr(cause, "sqlite_errorname", None) or getattr(cause, "sqlstate", None) or type(cause).__name__
        logger.error("storage_unavailable", extra={"cause": code})
        hint = f"The store could not be used ({code}). Try again shortly."
        raise Refusal("storage_unavailable", hint, "retry") from error


def stream(connection: Connection, query: Select[*tuple[Any, ...]]) -> Iterator[Row[*tuple[Any, ...]]]:
    """Yield a query's rows, with only a few of them in memory at a time."""
    has_blobs = any(isinstance(each.type, LargeBinary) for each in query.selected_columns)
    at_once = BLOBS_AT_ONCE if has_blobs else ROWS_AT_ONCE
    with connection.execute(query.execution_options(yield_per=at_once)) as rows:
        yield from rows


def in_batches(keys: Iterable[str]) -> Iterator[list[str]]:
    """Yield the keys in lists that are short enough to be the parameters of one statement."""
    listed = list(keys)
    for first in range(0, len(listed), ROWS_AT_ONCE):
        yield listed[first : first + ROWS_AT_ONCE]


def stored_revision(connection: Connection) -> str | None:
    """Return the store's format, or None if the database holds no store. Refuse a newer release's."""
    if not inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if revision is not None and revision > REVISION:
        raise Refusal(
            "store_too_new",
            f"This store has format {revision}, from a newer CodeKeeper; this one reads up to {REVISION}. "
            "Upgrade CodeKeeper. Nothing was changed.",
        )
    return revision


def store_exists(settings: Settings) -> bool:
    """Tell whether there is a store, without making one. Where that cannot be told, opening it will say why."""
    url = settings.database_url or f"sqlite:///{settings.home / STORE_FILE}"
    if url.startswith("sqlite:///"):
        return os.path.lexists(url.removeprefix("sqlite:///"))
    engine = open_engine(settings)
    try:
        with engine.connect() as connection:
            return stored_revision(connection) is not None
    except exc.DBAPIError:
        return True
    finally:
        engine.dispose()


def open_engine(settings: Settings) -> Engine:
    """Return an engine for the database that the settings name, by default SQLite in the data folder."""
    if settings.database_url is None:
        return open_sqlite(settings.home / STORE_FILE)
    try:
        url = make_url(settings.database_url)
    except (ArgumentError, ValueError):
        raise _wrong_url("it is not a URL") from None
    if url.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
        return _postgresql(url)
    if url.drivername == "sqlite" and url.database not in (None, "", ":memory:"):
        return open_sqlite(Path(str(url.database)).absolute())
    raise _wrong_url("give postgresql://user:password@host/name or sqlite:///path")


def open_sqlite(path: Path, synchronous: str = "FULL") -> Engine:
    """Return an engine for a SQLite file, which is made private if it is new. Refuse a network disk."""
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        hint = f"This Python has SQLite {sqlite3.sqlite_version}, and 3.35 is needed. Use a newer build, or PostgreSQL."
        raise Refusal("sqlite_too_old", hint)
    refuse_network_disk(path)
    if not path.exists():
        # SQLite gives its log the mode of the store, so this keeps both private.
        path.touch(mode=0o600)
    url = URL.create("sqlite", database=str(path))
    engine = create_engine(url, connect_args={"timeout": LOCK_WAIT_SECONDS}, max_overflow=-1, **_OPTIONS)

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _record: object) -> None:
        connection.executescript(f"PRAGMA synchronous={synchronous}; PRAGMA fullfsync=ON; PRAGMA foreign_keys=ON")
        connection.executescript(f"PRAGMA wal_autocheckpoint=0; PRAGMA journal_size_limit={WAL_BYTES}")
        declare_on_sqlite(connection, REVISION)

    return engine


def _postgresql(url: URL) -> Engine:
    # Without these a host that vanishes would hold a call for as long as TCP keeps trying.
    timeouts = {"connect_timeout": CONNECT_SECONDS, "keepalives_idle": 10, "tcp_user_timeout": 30_000}
    defaults = {name: value for name, value in timeouts.items() if name not in url.query}
    try:
        engine = create_engine(
            url.set(drivername="postgresql+psycopg"),
            connect_args={**defaults, "client_encoding": "utf8"},
            pool_pre_ping=True,
            pool_size=10,
            pool_timeout=LOCK_WAIT_SECONDS,
            **_OPTIONS,
        )
    except ImportError:
        raise _wrong_url("PostgreSQL needs this package's extra `postgres`") from None

    @event.listens_for(engine, "connect", insert=True)
    def configure(connection: Any, _record: object) -> None:
        # A pooler such as PgBouncer makes up the process's id, and may send each transaction to another one.
        if connection.execute("SELECT pg_backend_pid()").fetchone()[0] != connection.info.backend_pid:
            connection.prepare_threshold = None
        else:
            # Not through a pooler, which would lend the session to a server of another release.
            connection.execute(declaration_for_postgresql(REVISION, for_session=True))
        connection.commit()

    return engine


def _wrong_url(reason: str) -> Refusal:
    return Refusal("invalid_setting", f"CODEKEEPER_DATABASE_URL: {reason}.")
