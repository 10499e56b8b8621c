"""Sign-in to the web app."""

from alembic import op
from sqlalchemy import BigInteger, Column, ForeignKey, Text

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "sessions",
        Column("secret_sha256", Text, primary_key=True),
        Column("user_id", Text, ForeignKey("users.id"), nullable=False, index=True),
        Column("expires_at", BigInteger, nullable=False),
    )
    op.create_table(
        "sign_in_links",
        Column("secret_sha256", Text, primary_key=True),
        Column("user_id", Text, ForeignKey("users.id"), nullable=False),
        Column("expires_at", BigInteger, nullable=False),
    )
    op.create_table(
        "password_attempts",
        Column("id", Text, primary_key=True),
        Column("name_sha256", Text, nullable=False, index=True),
        Column("address", Text, nullable=False, index=True),
        Column("at", BigInteger, nullable=False, index=True),
    )
