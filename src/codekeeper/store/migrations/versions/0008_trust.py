"""The format of release 0.2: each function below adds what one of its features stores."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, false

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    _fence_shares()


def _fence_shares() -> None:
    """Make every share show history only from the moment when it was given."""
    op.add_column("shares", Column("opened_at", BigInteger, nullable=False, server_default="0"))
    op.add_column("shares", Column("with_history", Boolean, nullable=False, server_default=false()))
    op.execute(
        "UPDATE shares SET opened_at = COALESCE(("
        "SELECT MAX(number) FROM events WHERE events.owner_id = shares.owner_id AND events.at <= shares.created_at"
        "), 0)"
    )
