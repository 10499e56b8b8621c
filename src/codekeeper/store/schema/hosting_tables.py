"""Uploads, the rate limit and notifications."""

from sqlalchemy import BigInteger, Column, Integer, LargeBinary, Table, Text

from codekeeper.store.columns import FreeText, Moment
from codekeeper.store.schema.base import metadata, owned_by_user

uploads = Table(
    "uploads",
    metadata,
    Column("id", Text, primary_key=True),
    owned_by_user(index=True),
    Column("expires_at", Moment, nullable=False),
    Column("data", LargeBinary, nullable=False),
)

# How many calls of a user's current minute the instances have taken between them.
rate_windows = Table(
    "rate_windows",
    metadata,
    owned_by_user(primary_key=True),
    Column("ends_at", Moment, nullable=False),
    Column("leased", Integer, nullable=False),
)

notify_targets = Table(
    "notify_targets",
    metadata,
    Column("id", Text, primary_key=True),
    owned_by_user(),
    Column("service", Text, nullable=False),
    Column("url", FreeText, nullable=False),
    Column("created_at", Moment, nullable=False),
    # The number of the user's last event that needs no more sending.
    Column("sent_event", BigInteger, nullable=False),
    Column("failures", Integer, nullable=False),
    # Nobody sends before this: an instance is at it, or the target is being given time to recover.
    Column("held_until", Moment, nullable=False),
)
