"""These modes read the whole text of a document, or a range of its lines."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

from codekeeper.answers.budget import Json, cut, first_fitting, fitting_end, refused, size
from codekeeper.answers.document import Document, Envelope, warning
from codekeeper.answers.paging import Excerpt, resumed_offset
from codekeeper.answers.request import Request, invalid_cursor
from codekeeper.outline import has_outline
from codekeeper.refusal import Refusal
from codekeeper.text.markup.sections import has_sections
from codekeeper.text.oddities import bare_carriage_returns


@dataclass(frozen=True)
class Whole:
    """This mode gives the whole text, or a small refusal that says how to get at it."""

    usage_name: ClassVar[str] = "full"

    def read(self, document: Document, request: Request) -> Json:
        """Return the text in the fullest envelope that fits with it, or else `answer_too_large`."""
        content = document.content
        escaped = content.derive("escaped size", None, lambda: size(content.text) - size(""))
        for envelope in document.envelopes:
            if request.measure(envelope.text("")) + escaped <= request.budget:
                return envelope.text(content.text)
        needed = request.measure(document.envelopes[0].text("")) + escaped
        rest = document.next(request, lines=[1, content.line_count])
        hint = _hint(document)
        subjects = (document.envelopes[-1].too_large(), document.bare.too_large())
        refusals = (
            refused("answer_too_large", hint, bytes=needed, max=request.budget, **about, next=rest)
            for about in subjects
        )
        return first_fitting(request.budget, refusals)


@dataclass(frozen=True)
class WholeInPieces:
    """This mode gives as much of the whole text as fits, and a `next` for the rest."""

    usage_name: ClassVar[str] = "full"

    offset: int = 0
    max_chars: int | None = None

    def read(self, document: Document, request: Request) -> Json:
        """Return the piece that starts at the offset or the cursor."""
        text = document.content.text
        excerpt = Excerpt(text, 0, len(text), resumed_offset(request, self.offset))

        def render(envelope: Envelope) -> Json:
            frame = envelope.view("ok") | {"mode": "document", "offset": excerpt.offset}
            return excerpt.fit(
                request, lambda piece: frame | {"content": piece}, pin=document.pin, max_chars=self.max_chars
            )

        return document.wrap(request, render)


def _hint(document: Document) -> str:
    hint = "Follow next to read it in pieces, or read only what you need with lines or query"
    if has_sections(document.name):
        return f"{hint}, or toc and then section."
    if has_outline(document.name):
        return f"{hint}, or outline and then symbol."
    return f"{hint}."


@dataclass(frozen=True)
class LineRange:
    """This mode reads a range of lines. Answers rejoin with LF between them, and with nothing after a partial line."""

    usage_name: ClassVar[str] = "range"

    first: int
    last: int
    # Characters into the first line.
    offset: int = 0

    @classmethod
    def parse(cls, lines: Sequence[int], offset: int = 0) -> Self:
        """Make a range from the argument `lines`, and refuse any but [first, last]."""
        if len(lines) != 2 or not 1 <= lines[0] <= lines[1]:
            raise Refusal("invalid_line_range", "Send lines as [first, last], counted from 1, with first <= last.")
        return cls(lines[0], lines[1], offset)

    def span(self, document: Document, request: Request) -> tuple[int, int]:
        """Return the offsets of the range, without its last LF. A range that runs past the text ends with it."""
        lines = document.content.lines
        if self.first > lines.count:
            about = {"total_lines": lines.count} | warning(bare_carriage_returns(document.content.data))
            raise Refusal("range_out_of_bounds", "The range starts past the last line.", **about)
        start = lines.start(self.first)
        length = lines.end(self.first) - start
        if self.offset and self.offset > length:
            raise Refusal("offset_out_of_bounds", "The offset is past the end of the first line.", total_chars=length)
        return start + self.offset, lines.end(min(self.last, lines.count))

    def read(self, document: Document, request: Request) -> Json:
        """Return as many of the lines as fit, from the cursor on if there is one."""
        start, end = self.span(document, request)
        (resumed,) = request.place(int) or (start,)
        if not start <= resumed <= end:
            raise invalid_cursor()
        unsent = _LineSpan(document, request, resumed, end, clipped=self.last > document.content.lines.count)
        return document.wrap(request, unsent.fit)


@dataclass(frozen=True)
class _LineSpan:
    """This is the part of a range that is still to be sent. It is `clipped` if the range runs past the text."""

    document: Document
    request: Request
    start: int
    end: int
    clipped: bool

    def fit(self, envelope: Envelope) -> Json:
        """Return all of it if that fits, else whole lines, and a part of one only where no whole one fits."""
        text = self.document.content.text
        if self.end - self.start <= self.request.budget:
            whole = envelope.text(text[self.start : self.end], self._range(self.end) | {"truncated": self.clipped})
            if self.start == self.end or self.request.fits(whole):
                return whole
        frame = self._cut(envelope, "", self.end, partial=True)
        return self.request.filled(frame, lambda room: self._within(envelope, room))

    def _within(self, envelope: Envelope, room: int) -> Json:
        text = self.document.content.text
        stop = fitting_end(text, self.start, self.end - 1, room)
        line_end = text.rfind("\n", self.start, stop + 1)
        if line_end >= 0:
            return self._cut(envelope, text[self.start : line_end], line_end, partial=False)
        stop = max(stop, self.start + 1)
        return self._cut(envelope, text[self.start : stop], stop, partial=True)

    def _cut(self, envelope: Envelope, content: str, stop: int, *, partial: bool) -> Json:
        line_range = self._range(stop) | cut()
        if partial:
            line_range["partial_line"] = True
            resume_at = stop
        else:
            # The LF between two answers is in neither.
            resume_at = stop + 1
        return envelope.text(content, line_range) | {"next": self.request.next(self.document.pin, (resume_at,))}

    def _range(self, stop: int) -> Json:
        lines = self.document.content.lines
        first = lines.at(self.start)
        offset = self.start - lines.start(first)
        line_range = {"start": first, "end": lines.at(stop), "total_lines": lines.count}
        if offset:
            line_range["offset"] = offset
        return line_range
