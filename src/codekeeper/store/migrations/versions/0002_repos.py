"""Repositories, and who may read them."""

from alembic import op
from sqlalchemy import BigInteger, Column, ForeignKey, LargeBinary, Text

revision = "0002"
down_revision = "0001"

Name = Text().with_variant(Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "repos",
        Column("id", Text, primary_key=True),
        Column("name", Name, nullable=False, unique=True),
        Column("url", LargeBinary, nullable=False),
        Column("docs_folder", LargeBinary),
        Column("secret_patterns", Text, nullable=False),
        Column("created_at", BigInteger, nullable=False),
    )
    op.create_table(
        "repo_shares",
        Column("user_id", Text, ForeignKey("users.id"), primary_key=True),
        Column("repo_id", Text, ForeignKey("repos.id", ondelete="CASCADE"), primary_key=True),
    )
