"""These modes read the table of contents of a Markdown or reStructuredText document, and one section of it."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from codekeeper.answers.budget import BYTE_BUDGET, Json, clip, cut, most_that_fit, size
from codekeeper.answers.document import Document, Envelope, structure_warning
from codekeeper.answers.paging import Excerpt, Item, fill, resumed_offset
from codekeeper.answers.request import Request
from codekeeper.refusal import Refusal
from codekeeper.text.markup.sections import Section, address, children, find_section, neighbors

CLIPPED_TITLE_BYTES = 200

DEFAULT_MAX_CHARS = 12_000
# A miss should cost little: these rows are there to choose from, and `next` has the rest.
ROWS_IN_A_REFUSAL = 40
SHORTEST_TITLE_BYTES = 20
CLIPPED_ADDRESS_BYTES = 5 * CLIPPED_TITLE_BYTES
# No subsection's row is shorter, so the budget bounds how many need be described.
SHORTEST_ROW_BYTES = 40
# Enough for a refusal's code and its keys.
REFUSAL_FRAME_BYTES = 100


@dataclass(frozen=True)
class Toc:
    """This mode lists a document's headings, as its table of contents."""

    usage_name: ClassVar[str] = "outline"

    def read(self, document: Document, request: Request) -> Json:
        """Return as many headings as fit, each with its level, lines and size."""
        sections = document.sections
        warned = structure_warning(document)
        (first,) = request.place(int) or (0,)

        def render(envelope: Envelope) -> Json:
            def shape(rows: list[Any], more: bool) -> Json:
                toc = {"mode": "toc", "toc": rows, "toc_truncated": more, "section_count": len(sections)}
                return envelope.view("toc") | toc | warned

            items = (_item(document, request, index) for index in range(first, len(sections)))
            return fill(request, items, shape, pin=document.pin)

        return document.wrap(request, render)


def section_ref(section: Section, title_bytes: int | None = None) -> Json:
    """Return a section's title, level and lines. With `title_bytes`, the title is clipped."""
    title = section.title
    if title_bytes is not None:
        title = clip(title, title_bytes)
    return {"title": title, "level": section.level, "line_range": [section.first_line, section.last_line]}


def breadcrumb(section: Section, title_bytes: int | None = None) -> list[str]:
    """Return the titles that lead down to a section, each clipped to `title_bytes` if that is given."""
    if title_bytes is None:
        return list(section.breadcrumb)
    return [clip(title, title_bytes) for title in section.breadcrumb]


def toc_row(section: Section, title_bytes: int | None = None) -> Json:
    """Return a section as the table of contents shows it."""
    details = {"breadcrumb": breadcrumb(section, title_bytes), "approx_bytes": section.size}
    return section_ref(section, title_bytes) | details


def _item(document: Document, request: Request, index: int) -> Item:
    section = document.sections[index]

    def smaller() -> Iterator[Json]:
        rest = cut() | {"next": document.next(request, lines=[section.first_line, section.last_line])}
        yield toc_row(section, CLIPPED_TITLE_BYTES) | rest
        yield section_ref(section, CLIPPED_TITLE_BYTES) | rest

    return Item(toc_row(section), (index,), smaller)


