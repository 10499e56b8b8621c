"""These modes list the definitions, keys or headings of a document, and read the source of one of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from codekeeper.answers.budget import Json, clip, cut
from codekeeper.answers.document import Document, Envelope, structure_warning
from codekeeper.answers.modes.sections import section_address
from codekeeper.answers.paging import Excerpt, Item, page, resumed_offset
from codekeeper.answers.request import Request
from codekeeper.outline import Symbol, address, find_symbol
from codekeeper.refusal import Refusal
from codekeeper.text.markup.sections import Section, find_section, has_sections

CLIPPED_NAME_BYTES = 300
MAX_CANDIDATES = 15


@dataclass(frozen=True)
class Outline:
    """This mode lists a document's symbols, or only those whose names hold `containing`."""

    usage_name: ClassVar[str] = "outline"

    containing: str | None
    page: int
    per_page: int

    def read(self, document: Document, request: Request) -> Json:
        """Return one page of the symbols, each with its first and last line."""
        try:
            symbols = self._filtered(document)
        except Refusal as refusal:
            return _no_outline(document, request, refusal)
        (first,) = request.place(int) or ((self.page - 1) * self.per_page,)
        counts = {"total": len(symbols), "page": first // self.per_page + 1, "per_page": self.per_page}
        counts |= structure_warning(document)

        def render(envelope: Envelope) -> Json:
            def shape(rows: list[Any], more: bool) -> Json:
                return envelope.view("outline") | {"symbols": rows} | counts

            items = (_item(document, request, symbols[index], index) for index in range(first, len(symbols)))
            return page(request, items, shape, per_page=self.per_page, pin=document.pin)

        return document.wrap(request, render)

    def _filtered(self, document: Document) -> Sequence[Symbol]:
        symbols = _symbols(document)
        if not self.containing:
            return symbols
        wanted = self.containing.casefold()

        def matching() -> list[Symbol]:
            return [symbol for symbol in symbols if wanted in symbol.name.casefold()]

        return document.content.derive("filtered symbols", (document.name, wanted), matching)


@dataclass(frozen=True)
class OneSymbol:
    """This mode reads the source of one definition, key or heading."""

    usage_name: ClassVar[str] = "symbol"

    name: str
    offset: int = 0

    def span(self, document: Document, request: Request) -> tuple[int, int]:
        """Return the offsets at which the symbol's source starts and ends."""
        symbol = self.find(document, request)
        return symbol.start, symbol.end

    def read(self, document: Document, request: Request) -> Json:
        """Return as much of the symbol's source as fits, from the offset or the cursor on."""
        try:
            symbol = self.find(document, request)
        except Refusal as refusal:
            return _no_outline(document, request, refusal)
        excerpt = Excerpt(document.content.text, symbol.start, symbol.end, resumed_offset(request, self.offset))
        about = {"symbol": clip(symbol.name, CLIPPED_NAME_BYTES), "line_range": [symbol.first_line, symbol.last_line]}
        about |= structure_warning(document)

        def render(envelope: Envelope) -> Json:
            frame = envelope.view("symbol") | about
            return excerpt.fit(request, lambda text: frame | {"content": text}, pin=document.pin)

        return document.wrap(request, render)

    def find(self, document: Document, request: Request) -> Symbol:
        """Return the one symbol that the name means, or refuse with candidates or suggestions."""
        try:
            if has_sections(document.name):
                return _heading(document.sections[find_section(document.sections, self.name)])
            return find_symbol(_symbols(document), self.name)
        except Refusal as refusal:
            if "candidates" in refusal.details:
                raise _ambiguous(document, request, refusal.details["candidates"]) from None
            if "suggestions" in refusal.details:
                near = [clip(name, CLIPPED_NAME_BYTES) for name in refusal.details["suggestions"]]
                about = {"suggestions": near} | structure_warning(document)
                raise Refusal("symbol_not_found", "outline=true lists the names.", **about) from None
            raise


def _symbols(document: Document) -> Sequence[Symbol]:
    content = document.content
    if has_sections(document.name):
        return content.derive("heading paths", document.name, lambda: [_heading(s) for s in document.sections])
    return document.outliner.symbols(document.name, content.text, content.sha256)


def _heading(section: Section) -> Symbol:
    # Clipped, or one huge title would be copied into the name of every heading below it.
    path = " > ".join(title[:CLIPPED_NAME_BYTES] for title in section.breadcrumb)
    return Symbol(path, section.first_line, section.last_line, section.start, section.end)


def _row(symbol: Symbol, name: str) -> Json:
    return {"name": name, "start": symbol.first_line, "end": symbol.last_line}


def _item(document: Document, request: Request, symbol: Symbol, index: int) -> Item:
    def smaller() -> Iterator[Json]:
        rest = document.next(request, lines=[symbol.first_line, symbol.last_line])
        yield _row(symbol, clip(symbol.name, CLIPPED_NAME_BYTES)) | cut() | {"next": rest}

    return Item(_row(symbol, symbol.name), (index,), smaller)


def _ambiguous(document: Document, request: Request, found: Sequence[Symbol | Section]) -> Refusal:
    def row(candidate: Symbol | Section) -> Json:
        if isinstance(candidate, Section):
            return _row(_heading(candidate), clip(section_address(document.sections, candidate), CLIPPED_NAME_BYTES))
        return _row(candidate, clip(address(_symbols(document), candidate), CLIPPED_NAME_BYTES))

    rest: Json = {}
    if len(found) > MAX_CANDIDATES:
        rest = cut("max_results") | {"next": document.next(request, outline=True)}
    candidates = [row(candidate) for candidate in found[:MAX_CANDIDATES]]
    return Refusal("ambiguous_symbol", "Send the name of one candidate.", candidates=candidates, **rest)


def _no_outline(document: Document, request: Request, refusal: Refusal) -> Json:
    """Turn `no_outline` into an answer, and raise any other refusal.

    Having no outline is a fact about the file, not a fault of the call.
    """
    if refusal.code != "no_outline":
        raise refusal
    about = refusal.details | {"hint": refusal.hint}
    return document.wrap(request, lambda envelope: envelope.view("no_outline") | about)
