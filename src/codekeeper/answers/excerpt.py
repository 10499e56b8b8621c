"""A stretch of text, cut between characters where it must be. The pieces rejoin with nothing between them."""

from collections.abc import Callable
from dataclasses import dataclass

from codekeeper.answers.budget import BYTE_BUDGET, Json, cut, fitting_end, size
from codekeeper.answers.request import Request
from codekeeper.refusal import Refusal


@dataclass(frozen=True)
class Excerpt:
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
            if stop == first or size(wanted) <= request.budget:
                return wanted
        # Measured with both counts at their widest.
        room = request.budget - size(answer("", stop, BYTE_BUDGET) | {"remaining_chars": self.end})
        stop = max(first + 1, fitting_end(self.text, first, stop - 1, room))
        if at_line_end:
            stop = self.text.rfind("\n", first, stop) + 1 or stop
        return answer(self.text[first:stop], stop, BYTE_BUDGET if stop < self.end else None)


def resumed_offset(request: Request, offset: int = 0) -> int:
    """The cursor's offset, else the one that was sent."""
    return int((request.place(int) or (offset,))[0])
