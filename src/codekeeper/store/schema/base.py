"""What the tables have in common."""

from typing import Any

from sqlalchemy import Column, ForeignKey, Index, MetaData, Text

metadata = MetaData()


def owned_by_user(**options: Any) -> Column[str]:
    return Column("user_id", Text, ForeignKey("users.id"), nullable=False, **options)


def partial_index(name: str, *columns: str, where: str, unique: bool = False) -> Index:
    """Only migrations create indexes. Naming a dialect here would import it into every process."""
    return Index(name, *columns, unique=unique, info={"where": where})
