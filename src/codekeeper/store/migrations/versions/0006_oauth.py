"""OAuth clients and grants."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, ForeignKey, Integer, Text

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "oauth_clients",
        Column("id", Text, primary_key=True),
        Column("name", Text, nullable=False),
        Column("redirect_uris", Text, nullable=False),
        Column("secret_sha256", Text),
        Column("is_used", Boolean, nullable=False),
        Column("expires_at", BigInteger, nullable=False),
    )
    op.create_index("oauth_clients_by_use", "oauth_clients", ["is_used", "expires_at"])
    op.create_table(
        "oauth_grants",
        Column("id", Text, primary_key=True),
        Column("user_id", Text, ForeignKey("users.id"), nullable=False, index=True),
        Column("client_id", Text, nullable=False),
        Column("client_name", Text, nullable=False),
        Column("redirect_uri", Text, nullable=False),
        Column("code_challenge", Text, nullable=False),
        Column("can_write", Boolean, nullable=False),
        Column("max_bytes", Integer, nullable=False),
        Column("created_at", BigInteger, nullable=False),
        Column("refreshed_at", BigInteger),
        Column("expires_at", BigInteger, nullable=False),
    )
    op.create_table(
        "oauth_secrets",
        Column("sha256", Text, primary_key=True),
        Column("grant_id", Text, ForeignKey("oauth_grants.id", ondelete="CASCADE"), nullable=False, index=True),
        Column("kind", Text, nullable=False),
        Column("expires_at", BigInteger, nullable=False, index=True),
        Column("spent_at", BigInteger),
    )
