"""The whole text, or a small refusal that says how to get at it."""

from dataclasses import dataclass
from typing import ClassVar

from codekeeper.answers.budget import Json, first_fitting, refused, size
from codekeeper.answers.document import Document
from codekeeper.answers.request import Request
from codekeeper.outline import has_outline
from codekeeper.text.markup.sections import has_sections


@dataclass(frozen=True)
class Whole:
    usage_name: ClassVar[str] = "full"

    def read(self, document: Document, request: Request) -> Json:
        content = document.content
        if len(content.data) <= request.budget:
            for envelope in document.envelopes:
                if size(answer := envelope.text(content.text)) <= request.budget:
                    return answer
        needed = size(document.envelopes[0].text(content.text))
        rest = document.next(request, lines=[1, content.lines.count])
        return first_fitting(
            request.budget,
            (
                refused("answer_too_large", _hint(document), bytes=needed, max=request.budget, **about, next=rest)
                for about in (document.envelopes[-1].too_large(), document.bare.too_large())
            ),
        )


def _hint(document: Document) -> str:
    hint = "Follow next to read it in pieces, or read only what you need with lines or query"
    if has_sections(document.name):
        return f"{hint}, or toc and then section."
    return f"{hint}, or outline and then symbol." if has_outline(document.name) else f"{hint}."
