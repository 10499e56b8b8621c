"""Users and their bearer tokens."""

from sqlalchemy import BigInteger, Boolean, Column, Integer, Table, Text

from codekeeper.store.columns import FreeText, Moment, Name
from codekeeper.store.schema.base import metadata, owned_by_user

users = Table(
    "users",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Name, nullable=False, unique=True),
    Column("is_admin", Boolean, nullable=False),
    Column("password_hash", Text),
    Column("instructions", FreeText),
    Column("created_at", Moment, nullable=False),
    Column("disabled_at", Moment),
    # The number of this user's latest event. It moves under the row's lock, so events commit in the order of it.
    Column("last_event", BigInteger, nullable=False),
    Column("live_files", BigInteger, nullable=False),
)

tokens = Table(
    "tokens",
    metadata,
    Column("id", Text, primary_key=True),
    owned_by_user(),
    Column("name", Text, nullable=False),
    Column("secret_sha256", Text, nullable=False, unique=True),
    Column("can_write", Boolean, nullable=False),
    Column("max_bytes", Integer),
    Column("created_at", Moment, nullable=False),
    Column("expires_at", Moment),
    Column("revoked_at", Moment),
)
