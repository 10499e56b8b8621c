"""Removing rows whose time is past. No answer depends on it: whatever reads such a row checks its age itself."""

from datetime import timedelta

from sqlalchemy import delete

from codekeeper import limits
from codekeeper.store import schema
from codekeeper.store.columns import now
from codekeeper.store.database import Store

# A row goes once the moment in this column is this long ago. A store with only such rows is empty to a restore.
LIFETIMES = (
    (schema.usage.c.at, timedelta(days=limits.USAGE_DAYS)),
    (schema.retries.c.created_at, timedelta(seconds=limits.RETRY_KEY_SECONDS)),
    (schema.oauth_clients.c.expires_at, timedelta()),
    (schema.oauth_grants.c.expires_at, timedelta()),
    (schema.oauth_secrets.c.expires_at, timedelta()),
    (schema.sessions.c.expires_at, timedelta()),
    (schema.sign_in_links.c.expires_at, timedelta()),
    (schema.password_attempts.c.at, timedelta(seconds=limits.PASSWORD_WINDOW_SECONDS)),
    (schema.uploads.c.expires_at, timedelta()),
    (schema.rate_windows.c.ends_at, timedelta()),
)


def remove_expired(store: Store) -> None:
    for column, lifetime in LIFETIMES:
        with store.transaction() as connection:
            connection.execute(delete(column.table).where(column < now() - lifetime))
