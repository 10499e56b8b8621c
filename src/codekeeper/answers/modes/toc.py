"""The table of contents of a Markdown or reStructuredText document."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

from codekeeper.answers.budget import Json, clip, cut
from codekeeper.answers.document import Document, Envelope
from codekeeper.answers.paging import Item, fill
from codekeeper.answers.request import Request
from codekeeper.answers.warnings import structure_warning
from codekeeper.text.markup.sections import Section

CLIPPED_TITLE_BYTES = 200


@dataclass(frozen=True)
class Toc:
    usage_name: ClassVar[str] = "outline"

    def read(self, document: Document, request: Request) -> Json:
        sections = document.sections
        warning = structure_warning(document)
        (first,) = request.place(int) or (0,)

        def render(envelope: Envelope) -> Json:
            def shape(rows: list[Any], more: bool) -> Json:
                toc = {"mode": "toc", "toc": rows, "toc_truncated": more, "section_count": len(sections)}
                return envelope.view("toc") | toc | warning

            items = (_item(document, request, index) for index in range(first, len(sections)))
            return fill(request, items, shape, pin=document.pin)

        return document.wrap(request.budget, render)


def section_ref(section: Section, title_bytes: int | None = None) -> Json:
    title = section.title if title_bytes is None else clip(section.title, title_bytes)
    return {"title": title, "level": section.level, "line_range": [section.first_line, section.last_line]}


def breadcrumb(section: Section, title_bytes: int | None = None) -> list[str]:
    return [title if title_bytes is None else clip(title, title_bytes) for title in section.breadcrumb]


def toc_row(section: Section, title_bytes: int | None = None) -> Json:
    details = {"breadcrumb": breadcrumb(section, title_bytes), "approx_bytes": section.size}
    return section_ref(section, title_bytes) | details


def _item(document: Document, request: Request, index: int) -> Item:
    section = document.sections[index]

    def smaller() -> Iterator[Json]:
        rest = cut() | {"next": document.next(request, lines=[section.first_line, section.last_line])}
        yield toc_row(section, CLIPPED_TITLE_BYTES) | rest
        yield section_ref(section, CLIPPED_TITLE_BYTES) | rest

    return Item(toc_row(section), (index,), smaller)
