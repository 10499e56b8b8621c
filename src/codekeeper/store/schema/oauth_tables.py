"""Registered OAuth clients, what users have granted them, and the secrets that stand for a grant."""

from sqlalchemy import Boolean, Column, ForeignKey, Index, Integer, Table, Text

from codekeeper.store.columns import Moment, Tags
from codekeeper.store.schema.base import metadata, owned_by_user

oauth_clients = Table(
    "oauth_clients",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("redirect_uris", Tags, nullable=False),
    Column("secret_sha256", Text),
    Column("is_used", Boolean, nullable=False),
    Column("expires_at", Moment, nullable=False),
    Index("oauth_clients_by_use", "is_used", "expires_at"),
)

oauth_grants = Table(
    "oauth_grants",
    metadata,
    Column("id", Text, primary_key=True),
    owned_by_user(index=True),
    # No foreign key: a client that is known by its metadata document has no row.
    Column("client_id", Text, nullable=False),
    Column("client_name", Text, nullable=False),
    Column("redirect_uri", Text, nullable=False),
    Column("code_challenge", Text, nullable=False),
    Column("can_write", Boolean, nullable=False),
    Column("max_bytes", Integer, nullable=False),
    Column("created_at", Moment, nullable=False),
    Column("refreshed_at", Moment),
    Column("expires_at", Moment, nullable=False),
)

oauth_secrets = Table(
    "oauth_secrets",
    metadata,
    Column("sha256", Text, primary_key=True),
    Column("grant_id", Text, ForeignKey("oauth_grants.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("kind", Text, nullable=False),
    Column("expires_at", Moment, nullable=False, index=True),
    Column("spent_at", Moment),
)
