"""These functions measure answers and cut texts. Every size here is that of the JSON text which is really sent."""

from bisect import bisect_right
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any

from pydantic_core import from_json, to_json

from codekeeper.refusal_codes import Code

Json = dict[str, Any]

BYTE_BUDGET = "byte_budget"
ELLIPSIS = "…"
# The longest escape is six bytes, as in \u0000.
LONGEST_CHARACTER_BYTES = 6


def encode(value: Any) -> bytes:
    """Return a value as compact JSON, with non-ASCII left as it is."""
    return to_json(value)


def size(value: Any) -> int:
    """Return the bytes that a value takes as JSON."""
    return len(encode(value))


def timestamp(moment: datetime) -> str:
    """Spell a time as answers do: in ISO 8601, to the millisecond."""
    return moment.isoformat(timespec="milliseconds")


def first_fitting(budget: int, forms: Iterable[Json]) -> Json:
    """Return the first of ever smaller forms that fits, or else the last."""
    for form in forms:
        if size(form) <= budget:
            break
    return form


def most_that_fit(budget: int, count: int, form: Callable[[int], Json]) -> int:
    """Return the largest n up to `count` for which `form(n)` fits, or 0. A form must grow with n."""
    return bisect_right(range(1, count + 1), budget, key=lambda n: size(form(n)))


def fitting_end(text: str, start: int, end: int, room: int) -> int:
    """Return the index at which to cut `text[start:end]`, so that it takes at most `room` bytes between its quotes."""
    if room <= 0:
        return start
    piece = text[start : min(end, start + room)]
    quoted = encode(piece)
    if len(quoted) - len('""') <= room:
        return start + len(piece)
    for kept in range(room, max(room - LONGEST_CHARACTER_BYTES, 0), -1):
        try:
            return start + len(from_json(quoted[: kept + 1] + b'"'))
        except ValueError:
            continue  # The cut fell inside a character or an escape.
    return start


def clip(text: str, room: int) -> str:
    """Shorten a label to `room` bytes and an ellipsis. Content is never clipped: it is cut, and continued."""
    end = fitting_end(text, 0, len(text), room)
    if end == len(text):
        return text
    return text[:end] + ELLIPSIS


def cut(reason: str = BYTE_BUDGET) -> Json:
    """Return the keys that mark an answer or a row as cut short, and say why."""
    return {"truncated": True, "truncation_reason": reason}


def cut_reason(value: Any) -> str | None:
    """Return why an answer, a part of it or its first row was cut, or None. Only a first row is ever shrunk."""
    if isinstance(value, list) and value:
        return cut_reason(value[0])
    if not isinstance(value, dict):
        return None
    reason: str | None = value.get("truncation_reason") or value.get("unread_reason")
    for part in value.values():
        if not reason and part and type(part) in (dict, list):
            reason = cut_reason(part)
    return reason


def refused(code: Code, hint: str, /, **details: Any) -> Json:
    """Return the answer that refuses a call: its code, its details, and last its hint."""
    return {"ok": False, "error": code, **details, "hint": hint}
