"""Connections to SQLite or PostgreSQL. Both run in autocommit: `Store` begins and ends transactions itself."""

import sqlite3
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError

from codekeeper.refusal import Refusal
from codekeeper.settings import Settings

STORE_FILE = "store.sqlite"
LOCK_WAIT_SECONDS = 30
CONNECT_SECONDS = 5

_OPTIONS: dict[str, Any] = {"isolation_level": "AUTOCOMMIT", "hide_parameters": True, "pool_use_lifo": True}


def open_engine(settings: Settings) -> Engine:
    if settings.database_url is None:
        return _sqlite(settings.home / STORE_FILE)
    try:
        url = make_url(settings.database_url)
    except (ArgumentError, ValueError):
        raise _wrong_url("it is not a URL") from None
    if url.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
        return _postgresql(url)
    if url.drivername == "sqlite" and url.database not in (None, "", ":memory:"):
        return _sqlite(Path(str(url.database)).absolute())
    raise _wrong_url("give postgresql://user:password@host/name or sqlite:///path")


def _sqlite(path: Path) -> Engine:
    if not path.exists():
        # SQLite gives its log the mode of the store, so this keeps both private.
        path.touch(mode=0o600)
    url = URL.create("sqlite", database=str(path))
    engine = create_engine(url, connect_args={"timeout": LOCK_WAIT_SECONDS}, max_overflow=-1, pool_size=16, **_OPTIONS)

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _record: object) -> None:
        connection.executescript("PRAGMA synchronous=FULL; PRAGMA fullfsync=ON; PRAGMA foreign_keys=ON")

    return engine


def _postgresql(url: URL) -> Engine:
    # Without these a host that vanishes would hold a call for as long as TCP keeps trying.
    timeouts = {"connect_timeout": CONNECT_SECONDS, "keepalives_idle": 10, "tcp_user_timeout": 30_000}
    try:
        return create_engine(
            url.set(drivername="postgresql+psycopg"),
            connect_args={name: value for name, value in timeouts.items() if name not in url.query},
            pool_pre_ping=True,
            pool_size=10,
            pool_timeout=LOCK_WAIT_SECONDS,
            **_OPTIONS,
        )
    except ImportError:
        raise _wrong_url("PostgreSQL needs this package's extra `postgres`") from None


def _wrong_url(reason: str) -> Refusal:
    return Refusal("invalid_setting", f"CODEKEEPER_DATABASE_URL: {reason}.")
