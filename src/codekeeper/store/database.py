"""The store, and the transactions through which everything is read and written."""

import logging
import random
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import Connection, bindparam, exc, inspect, select, text

from codekeeper.refusal import Refusal
from codekeeper.settings import Settings
from codekeeper.store import schema
from codekeeper.store.columns import now
from codekeeper.store.engine import LOCK_WAIT_SECONDS, open_engine
from codekeeper.text.content import ContentCache

logger = logging.getLogger(__name__)

_LOCK_USER = select(schema.users.c.id).where(schema.users.c.id == bindparam("user_id")).with_for_update(key_share=True)
# Stated, because a server's own defaults could acknowledge a commit that is not on disk, or hide a waited-for write.
_BEGIN_POSTGRESQL = (
    "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL synchronous_commit = on; "
    f"SET LOCAL lock_timeout = '{LOCK_WAIT_SECONDS}s'"
)


@dataclass(frozen=True)
class Author:
    """Who writes: a user, through `via`, the name of a token, a client or a command."""

    user_id: str
    via: str
    is_agent: bool = False


@dataclass(frozen=True)
class Reader:
    """One user's view of the store. Versions never change, so a read needs no snapshot."""

    connection: Connection
    contents: ContentCache
    user_id: str


@dataclass(frozen=True)
class Writer(Reader):
    """A transaction that no other write of the same user overlaps, in any process."""

    author: Author
    now: datetime
    id: int = field(default_factory=lambda: random.getrandbits(63))


class Store:
    def __init__(self, settings: Settings) -> None:
        try:
            settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.engine = open_engine(settings)
        except OSError as error:
            raise Refusal("storage_unavailable", f"Cannot use {error.filename}: {error.strerror}.") from None
        self.is_sqlite = self.engine.dialect.name == "sqlite"
        # SQLite is a local file, whose readers wait for no writer.
        self.reads_at_once = self.is_sqlite
        self.contents = ContentCache()
        # Not what makes a write safe: threads queue here because SQLite's own wait is a sleep between tries.
        self._turn: AbstractContextManager[object] = threading.Lock() if self.is_sqlite else nullcontext()
        try:
            self._bring_up_to_date()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """A connection on which each statement commits by itself."""
        try:
            with self.engine.connect() as connection:
                yield connection
        except (exc.IntegrityError, exc.ProgrammingError, exc.DataError):
            raise
        except (exc.DBAPIError, exc.TimeoutError) as error:
            raise _unavailable(error) from error

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """Commits when the block ends, and only then. The pool rolls back whatever else comes back to it."""
        with self._turn, self.connect() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self.is_sqlite else _BEGIN_POSTGRESQL)
            yield connection
            connection.exec_driver_sql("COMMIT")

    @contextmanager
    def reading(self, user_id: str) -> Iterator[Reader]:
        with self.connect() as connection:
            yield Reader(connection, self.contents, user_id)

    @contextmanager
    def writing(self, author: Author) -> Iterator[Writer]:
        with self.transaction() as connection:
            if not self.is_sqlite:
                connection.execute(_LOCK_USER, {"user_id": author.user_id})
            yield Writer(connection, self.contents, author.user_id, author, now())

    def ping(self) -> None:
        with self.connect() as connection:
            connection.execute(select(schema.users.c.id).limit(1)).all()

    def _bring_up_to_date(self) -> None:
        try:
            with self.engine.connect() as connection:
                revision = stored_revision(connection)
        except exc.DBAPIError as error:
            cause = str(error.orig).strip().partition("\n")[0]
            raise Refusal("storage_unavailable", f"Cannot open the store: {cause}") from None
        if revision != schema.REVISION:
            # Alembic takes longer to import than the rest of the store.
            from codekeeper.store.migrations import migrate

            migrate(self)


def stored_revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if revision is not None and revision > schema.REVISION:
        raise Refusal(
            "store_too_new",
            f"This store has format {revision}, from a newer CodeKeeper; this one reads up to {schema.REVISION}. "
            "Upgrade CodeKeeper. Nothing was changed.",
        )
    return revision


def _unavailable(error: Exception) -> Refusal:
    # The driver's message can quote a value; its code cannot.
    cause = getattr(error, "orig", error)
    code = getattr(cause, "sqlite_errorname", None) or getattr(cause, "sqlstate", None) or type(cause).__name__
    logger.error("storage_unavailable", extra={"cause": code})
    return Refusal(
        "storage_unavailable",
        f"The store could not be used ({code}). Try again shortly. A write may or may not have been made: "
        "send it again with the same request_id, or read first.",
    )
