"""Uploads, the rate limit and notifications."""

from alembic import op
from sqlalchemy import BigInteger, Column, ForeignKey, Integer, LargeBinary, Text

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "uploads",
        Column("id", Text, primary_key=True),
        Column("user_id", Text, ForeignKey("users.id"), nullable=False, index=True),
        Column("expires_at", BigInteger, nullable=False),
        Column("data", LargeBinary, nullable=False),
    )
    op.create_table(
        "rate_windows",
        Column("user_id", Text, ForeignKey("users.id"), primary_key=True),
        Column("ends_at", BigInteger, nullable=False),
        Column("leased", Integer, nullable=False),
    )
    op.create_table(
        "notify_targets",
        Column("id", Text, primary_key=True),
        Column("user_id", Text, ForeignKey("users.id"), nullable=False),
        Column("service", Text, nullable=False),
        Column("url", LargeBinary, nullable=False),
        Column("created_at", BigInteger, nullable=False),
        Column("sent_event", BigInteger, nullable=False),
        Column("failures", Integer, nullable=False),
        Column("held_until", BigInteger, nullable=False),
    )
