"""This module gathers the tables as they are today, which the migrations build, and opens a store in that format."""

from contextlib import ExitStack, closing
from datetime import timedelta

from sqlalchemy import delete, exc

from codekeeper import limits
from codekeeper.clock import now
from codekeeper.refusal import Refusal
from codekeeper.settings import Settings
from codekeeper.store.admin import bots, notifications, receipts, repos, usage
from codekeeper.store.columns import metadata
from codekeeper.store.content import (
    collections,
    events,
    files,
    instructions,
    notes,
    proposals,
    requests,
    roots,
    sources,
    versions,
)
from codekeeper.store.database import REVISION, Store, stored_revision
from codekeeper.store.identity import chats, credentials, forms, oauth, rates, shares, stdio_confinements, users
from codekeeper.store.identity.credentials import sessions, tokens

# Each module declares its own tables.
_MODULES = (
    bots,
    chats,
    notifications,
    receipts,
    repos,
    usage,
    collections,
    events,
    files,
    notes,
    requests,
    instructions,
    proposals,
    roots,
    sources,
    versions,
    forms,
    oauth,
    rates,
    sessions,
    shares,
    stdio_confinements,
    tokens,
    users,
)
TABLES = metadata.tables

# A row goes once the moment in this column is this long ago. A store with only such rows is empty to a restore.
LIFETIMES = (
    (usage.usage.c.at, timedelta(days=limits.USAGE_DAYS)),
    (requests.retries.c.created_at, requests.RETRY_LIFETIME),
    (requests.uploads.c.expires_at, timedelta()),
    (proposals.proposals.c.closed_at, timedelta(days=limits.DECISION_DAYS)),
    (events.runs.c.last_at, events.RUN_PAUSE),
    (oauth.clients.c.expires_at, timedelta()),
    (oauth.grants.c.expires_at, timedelta()),
    (oauth.secrets.c.expires_at, timedelta()),
    (credentials.sessions.c.expires_at, timedelta()),
    (credentials.sign_in_links.c.expires_at, timedelta()),
    (credentials.password_attempts.c.at, timedelta(seconds=limits.PASSWORD_WINDOW_SECONDS)),
    (chats.codes.c.expires_at, timedelta()),
    (bots.bots.c.held_until, timedelta(days=1)),
    (forms.sent_forms.c.expires_at, timedelta()),
    (rates.rate_windows.c.ends_at, timedelta()),
)


def open_store(settings: Settings) -> Store:
    """Open the store, after creating it or migrating it if need be."""
    with ExitStack() as on_failure:
        store = on_failure.enter_context(closing(Store(settings)))
        try:
            with store.engine.connect() as connection:
                revision = stored_revision(connection)
        except exc.DBAPIError as error:
            cause = str(error.orig).strip().partition("\n")[0]
            raise Refusal("storage_unavailable", f"Cannot open the store: {cause}") from None
        if revision is None:
            fault = _wrong_encoding(store)
            if fault:
                raise Refusal("database_not_utf8", fault)
        if revision != REVISION:
            # Alembic takes longer to import than the rest of the store.
            from codekeeper.store.migrations import migrate

            migrate(store, settings.home)
        store.is_up_to_date = True
        on_failure.pop_all()
    return store


def cautions(store: Store) -> list[str]:
    """List what is wrong with the place where a store is, but does not stop it from opening."""
    fault = _wrong_encoding(store)
    return [fault] if fault else []


def database_version(store: Store) -> str:
    """Return the database's name and version, such as `SQLite 3.45.1`."""
    numbers = ".".join(map(str, store.engine.dialect.server_version_info or ()))
    name = "SQLite" if store.is_sqlite else "PostgreSQL"
    return f"{name} {numbers}"


def remove_expired(store: Store) -> None:
    """Delete the rows that have outlived `LIFETIMES`. No answer depends on this: readers check a row's age."""
    for column, lifetime in LIFETIMES:
        with store.transaction() as connection:
            connection.execute(delete(column.table).where(column < now() - lifetime))


def _wrong_encoding(store: Store) -> str | None:
    if store.is_sqlite:
        return None
    with store.connect() as connection:
        encoding = connection.exec_driver_sql("SHOW server_encoding").scalar()
    if encoding == "UTF8":
        return None
    advice = "Use one from `createdb --encoding=UTF8 --template=template0`."
    return f"The database's encoding is {encoding}, which cannot hold every name. {advice}"
