"""A batch answers many reads in order, and sends each result whole or not at all."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from codekeeper.answers.budget import BYTE_BUDGET, Json, refused, size
from codekeeper.answers.request import Request

RESEND_HINT = "The items in `resend` are too long to repeat in next. Send them again in a batch of their own."
# Enough for the keys round the rows.
_FRAME_BYTES = 40
# Enough for those keys and the lists of what is unread.
_RESERVE_BYTES = 800


@dataclass(frozen=True)
class ItemOutcome:
    """An outcome is the result of one item of a batch, with the ways to ask for it again."""

    result: Json
    # An invalid item has neither: the item as it was sent, and the call that reads it alone.
    request: Json | None = None
    alone: Json | None = None


@dataclass(frozen=True)
class BatchAnswer:
    """This fits the results of a batch into one answer, and writes the `next` for the items left unread."""

    request: Request
    # For each item: its index in the batch as it was first sent, and how `next` repeats it.
    indexes: Sequence[int]
    items: Sequence[Any]
    # What the reads so far have pinned.
    pin: Callable[[], str]

    def answer(self, outcomes: Iterable[ItemOutcome]) -> Json:
        """Return as many results as fit, reading no further into `outcomes` than the budget reaches.

        If they end early, time has run out.
        """
        taken: list[ItemOutcome] = []
        rows: list[Json] = []
        stop_reason = "timeout"
        for index, outcome in zip(self.indexes, outcomes, strict=False):
            taken.append(outcome)
            alone = self.request.first_fitting(_frame([form]) for form in self._forms(index, outcome))
            rows += alone["items"]
            if not self.request.fits(_frame(rows)):
                stop_reason = BYTE_BUDGET
                break

        # The room is what the smallest form of a first row leaves, so that every answer makes progress.
        first_forms = list(self._forms(self.indexes[0], taken[0]))
        smallest_first = min(self.request.measure(_frame([form])) for form in first_forms) - size(_frame([]))
        room = self.request.budget - smallest_first

        def ever_smaller() -> Iterator[Json]:
            yield self._with_rest(rows, stop_reason, room)
            for count in reversed(range(1, len(rows))):
                yield self._with_rest(rows[:count], BYTE_BUDGET, room)
            for form in first_forms:
                yield self._with_rest([form], BYTE_BUDGET, room)

        return self.request.first_fitting(ever_smaller())

    def _forms(self, index: int, outcome: ItemOutcome) -> Iterator[Json]:
        """Yield ever smaller rows for an item: without the echo of its request, then pointing to its own tool."""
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

    def _with_rest(self, rows: list[Json], reason: str, room: int) -> Json:
        """Return an answer of these rows, whose `next` carries as many of the unread items as fit in `room`."""
        unread = range(len(rows), len(self.items))
        if not unread:
            return _frame(rows)
        rest = self._rest(unread, unread, reason)
        if size(rest) + _FRAME_BYTES <= room:
            return _frame(rows) | rest
        carried: list[int] = []
        for position in unread:
            if size(self._rest(unread, [*carried, position], reason)) + _FRAME_BYTES <= room:
                carried.append(position)
        return _frame(rows) | self._rest(unread, carried, reason)

    def _rest(self, unread: Sequence[int], carried: Sequence[int], reason: str) -> Json:
        """Return the keys that tell of the unread items. Those not `carried` in `next` must be sent again."""
        rest: Json = {"unread": [self.indexes[position] for position in unread], "unread_reason": reason}
        left_out = [self.indexes[position] for position in unread if position not in carried]
        if left_out:
            rest |= {"resend": left_out, "hint": RESEND_HINT}
        if carried:
            request = self.request.changed(items=[self.items[position] for position in carried])
            rest["next"] = request.next(self.pin(), tuple(self.indexes[position] for position in carried))
        return rest


def _frame(rows: list[Json]) -> Json:
    return {"ok": True, "count": len(rows), "items": rows}


def _without_arguments(result: Json) -> Json:
    """Drop `next` from the stub of an item whose own arguments fill the budget."""
    hint = "This item is too large for a batch. Send its arguments to the tool in read_with."
    return {key: value for key, value in result.items() if key != "next"} | {"hint": hint}
