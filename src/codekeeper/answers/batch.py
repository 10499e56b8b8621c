"""The answer to many reads: in order, each whole or not at all."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from codekeeper.answers.budget import BYTE_BUDGET, Json, refused, size
from codekeeper.answers.request import Request

RESEND_HINT = "The items in `resend` are too long to repeat in next. Send them again in a batch of their own."
# Enough for the keys round the rows, and for those and the lists of what is unread.
_FRAME_BYTES = 40
_RESERVE_BYTES = 800


@dataclass(frozen=True)
class ItemOutcome:
    result: Json
    # An invalid item has neither: the item as it was sent, and the call that reads it alone.
    request: Json | None = None
    alone: Json | None = None


@dataclass(frozen=True)
class BatchAnswer:
    request: Request
    # For each item: its index in the batch as it was first sent, and how `next` repeats it.
    indexes: Sequence[int]
    items: Sequence[Any]
    # What the reads so far have pinned.
    pin: Callable[[], str]

    def answer(self, outcomes: Iterable[ItemOutcome]) -> Json:
        """Reads no further into `outcomes` than the budget reaches. If they end early, time has run out."""
        budget = self.request.budget
        taken: list[ItemOutcome] = []
        rows: list[Json] = []
        is_full = False
        for index, outcome in zip(self.indexes, outcomes, strict=False):
            taken.append(outcome)
            alone = self.request.first_fitting(_frame([form]) for form in self._forms(index, outcome))
            rows += alone["items"]
            is_full = not self.request.fits(_frame(rows))
            if is_full:
                break
        # The room is what the smallest form of a first row leaves, so that every answer makes progress.
        forms = list(self._forms(self.indexes[0], taken[0]))
        room = budget - min(self.request.measure(_frame([form])) for form in forms) + size(_frame([]))
        answers = (
            self._with(rows[:n], "timeout" if n == len(rows) and not is_full else BYTE_BUDGET, room)
            for n in range(len(rows), 0, -1)
        )
        shrunk = (self._with([form], BYTE_BUDGET, room) for form in forms)
        return self.request.first_fitting(chain(answers, shrunk))

    def _forms(self, index: int, outcome: ItemOutcome) -> Iterator[Json]:
        """Ever smaller: without the echo of its request, then pointing to the single tool."""
        results = [outcome.result]
        if outcome.alone:
            hint = "This item is too large for a batch. Send next for it."
            sizes = {"bytes": size(outcome.result), "max": self.request.budget}
            stub = refused("item_too_large", hint, **sizes, read_with=outcome.alone["tool"])
            results.append(stub | {"next": outcome.alone})
        for result in results:
            if outcome.request is not None:
                yield {"index": index, "request": outcome.request, "result": result}
            yield {"index": index, "result": result}
        if outcome.alone and size(results[-1]) > self.request.budget - _RESERVE_BYTES:
            yield {"index": index, "result": _without_arguments(results[-1])}

    def _with(self, rows: list[Json], reason: str, room: int) -> Json:
        unread = range(len(rows), len(self.items))
        if not unread:
            return _frame(rows)
        carried: list[int] = []
        if size(rest := self._rest(unread, unread, reason)) + _FRAME_BYTES <= room:
            return _frame(rows) | rest
        for position in unread:
            if size(self._rest(unread, [*carried, position], reason)) + _FRAME_BYTES <= room:
                carried.append(position)
        return _frame(rows) | self._rest(unread, carried, reason)

    def _rest(self, unread: Sequence[int], carried: Sequence[int], reason: str) -> Json:
        rest: Json = {"unread": [self.indexes[position] for position in unread], "unread_reason": reason}
        if left_out := [self.indexes[position] for position in unread if position not in carried]:
            rest |= {"resend": left_out, "hint": RESEND_HINT}
        if carried:
            request = self.request.changed(items=[self.items[position] for position in carried])
            rest["next"] = request.next(self.pin(), tuple(self.indexes[position] for position in carried))
        return rest


def _frame(rows: list[Json]) -> Json:
    return {"ok": True, "count": len(rows), "items": rows}


def _without_arguments(result: Json) -> Json:
    """For an item whose own arguments fill the budget."""
    hint = "This item is too large for a batch. Send its arguments to the tool in read_with."
    return {key: value for key, value in result.items() if key != "next"} | {"hint": hint}
