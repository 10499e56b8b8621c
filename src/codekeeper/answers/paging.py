"""As many whole rows of a list, or as much of a text, as fit, and a `next` for the rest."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any

from codekeeper.answers.budget import BYTE_BUDGET, Json, cut, fitting_end, refused, size
from codekeeper.answers.request import Place, Request
from codekeeper.refusal import Refusal

# Builds the answer round these rows. It is told whether more follow.
Shape = Callable[[list[Any], bool], Json]


@dataclass(frozen=True)
class Item:
    row: Any
    # Where a cursor must point for this item to come first.
    place: Place
    # Ever smaller forms, for when the row is too big to go alone. The last is a stub with a `next` of its own.
    smaller: Callable[[], Iterable[Any]] = tuple


class OutOfTime(Item):
    """This item has no row. It ends a list that time cut short, and tells where the rest starts."""


def fill(
    request: Request,
    items: Iterable[Item],
    shape: Shape,
    *,
    pin: str = "",
    limit: int | None = None,
    limit_reason: str | None = None,
) -> Json:
    """Answer with as many items as fit, reading no further into them than the budget reaches.

    Stopping at `limit` counts as a cut only if there is a reason for it.
    """
    taken, is_full = _take(request, items, shape, limit)
    if taken and isinstance(taken[-1], OutOfTime):
        limit = len(taken) - 1
        limit_reason = "timeout"
    elif is_full and (limit is None or len(taken) <= limit):
        limit = len(taken) - 1
        limit_reason = BYTE_BUDGET

    def answer(rows: list[Any], reason: str | None) -> Json:
        if len(rows) == len(taken):
            return shape(rows, False)
        return shape(rows, True) | (cut(reason) if reason else {}) | {"next": request.next(pin, taken[len(rows)].place)}

    rows = [item.row for item in taken[:limit]]
    whole = answer(rows, limit_reason)
    if not rows or request.fits(whole):
        return whole
    if count := request.most_that_fit(len(rows) - 1, lambda n: answer(rows[:n], BYTE_BUDGET)):
        return answer(rows[:count], BYTE_BUDGET)
    return request.first_fitting(answer([row], BYTE_BUDGET) for row in (rows[0], *taken[0].smaller()))


def page(request: Request, items: Iterable[Item], shape: Shape, *, per_page: int, pin: str = "") -> Json:
    """A numbered page is whole or refused, so that a caller who counts pages misses no row."""
    if request.cursor:
        return fill(request, items, shape, pin=pin, limit=per_page)
    request = request.changed(page=None)
    taken = list(islice(items, per_page + 1))
    answer = shape([item.row for item in taken[:per_page]], len(taken) > per_page)
    if len(taken) > per_page:
        answer["next"] = request.next(pin, taken[per_page].place)
    if not taken or (needed := request.measure(answer)) <= request.budget:
        return answer
    return refused(
        "page_too_large",
        "Follow next for as many rows as fit, or ask for fewer with per_page.",
        bytes=needed,
        max=request.budget,
        per_page=per_page,
        next=request.next(pin, taken[0].place),
    )


@dataclass(frozen=True)
class Excerpt:
    """A stretch of text, cut between characters where it must be. The pieces rejoin with nothing between them."""

    text: str
    start: int
    end: int
    # Characters after `start` that the caller already has.
    offset: int

    def __post_init__(self) -> None:
        if self.offset and self.start + self.offset >= self.end:
            raise Refusal(
                "offset_out_of_bounds", "Send an offset below total_chars.", total_chars=self.end - self.start
            )

    def fit(
        self,
        request: Request,
        shape: Callable[[str], Json],
        *,
        pin: str,
        max_chars: int | None = None,
        at_line_end: bool = False,
    ) -> Json:
        first = self.start + self.offset
        request = request.changed(offset=None)

        def answer(content: str, stop: int, reason: str | None) -> Json:
            if reason is None:
                return shape(content) | {"truncated": False}
            rest = {"next_offset": stop - self.start, "remaining_chars": self.end - stop}
            return shape(content) | cut(reason) | rest | {"next": request.next(pin, (stop - self.start,))}

        stop = self.end if max_chars is None else min(self.end, first + max_chars)
        if stop - first <= request.budget:
            wanted = answer(self.text[first:stop], stop, "max_chars" if stop < self.end else None)
            if stop == first or request.fits(wanted):
                return wanted

        def within(room: int) -> Json:
            end = max(first + 1, fitting_end(self.text, first, stop - 1, room))
            if at_line_end:
                end = self.text.rfind("\n", first, end) + 1 or end
            return answer(self.text[first:end], end, BYTE_BUDGET if end < self.end else None)

        # Measured with both counts at their widest.
        return request.filled(answer("", stop, BYTE_BUDGET) | {"remaining_chars": self.end}, within)


def resumed_offset(request: Request, offset: int = 0) -> int:
    """The cursor's offset, else the one that was sent."""
    return int((request.place(int) or (offset,))[0])


def _take(request: Request, items: Iterable[Item], shape: Shape, limit: int | None) -> tuple[list[Item], bool]:
    """Return all that could be sent, and one more to tell where the rest starts; and whether the budget stopped it."""
    taken: list[Item] = []
    used = 0
    allowance = request.budget
    for item in islice(items, None if limit is None else limit + 1):
        taken.append(item)
        used += size(item.row) + 1
        if used > allowance and len(taken) > 1:
            if isinstance(item, OutOfTime) or not request.fits(shape([each.row for each in taken], True)):
                return taken, True
            # Rows are sent in fewer bytes than they measure one by one.
            allowance = 2 * used
    return taken, False
