"""This module tells the time and reads dates, always in UTC."""

from datetime import UTC, datetime

from codekeeper.refusal import Refusal

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def now() -> datetime:
    """Return the time in UTC, to the millisecond, which is what the store keeps."""
    moment = datetime.now(UTC)
    return moment.replace(microsecond=moment.microsecond // 1000 * 1000)


def parse_moment(argument: str, text: str, time_of_day: str = "00:00") -> datetime:
    """Read an argument's date or time in ISO 8601. `time_of_day` completes a bare date, and no zone means UTC."""
    text = text.strip()
    if len(text) <= len("2026-01-31"):
        text = f"{text}T{time_of_day}"
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        hint = f"Give {argument} as a date or a time, such as 2026-01-31 or 2026-01-31T09:00Z."
        raise Refusal("invalid_arguments", hint, problems=[{"loc": [argument], "msg": hint}]) from None
    if moment.tzinfo is None:
        return moment.replace(tzinfo=UTC)
    return moment
