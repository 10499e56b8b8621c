"""What the tables share: their metadata, and column types that behave alike on SQLite and PostgreSQL."""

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
    return secrets.token_hex(12)


def free_number(wanted: int, used: Collection[int]) -> int:
    """Return a row's place in an ordered list: the one that it had, if it had one that is free, or else the end."""
    if wanted and wanted not in used:
        return wanted
    return max(used, default=0) + 1


class Moment(TypeDecorator[datetime]):
    """Milliseconds since the epoch."""

    impl = BigInteger
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> int | None:
        return None if value is None else (value - EPOCH) // MILLISECOND

    def process_result_value(self, value: int | None, dialect: Dialect) -> datetime | None:
        return None if value is None else EPOCH + value * MILLISECOND


class FreeText(TypeDecorator[str]):
    """Any text at all, kept as UTF-8 bytes because PostgreSQL's text refuses NUL."""

    impl = LargeBinary
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> bytes | None:
        return None if value is None else value.encode()

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> str | None:
        return None if value is None else value.decode()


class Tags(TypeDecorator[tuple[str, ...]]):
    """Each tag between two line ends, so that one tag is found as a substring."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: tuple[str, ...] | None, dialect: Dialect) -> str:
        return "".join(f"\n{tag}" for tag in value) + "\n" if value else ""

    def process_result_value(self, value: str | None, dialect: Dialect) -> tuple[str, ...]:
        return tuple(value[1:-1].split("\n")) if value else ()


def user_column(name: str = "user_id", **options: Any) -> Column[str]:
    return Column(name, Text, ForeignKey("users.id"), nullable=False, **options)


def partial_index(name: str, *columns: str, where: str, unique: bool = False) -> Index:
    """Only migrations create indexes. Naming a dialect here would import it into every process."""
    return Index(name, *columns, unique=unique, info={"where": where})


def starts_with(column: ColumnElement[str], prefixes: Iterable[str]) -> ColumnElement[bool]:
    """Any of them, to the byte. LIKE ignores case on SQLite, and a range would depend on the collation."""
    return or_(false(), *(func.substr(column, 1, len(prefix)) == prefix for prefix in prefixes))


def columns_of(table: Table, record: Any, **elsewhere: Any) -> list[Any]:
    """The columns that fill a dataclass, in its order. `elsewhere` names those of other tables."""
    return [elsewhere[f.name].label(f.name) if f.name in elsewhere else table.c[f.name] for f in fields(record)]


_TYPES: dict[Any, Any] = {
    str: Text,
    int: Integer,
    bool: Boolean,
    bytes: LargeBinary,
    datetime: Moment,
    tuple[str, ...]: Tags,
}


def record_table(name: str, record: Any, /, *more: Any, key: str = "", **types: Any) -> Table:
    """A table with a column for each field of a dataclass, and the primary key `key`.

    `more` are further columns, or ones that need options, and indexes. `types` overrides a field's; None leaves it out.
    """
    given, columns = {item.name for item in more}, []
    for each in fields(record):
        is_optional = NoneType in get_args(each.type)
        if each.name not in given and types.get(each.name, Text) is not None:
            kind = types.get(each.name) or _TYPES[get_args(each.type)[0] if is_optional else each.type]
            columns.append(Column(each.name, kind, nullable=is_optional))
    return Table(name, metadata, *columns, *more, PrimaryKeyConstraint(*key.split()))


def parent_column(name: str, target: str, **options: Any) -> Column[str]:
    """Names a row that takes this one with it when it is deleted."""
    return Column(name, Text, ForeignKey(target, ondelete="CASCADE"), **{"nullable": False, **options})
