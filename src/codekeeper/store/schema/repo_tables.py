"""Repositories, and who may read them."""

from sqlalchemy import Column, ForeignKey, Table, Text

from codekeeper.store.columns import FreeText, Moment, Name, Tags
from codekeeper.store.schema.base import metadata, owned_by_user

repos = Table(
    "repos",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Name, nullable=False, unique=True),
    Column("url", FreeText, nullable=False),
    # Null publishes nothing, and "" the whole repository.
    Column("docs_folder", FreeText),
    Column("secret_patterns", Tags, nullable=False),
    Column("created_at", Moment, nullable=False),
)

repo_shares = Table(
    "repo_shares",
    metadata,
    owned_by_user(primary_key=True),
    Column("repo_id", Text, ForeignKey("repos.id", ondelete="CASCADE"), primary_key=True),
)
