"""Column types that behave alike on SQLite and PostgreSQL."""

import secrets
from datetime import UTC, datetime, timedelta

from sqlalchemy import BigInteger, Dialect, LargeBinary, Text, TypeDecorator

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MILLISECOND = timedelta(milliseconds=1)

# Compared and ordered by bytes on both, whatever the locale of the database.
Name = Text().with_variant(Text(collation="C"), "postgresql")


def now() -> datetime:
    """The time, at the precision that `Moment` keeps."""
    moment = datetime.now(UTC)
    return moment.replace(microsecond=moment.microsecond // 1000 * 1000)


def new_id() -> str:
    return secrets.token_hex(12)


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
