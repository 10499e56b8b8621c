"""Paging sends as many whole rows of a list, or as much of a text, as fit, and a `next` for the rest."""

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
    """An item is one row of a list, with its place in the list and the forms that it can shrink to."""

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
        marks = cut(reason) if reason else {}
        first_unsent = taken[len(rows)]
        return shape(rows, True) | marks | {"next": request.next(pin, first_unsent.place)}

    rows = [item.row for item in taken[:limit]]
    whole = answer(rows, limit_reason)
    if not rows or request.fits(whole):
        return whole
    count = request.most_that_fit(len(rows) - 1, lambda n: answer(rows[:n], BYTE_BUDGET))
    if count:
        return answer(rows[:count], BYTE_BUDGET)
    return request.first_fitting(answer([row], BYTE_BUDGET) for row in (rows[0], *taken[0].smaller()))


def page(request: Request, items: Iterable[Item], shape: Shape, *, per_page: int, pin: str = "") -> Json:
    """Answer with a numbered page, or from a cursor with as many of its rows as fit.

    A numbered page is whole or refused, so that a caller who counts pages misses no row.
    """
    if request.cursor:
        return fill(request, items, shape, pin=pin, limit=per_page)
    request = request.changed(page=None)
    taken = list(islice(items, per_page + 1))
    has_more = len(taken) > per_page
    answer = shape([item.row for item in taken[:per_page]], has_more)
    if has_more:
        answer["next"] = request.next(pin, taken[per_page].place)
    needed = request.measure(answer)
    if not taken or needed <= request.budget:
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
    """An excerpt is a span of text that is sent in pieces, which rejoin with nothing between them."""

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
        """Answer with the next piece, as long as the budget and `max_chars` allow. `shape` wraps it in its answer.

        It is cut between characters, or with `at_line_end` after a line's end where one is in reach.
        """
        first = self.start + self.offset
        request = request.changed(offset=None)

        def answer(end: int, reason: str) -> Json:
            content = self.text[first:end]
            if end >= self.end:
                return shape(content) | {"truncated": False}
            return cut_answer(content, end, reason)

        def cut_answer(content: str, stop: int, reason: str) -> Json:
            rest = {"next_offset": stop - self.start, "remaining_chars": self.end - stop}
            return shape(content) | cut(reason) | rest | {"next": request.next(pin, (stop - self.start,))}

        stop = self.end
        if max_chars is not None:
            stop = min(stop, first + max_chars)
        if stop - first <= request.budget:
            wanted = answer(stop, "max_chars")
            if stop == first or request.fits(wanted):
                return wanted

        def within(room: int) -> Json:
            end = max(first + 1, fitting_end(self.text, first, stop - 1, room))
            if at_line_end:
                end = self.text.rfind("\n", first, end) + 1 or end
            return answer(end, BYTE_BUDGET)

        # Measured with both counts at their widest.
        return request.filled(cut_answer("", stop, BYTE_BUDGET) | {"remaining_chars": self.end}, within)


def resumed_offset(request: Request, offset: int = 0) -> int:
    """Return the cursor's offset, or else the one that was sent."""
    (resumed,) = request.place(int) or (offset,)
    return int(resumed)


def _take(request: Request, items: Iterable[Item], shape: Shape, limit: int | None) -> tuple[list[Item], bool]:
    """Return all that could be sent, and one more to tell where the rest starts; and whether the budget stopped it."""
    taken: list[Item] = []
    used = 0
    allowance = request.budget
    if limit is not None:
        items = islice(items, limit + 1)
    for item in items:
        taken.append(item)
        used += size(item.row) + 1
        if used > allowance and len(taken) > 1:
            if isinstance(item, OutOfTime) or not request.fits(shape([each.row for each in taken], True)):
                return taken, True
            # Rows are sent in fewer bytes than they measure one by one.
            allowance = 2 * used
    return taken, False
