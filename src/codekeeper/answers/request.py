"""A request is a call as it was sent. It measures answers, and writes the `next` that continues a read."""

import base64
import zlib
from bisect import bisect_right
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self

from pydantic_core import from_json

from codekeeper.answers.budget import Json, encode, size
from codekeeper.refusal import Refusal

# Where in a list or a text a read goes on. Each tool chooses what its places are made of.
Place = tuple[int | str, ...]
# Turns a full answer into the form in which it is sent.
Format = Callable[[Json], Json]

# These say how much to send or where to start, not what, so they may differ from page to page.
PAGING_ARGUMENTS = frozenset(
    {"max_bytes", "max_results", "max_chars", "context_lines", "limit", "page", "per_page", "since"}
)
MAX_CURSOR_CHARS = 8_000
MAX_NUMBER = 2**53
CHECK_BYTES = 4


def in_full(answer: Json) -> Json:
    """Return an answer as it is. This is the format of a connection that does not ask for brief answers."""
    return answer


@dataclass(frozen=True)
class Cursor:
    """A cursor says where a read goes on. Its `pin` names the version or commit to stay on.

    It is untrusted: whoever uses `pin` checks the caller's right to it again.
    """

    pin: str
    place: Place


@dataclass(frozen=True)
class Request:
    """A request holds a call's tool and arguments, its budget in bytes, and its cursor if it has one."""

    tool: str
    # What was sent, without blanks and without the cursor.
    arguments: Json
    budget: int
    cursor: Cursor | None = None
    as_sent: Format = field(default=in_full, compare=False)

    @classmethod
    def parse(cls, tool: str, arguments: Json, budget: int, as_sent: Format = in_full) -> Self:
        """Make a request from tidied arguments. `max_bytes` can only lower the budget."""
        options = {name: value for name, value in arguments.items() if name != "cursor"}
        cursor = None
        if "cursor" in arguments:
            cursor = _read_cursor(arguments["cursor"], tool, options)
        return cls(tool, options, min(budget, options.get("max_bytes", budget)), cursor, as_sent)

    def measure(self, answer: Json) -> int:
        """Return the bytes that an answer takes as it is sent."""
        return size(self.as_sent(answer))

    def fits(self, answer: Json) -> bool:
        """Tell whether an answer, as it is sent, is within the budget."""
        return self.measure(answer) <= self.budget

    def first_fitting(self, answers: Iterable[Json]) -> Json:
        """Return the first of ever smaller answers that fits, or else the last."""
        for answer in answers:
            if self.fits(answer):
                break
        return answer

    def most_that_fit(self, count: int, answer: Callable[[int], Json]) -> int:
        """Return the largest n up to `count` for which `answer(n)` fits, or 0. An answer grows with n."""
        return bisect_right(range(1, count + 1), self.budget, key=lambda n: self.measure(answer(n)))

    def filled(self, frame: Json, answer: Callable[[int], Json]) -> Json:
        """Return the answer whose text takes the room that its empty `frame` leaves. `answer` is given that room."""
        room = self.budget - self.measure(frame)
        while True:
            found = answer(room)
            # A brief frame lacks some keys that its text brings.
            excess = self.measure(found) - self.budget
            if excess <= 0 or room <= 0:
                return found
            room -= excess

    def place(self, *kinds: type[int | str]) -> tuple[Any, ...] | None:
        """Return where the cursor says to go on, or None. Refuse a place that is not made of these `kinds`."""
        if self.cursor is None or not self.cursor.place:
            return None
        if tuple(map(type, self.cursor.place)) != kinds:
            raise invalid_cursor()
        return self.cursor.place

    def changed(self, **changes: Any) -> Self:
        """Return a copy with these arguments changed. None takes one away."""
        arguments = {name: value for name, value in (self.arguments | changes).items() if value is not None}
        return replace(self, arguments=arguments)

    def next(self, pin: str = "", place: Place = ()) -> Json:
        """Return the call that repeats this request from `place` on, in the version that `pin` names."""
        return link(self.tool, **self.arguments, cursor=self.write_cursor(pin, place))

    def write_cursor(self, pin: str, place: Place) -> str:
        """Spell a pin and a place as a cursor, with a checksum that ties it to this read."""
        payload = encode([pin, *place])
        return base64.urlsafe_b64encode(payload + _check(payload, self.tool, self.arguments)).rstrip(b"=").decode()

    def aside(self, tool: str, pin: str, /, **arguments: Any) -> Json:
        """Return the call that starts another read at `pin`, within the budget that this one asked for."""
        return Request(tool, {}, self.budget).changed(**arguments, max_bytes=self.arguments.get("max_bytes")).next(pin)


def link(tool: str, /, **arguments: Any) -> Json:
    """Return a call as `next` spells it, without the arguments that are None."""
    return {"tool": tool, "arguments": {name: value for name, value in arguments.items() if value is not None}}


def invalid_cursor() -> Refusal:
    """Return the refusal of a cursor that is damaged, or that belongs to another read."""
    return Refusal("invalid_cursor", "Send next.arguments as they came, or leave the cursor out to start again.")


def _check(payload: bytes, tool: str, arguments: Json) -> bytes:
    """Return the checksum that catches a mistyped cursor, and one sent with another read. It is no signature."""
    subject = sorted((name, value) for name, value in arguments.items() if name not in PAGING_ARGUMENTS)
    return zlib.crc32(payload + encode([tool, subject])).to_bytes(CHECK_BYTES)


def _read_cursor(text: str, tool: str, arguments: Json) -> Cursor:
    try:
        raw = base64.urlsafe_b64decode(text[:MAX_CURSOR_CHARS] + "==")
        payload = raw[:-CHECK_BYTES]
        if raw[-CHECK_BYTES:] != _check(payload, tool, arguments):
            raise invalid_cursor()
        values = from_json(payload)
    except ValueError:
        raise invalid_cursor() from None
    match values:
        case [str(pin), *place] if all(map(_is_coordinate, values)):
            return Cursor(pin, tuple(place))
    raise invalid_cursor()


def _is_coordinate(value: object) -> bool:
    if isinstance(value, str):
        return "\0" not in value
    return type(value) is int and 0 <= value <= MAX_NUMBER