@dataclass(frozen=True)
class OneSection:
    """This mode reads the section under one heading, and says where in the document it stands."""

    usage_name: ClassVar[str] = "section"

    title: str
    offset: int = 0
    max_chars: int = DEFAULT_MAX_CHARS
    with_subsections: bool = True

    def __post_init__(self) -> None:
        if not self.title.strip():
            raise Refusal("empty_section", "Name a heading, or leave section out. toc=true lists the headings.")

    def span(self, document: Document, request: Request) -> tuple[int, int]:
        """Return the offsets at which the section starts and ends, with its heading and subsections."""
        section = document.sections[self._find(document, request)]
        return section.start, section.end

    def read(self, document: Document, request: Request) -> Json:
        """Return as much of the section as fits, with its subsections' titles and its neighbors."""
        index = self._find(document, request)
        section = document.sections[index]
        end = section.end if self.with_subsections else section.body_end
        excerpt = Excerpt(document.content.text, section.start, end, resumed_offset(request, self.offset))
        about = {"mode": "section"} | structure_warning(document)

        def fit(envelope: Envelope, surroundings: Json) -> Json:
            frame = envelope.view("section") | about | surroundings | {"offset": excerpt.offset}
            return excerpt.fit(
                request, lambda text: frame | {"content": text}, pin=document.pin, max_chars=self.max_chars
            )

        def render(envelope: Envelope) -> Json:
            # Like metadata, the surroundings go if that saves a cut, or if they crowd the text.
            cuts = []
            for surroundings in _surroundings(document.sections, index, request.budget):
                answer = fit(envelope, surroundings)
                if not request.fits(answer):
                    continue
                if answer.get("truncation_reason") != BYTE_BUDGET:
                    return answer
                if size(surroundings) <= request.budget // 3:
                    cuts.append(answer)
            return cuts[0] if cuts else answer

        return document.wrap(request, render)

    def _find(self, document: Document, request: Request) -> int:
        """Return the index of the section, or refuse with the headings to choose from."""
        sections = document.sections
        try:
            return find_section(sections, self.title)
        except Refusal as refusal:
            about = {"requested": clip(self.title, CLIPPED_TITLE_BYTES)} | structure_warning(document)
            if "candidates" in refusal.details:
                raise _listing(refusal, about, "candidates", refusal.details["candidates"], document, request) from None
            about["suggestions"] = [clip(title, CLIPPED_TITLE_BYTES) for title in refusal.details["suggestions"]]
            raise _listing(refusal, about, "toc", sections, document, request) from None


def _surroundings(sections: Sequence[Section], index: int, budget: int) -> Iterator[Json]:
    """Yield the keys that say where a section stands, in ever less detail."""
    section = sections[index]
    subsections = children(sections, index)
    before, after = neighbors(sections, index)

    def described(count: int, title_bytes: int | None) -> Json:
        ref = section_ref(section, title_bytes)
        keys = {"section": ref.pop("title"), "breadcrumb": breadcrumb(section, title_bytes), **ref}
        keys["subsections"] = [section_ref(child, title_bytes) for child in subsections[:count]]
        if count < len(subsections):
            keys["subsections_truncated"] = True
        keys["neighbors"] = {"prev": None, "next": None}
        if before:
            keys["neighbors"]["prev"] = section_ref(before, title_bytes)
        if after:
            keys["neighbors"]["next"] = section_ref(after, title_bytes)
        return keys

    reach = min(len(subsections), budget // SHORTEST_ROW_BYTES)
    yield described(reach, None)
    count = most_that_fit(budget // 3, reach, lambda n: described(n, CLIPPED_TITLE_BYTES))
    yield described(count, CLIPPED_TITLE_BYTES)
    yield described(0, SHORTEST_TITLE_BYTES)


def _listing(
    refusal: Refusal, about: Json, key: str, listed: Sequence[Section], document: Document, request: Request
) -> Refusal:
    """Return the refusal with as many of the `listed` sections as fit, under `key`."""
    rows = [toc_row(section, CLIPPED_TITLE_BYTES) for section in listed[:ROWS_IN_A_REFUSAL]]
    if key == "candidates":
        for row, section in zip(rows, listed, strict=False):
            row["section"] = clip(section_address(document.sections, section), CLIPPED_ADDRESS_BYTES)
    rest = cut("max_results") | {"next": document.next(request, toc=True)}
    room = request.budget - size(about | rest) - len(refusal.hint) - REFUSAL_FRAME_BYTES
    count = most_that_fit(room, len(rows), lambda n: {key: rows[:n]})
    if count < len(rows):
        rest |= cut()
    details = about | {key: rows[:count]}
    if count < len(listed):
        details |= rest
    return Refusal(refusal.code, refusal.hint, **details)


def section_address(sections: Sequence[Section], section: Section) -> str:
    """Return the text that names this section, and no other, when it is sent as `section`."""
    return address(sections, bisect_left(sections, section.start, key=lambda other: other.start))
