"""The query mode finds the lines of a document that match a text or a pattern."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from codekeeper import limits
from codekeeper.answers.budget import Json, clip, cut
from codekeeper.answers.document import Document, Envelope, warning
from codekeeper.answers.paging import Item, fill
from codekeeper.answers.request import Place, Request, invalid_cursor
from codekeeper.text.markup.pages import NO_TEXT_WARNING, PDF_TEXT
from codekeeper.text.match.query import Hit, Matcher
from codekeeper.text.oddities import bare_carriage_returns, escaped_query

CLIPPED_QUERY_BYTES = 100
BLOCK_BYTES = 256 * limits.KIB


@dataclass(frozen=True)
class Query:
    """This mode lists the lines that match, each with `context` lines on either side."""

    usage_name: ClassVar[str] = "query"

    text: str
    matcher: Matcher
    context: int
    max_results: int

    def read(self, document: Document, request: Request) -> Json:
        """Return as many matching lines as fit, and how many there are in all."""
        deadline = time.monotonic() + limits.DEADLINE_SECONDS
        # The cursor carries the total, so that only the first page scans the whole text.
        line, total = request.place(int, int) or (1, self.matcher.count(document.content.data, deadline))
        if not 1 <= line <= max(document.content.lines.count, 1):
            raise invalid_cursor()
        warned = warning(self._oddity(document, has_hits=total > 0))

        def render(envelope: Envelope) -> Json:
            echoed = self.text
            if envelope is document.bare:
                echoed = clip(self.text, CLIPPED_QUERY_BYTES)

            def shape(rows: list[Any], more: bool) -> Json:
                found = {"query": echoed, "count": len(rows), "total": total, "results": rows, "truncated": False}
                return envelope.view("query") | found | warned

            hits = self._hits_from(document, line, deadline) if total > 0 else ()
            items = (self._item(document, request, hit, total) for hit in hits)
            return fill(request, items, shape, pin=document.pin, limit=self.max_results, limit_reason="max_results")

        return document.wrap(request, render)

    def _oddity(self, document: Document, *, has_hits: bool) -> str | None:
        """Return what in the text or the query may have made the result misleading."""
        content = document.content
        if document.name == PDF_TEXT and content.text.isspace():
            return NO_TEXT_WARNING
        if has_hits:
            return bare_carriage_returns(content.data)
        return escaped_query(content.data, self.text)

    def _hits_from(self, document: Document, line: int, deadline: float) -> Iterator[Hit]:
        """Yield hits a block of lines at a time, so that a page costs what it covers and not what is left."""
        data = document.content.data
        lines = document.content.byte_lines
        while line <= lines.count:
            last = lines.at(min(lines.start(line) + BLOCK_BYTES, len(data)))
            first_with_context = max(line - self.context, 1)
            last_with_context = min(last + self.context, lines.count)
            block = data[lines.start(first_with_context) : lines.end(last_with_context) + 1]
            # The matcher counts lines from the start of the block.
            skipped = first_with_context - 1
            for hit in self.matcher.hits(block, first_line=line - skipped, context=self.context, deadline=deadline):
                if hit.line + skipped > last:
                    break
                yield replace(hit, line=hit.line + skipped)
            line = last + 1

    def _item(self, document: Document, request: Request, hit: Hit, total: int) -> Item:
        def read_lines(lines: list[int]) -> Json:
            return document.next(request, lines=lines)

        return hit_item(hit, (hit.line, total), with_context=self.context > 0, read_lines=read_lines)


def hit_row(hit: Hit) -> Json:
    """Return a matching line's number and snippet, and for a long line the offset at which the snippet starts."""
    row: Json = {"line": hit.line, "snippet": hit.snippet}
    if hit.offset is not None:
        row["offset"] = hit.offset
    return row


def hit_item(
    hit: Hit, place: Place, *, with_context: bool, read_lines: Callable[[list[int]], Json], **where: Any
) -> Item:
    """Return the item for a matching line. `where` holds the keys that name its file.

    If it is too big to go alone, it gives up its context, then its snippet, and points to those lines.
    """
    stub = where | {"line": hit.line}
    row = where | hit_row(hit)

    def smaller() -> Iterator[Json]:
        rest = cut() | {"next": read_lines([hit.line - len(hit.before), hit.line + len(hit.after)])}
        yield row | rest
        yield stub | rest

    if not with_context:
        return Item(row, place, smaller)
    context = {"context_before": list(hit.before), "context_after": list(hit.after)}
    return Item(row | context, place, smaller)
