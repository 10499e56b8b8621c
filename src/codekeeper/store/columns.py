"""This module has what the tables share: metadata, helpers, and types that act alike on SQLite and PostgreSQL."""

import secrets
from collections.abc import Collection, Iterable
from dataclasses import fields
from datetime import datetime, timedelta
from types import NoneType
from typing import Any, get_args

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Dialect,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    PrimaryKeyConstraint,
    Table,
    Text,
    TypeDecorator,
    false,
    func,
    or_,
)

from codekeeper.clock import EPOCH

metadata = MetaData()
MILLISECOND = timedelta(milliseconds=1)

# Compared and ordered by bytes on both, whatever the locale of the database.
Name = Text().with_variant(Text(collation="C"), "postgresql")


def new_id() -> str:
    """Return a random id for a row, as 24 hex digits."""
    return secrets.token_hex(12)


def free_number(wanted: int, used: Collection[int]) -> int:
    """Return a row's place in an ordered list: the one that it had, if it had one that is free, or else the end."""
    if wanted and wanted not in used:
        return wanted
    return max(used, default=0) + 1


class Moment(TypeDecorator[datetime]):
    """This column type keeps a time as milliseconds since the epoch."""

    impl = BigInteger
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> int | None:
        if value is None:
            return None
        return (value - EPOCH) // MILLISECOND

    def process_result_value(self, value: int | None, dialect: Dialect) -> datetime | None:
        if value is None:
            return None
        return EPOCH + value * MILLISECOND


class FreeText(TypeDecorator[str]):
    """This column type keeps any text at all, as UTF-8 bytes, because PostgreSQL's text refuses NUL."""

    impl = LargeBinary
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> bytes | None:
        if value is None:
            return None
        return value.encode()

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> str | None:
        if value is None:
            return None
        return value.decode()


class Tags(TypeDecorator[tuple[str, ...]]):
    """This column type keeps each tag between two line ends, so that one tag is found as a substring."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: tuple[str, ...] | None, dialect: Dialect) -> str:
        if not value:
            return ""
        return "\n" + "\n".join(value) + "\n"

    def process_result_value(self, value: str | None, dialect: Dialect) -> tuple[str, ...]:
        if not value:
            return ()
        return tuple(value[1:-1].split("\n"))


def user_column(name: str = "user_id", **options: Any) -> Column[str]:
    """Return a required column that holds a user's id."""
    return Column(name, Text, ForeignKey("users.id"), nullable=False, **options)


def partial_index(name: str, *columns: str, where: str, unique: bool = False) -> Index:
    """Describe an index of the rows that meet the SQL condition `where`.

    Only migrations create indexes, so the condition is only noted. Naming a dialect here would import it into every
    process.
    """
    return Index(name, *columns, unique=unique, info={"where": where})


def starts_with(column: ColumnElement[str], prefixes: Iterable[str]) -> ColumnElement[bool]:
    """Return the condition that a column starts with any of the prefixes, to the byte.

    LIKE ignores case on SQLite, and a range would depend on the collation.
    """
    return or_(false(), *(func.substr(column, 1, len(prefix)) == prefix for prefix in prefixes))


def columns_of(table: Table, record: Any, **elsewhere: Any) -> list[Any]:
    """Return the columns that fill a dataclass, in its order. `elsewhere` gives those that come from other tables."""
    columns = []
    for field in fields(record):
        if field.name in elsewhere:
            columns.append(elsewhere[field.name].label(field.name))
        else:
            columns.append(table.c[field.name])
    return columns


_TYPES: dict[Any, Any] = {
    str: Text,
    int: Integer,
    bool: Boolean,
    bytes: LargeBinary,
    datetime: Moment,
    tuple[str, ...]: Tags,
}


def record_table(name: str, record: Any, /, *more: Any, key: str = "", **types: Any) -> Table:
    """Declare a table with a column for each field of a dataclass. `key` names the primary key's, between spaces.

    `more` are further columns, or ones that need options, and indexes. `types` overrides a field's; None leaves it out.
    """
    given = {item.name for item in more}
    left_out = {field_name for field_name, kind in types.items() if kind is None}
    columns = []
    for field in fields(record):
        if field.name in given or field.name in left_out:
            continue
        is_optional = NoneType in get_args(field.type)
        python_type = get_args(field.type)[0] if is_optional else field.type
        kind = types.get(field.name) or _TYPES[python_type]
        columns.append(Column(field.name, kind, nullable=is_optional))
    return Table(name, metadata, *columns, *more, PrimaryKeyConstraint(*key.split()))


def parent_column(name: str, target: str, **options: Any) -> Column[str]:
    """Return a column that names a row of another table, which takes this one with it when it is deleted."""
    return Column(name, Text, ForeignKey(target, ondelete="CASCADE"), **{"nullable": False, **options})
