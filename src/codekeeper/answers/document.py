"""A Document is what every read mode reads. A source supplies one, and knows nothing of budgets."""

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
    """An envelope holds the keys that one source, such as saved files or notes, puts round what was read from it."""

    def text(self, content: str, line_range: Json | None = None) -> Json:
        """Return the answer of a whole read, or with `line_range` of a `lines` read."""

    def view(self, status: str) -> Json:
        """Return the keys that open the answer of any other mode."""

    def too_large(self) -> Json:
        """Return the keys that say what an `answer_too_large` is about."""


@dataclass(frozen=True)
class Document:
    """A document is one version of a text, with the envelopes to send it in and the call that reads it again."""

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
        """Return its sections, which are parsed once and kept with the content."""
        return self.content.derive("sections", self.name, lambda: parse_sections(self.name, self.content.text))

    def next(self, request: Request, **mode: Any) -> Json:
        """Return the call that reads this same version in another mode."""
        return request.aside(self.tool, self.pin, **self.locator, **mode)

    def wrap(self, request: Request, render: Callable[[Envelope], Json]) -> Json:
        """Render an answer in the fullest envelope that does not crowd out its content.

        Metadata goes if that saves a cut, or if it outweighs the rest.
        """
        fallbacks = []
        for envelope in self.envelopes:
            answer = render(envelope)
            fits = request.fits(answer)
            is_refusal = answer.get("ok") is False
            if fits and not is_refusal and cut_reason(answer) != BYTE_BUDGET:
                return answer
            is_light = size(envelope.view("")) <= request.budget // 2
            is_leanest = envelope is self.envelopes[-1]
            if fits and (is_leanest or (is_light and not is_refusal)):
                fallbacks.append(answer)
        if fallbacks:
            return fallbacks[0]
        return render(self.bare)


class Mode(Protocol):
    """A mode is one way to read a document, such as by lines or by section."""

    @property
    def usage_name(self) -> str:
        """Return the name under which usage records count it."""

    def read(self, document: Document, request: Request) -> Json:
        """Return the answer to this read, fitted to the request's budget."""


class Address(Mode, Protocol):
    """An address is a mode that reads one span of the text, and so can also name a part to replace."""

    def span(self, document: Document, request: Request) -> tuple[int, int]:
        """Return the offsets, in characters, at which the part starts and ends."""


def warning(cause: str | None) -> Json:
    """Return the `warning` key of an answer, or no key if there is no cause."""
    return {"warning": cause} if cause else {}


def structure_warning(document: Document) -> Json:
    """Return a warning if the document's headings or symbols may have been misread."""
    content = document.content
    if has_sections(document.name):
        return warning(content.derive("odd headings", document.name, lambda: _odd_headings(document)))
    line = document.outliner.symbols(document.name, content.text, content.sha256).unparsed_line
    if not line:
        return {}
    return warning(f"Parsing failed at or after line {line}: symbols may be missing or cut short.")


def _odd_headings(document: Document) -> str | None:
    cause = oddities.bare_carriage_returns(document.content.data)
    if not cause and is_markdown(document.name):
        return oddities.spoilt_heading(document.content.text)
    return cause
