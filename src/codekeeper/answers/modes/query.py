"""The lines that match a query."""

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
    usage_name: ClassVar[str] = "query"

    text: str
    matcher: Matcher
    context: int
    max_results: int

    def read(self, document: Document, request: Request) -> Json:
        deadline = time.monotonic() + limits.DEADLINE_SECONDS
        # The cursor carries the total, so that only the first page scans the whole text.
        line, total = request.place(int, int) or (1, self.matcher.count(document.content.data, deadline))
        if not 1 <= line <= max(document.content.lines.count, 1):
            raise invalid_cursor()
        data = document.content.data
        warned = warning(bare_carriage_returns(data) if total else escaped_query(data, self.text))
        if document.name == PDF_TEXT and document.content.text.isspace():
            warned = warning(NO_TEXT_WARNING)

        def render(envelope: Envelope) -> Json:
            echoed = clip(self.text, CLIPPED_QUERY_BYTES) if envelope is document.bare else self.text

            def shape(rows: list[Any], more: bool) -> Json:
                found = {"query": echoed, "count": len(rows), "total": total, "results": rows, "truncated": False}
                return envelope.view("query") | found | warned

            hits = self._hits_from(document, line, deadline) if total else ()
            items = (self._item(document, request, hit, total) for hit in hits)
            return fill(request, items, shape, pin=document.pin, limit=self.max_results, limit_reason="max_results")

        return document.wrap(request, render)

    def _hits_from(self, document: Document, line: int, deadline: float) -> Iterator[Hit]:
        """A block of lines at a time, so that a page costs what it covers and not what is left."""
        data, lines = document.content.data, document.content.byte_lines
        while line <= lines.count:
            last = lines.at(min(lines.start(line) + BLOCK_BYTES, len(data)))
            skipped = max(line - self.context, 1) - 1
            block = data[lines.start(skipped + 1) : lines.end(min(last + self.context, lines.count)) + 1]
            for hit in self.matcher.hits(block, first_line=line - skipped, context=self.context, deadline=deadline):
                if hit.line + skipped > last:
                    break
                yield replace(hit, line=hit.line + skipped)
            line = last + 1

    def _item(self, document: Document, request: Request, hit: Hit, total: int) -> Item:
        def read_lines(lines: list[int]) -> Json:
            return document.next(request, lines=lines)

        return hit_item(hit, (hit.line, total), with_context=self.context > 0, read_lines=read_lines)


def hit_item(
    hit: Hit, place: Place, *, with_context: bool, read_lines: Callable[[list[int]], Json], **where: Any
) -> Item:
    """A hit as a row. Too big to go alone, it gives up its context, then its snippet, and points to those lines."""
    stub = where | {"line": hit.line}
    row = stub | {"snippet": hit.snippet} | ({} if hit.offset is None else {"offset": hit.offset})

    def smaller() -> Iterator[Json]:
        rest = cut() | {"next": read_lines([hit.line - len(hit.before), hit.line + len(hit.after)])}
        yield row | rest
        yield stub | rest

    context = {"context_before": list(hit.before), "context_after": list(hit.after)} if with_context else {}
    return Item(row | context, place, smaller)
