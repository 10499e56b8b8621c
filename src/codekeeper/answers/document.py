"""What every read mode reads. A source supplies one of these, and knows nothing of budgets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from codekeeper.answers.budget import BYTE_BUDGET, Json, cut_reason, size
from codekeeper.answers.request import Request
from codekeeper.outline import Outliner
from codekeeper.text import oddities
from codekeeper.text.content import Content
from codekeeper.text.markup.sections import Section, has_sections, is_markdown, parse_sections


class Envelope(Protocol):
    """How one source wraps what was read from it."""

    def text(self, content: str, line_range: Json | None = None) -> Json:
        """The answer of a whole read, or with `line_range` of a `lines` read."""

    def view(self, status: str) -> Json:
        """The keys that come before those of any other mode."""

    def too_large(self) -> Json:
        """The keys that say what an `answer_too_large` is about."""


@dataclass(frozen=True)
class Document:
    # Its suffix tells the format.
    name: str
    content: Content
    # With all the metadata first, then with less and less of it.
    envelopes: Sequence[Envelope]
    # The last resort: only what identifies it.
    bare: Envelope
    # The tool that reads it, the arguments that name it, and what a cursor holds to get the same version again.
    tool: str
    locator: Json
    pin: str
    outliner: Outliner

    @property
    def sections(self) -> Sequence[Section]:
        return self.content.derive("sections", self.name, lambda: parse_sections(self.name, self.content.text))

    def next(self, request: Request, **mode: Any) -> Json:
        """A read of this same version in another mode."""
        return request.aside(self.tool, self.pin, **self.locator, **mode)

    def wrap(self, request: Request, render: Callable[[Envelope], Json]) -> Json:
        """Metadata never crowds out content: it goes if that saves a cut, or if it outweighs the rest."""
        attempts = []
        for envelope in self.envelopes:
            answer = render(envelope)
            fits = request.fits(answer)
            is_refusal = answer.get("ok") is False
            if fits and not is_refusal and cut_reason(answer) != BYTE_BUDGET:
                return answer
            is_light = size(envelope.view("")) <= request.budget // 2
            stays = envelope is self.envelopes[-1] or (is_light and not is_refusal)
            if fits and stays:
                attempts.append(answer)
        return attempts[0] if attempts else render(self.bare)


class Mode(Protocol):
    @property
    def usage_name(self) -> str:
        """How usage records count it."""

    def read(self, document: Document, request: Request) -> Json: ...


class Address(Mode, Protocol):
    """A mode that reads one stretch of the text, and so can also name a part to replace."""

    def span(self, document: Document, request: Request) -> tuple[int, int]: ...


def warning(cause: str | None) -> Json:
    return {"warning": cause} if cause else {}


def structure_warning(document: Document) -> Json:
    """For an answer that rests on the document's headings or symbols."""
    content = document.content
    if has_sections(document.name):
        return warning(content.derive("odd headings", document.name, lambda: _odd_headings(document)))
    line = document.outliner.symbols(document.name, content.text, content.sha256).unparsed_line
    return warning(f"Parsing failed at or after line {line}: symbols may be missing or cut short." if line else None)


def _odd_headings(document: Document) -> str | None:
    content = document.content
    return oddities.bare_carriage_returns(content.data) or (
        oddities.spoilt_heading(content.text) if is_markdown(document.name) else None
    )
