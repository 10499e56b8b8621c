"""What the tables have in common."""

from typing import Any

from sqlalchemy import Column, ForeignKey, Index, MetaData, Text, text

metadata = MetaData()


def owned_by_user(**options: Any) -> Column[str]:
    return Column("user_id", Text, ForeignKey("users.id"), nullable=False, **options)


def partial_index(name: str, *columns: str, where: str, unique: bool = False) -> Index:
    return Index(name, *columns, unique=unique, sqlite_where=text(where), postgresql_where=text(where))
