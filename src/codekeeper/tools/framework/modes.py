"""These arguments choose a read mode. Every tool that reads a Document takes them."""

from collections.abc import Mapping
from typing import Annotated, Any, cast

from pydantic import Field

from codekeeper import limits
from codekeeper.answers.budget import Json
from codekeeper.answers.document import Mode
from codekeeper.answers.modes.outline import OneSymbol, Outline
from codekeeper.answers.modes.query import Query
from codekeeper.answers.modes.sections import DEFAULT_MAX_CHARS, OneSection, Toc
from codekeeper.answers.modes.text import LineRange, Whole
from codekeeper.answers.request import MAX_NUMBER
from codekeeper.refusal import Refusal
from codekeeper.refusal_codes import Code
from codekeeper.text.match.query import Matcher
from codekeeper.tools.framework.arguments import Lines, PageNumber, ReadArguments, clamped

# In the order in which a refusal names them.
MODES = ("outline", "toc", "section", "query", "lines", "symbol")
# The modes that each option belongs to. A refusal names the first.
OPTIONS = {
    "context_lines": ("query",),
    "max_results": ("query",),
    "regex": ("query",),
    "case_sensitive": ("query",),
    "max_chars": ("section",),
    "offset": ("section", "lines", "symbol"),
    "page": ("outline",),
    "per_page": ("outline",),
}

ContextLines = Annotated[int, clamped(0, limits.CONTEXT_LINES)]
MaxResults = Annotated[int, clamped(1, 100)]
MaxChars = Annotated[int, clamped(500, 100_000)]
Offset = Annotated[int, clamped(0, MAX_NUMBER)]
Title = Annotated[str, Field(max_length=limits.QUERY_CHARS)]


class ModeArguments(ReadArguments):
    """These are the arguments of all the read modes, of which a call may choose one."""

    lines: Lines | None = Field(None, description="[first,last], from 1")
    query: str | None = Field(None, description="Find lines; literal, caseless")
    regex: bool = Field(False, description="RE2")
    case_sensitive: bool = False
    context_lines: ContextLines = 0
    max_results: MaxResults = 50
    toc: bool = Field(False, description="Headings of Markdown or RST")
    section: Title | None = Field(None, description="A heading, or Parent > Child")
    max_chars: MaxChars = DEFAULT_MAX_CHARS
    offset: Offset = 0
    outline: bool = Field(False, description="Definitions or keys")
    symbol: Title | None = Field(None, description="One definition or key path; with outline, a filter")
    page: PageNumber = 1
    per_page: Annotated[int, clamped(1, 500)] = 100

    @classmethod
    def tidy(cls, sent: Mapping[str, Any]) -> Json:
        """Tidy as for any tool, but keep a blank query or section that is the only mode sent."""
        values = super().tidy(sent)
        match [mode for mode in MODES if mode in sent]:
            # Whoever sends this alone did not ask for the whole text, so it stays, to be refused.
            case ["query" | "section" as mode] if sent[mode] == "":
                values[mode] = ""
        return values

    def mode(self) -> Mode:
        """Return the mode that the arguments ask for. Without any, that is the whole text."""
        check_modes(self.model_fields_set)
        if self.outline:
            return Outline(self.symbol, self.page, self.per_page)
        if self.toc:
            return Toc()
        if self.section is not None:
            return OneSection(self.section, self.offset, self.max_chars)
        if self.query is not None:
            matcher = Matcher(self.query, regex=self.regex, case_sensitive=self.case_sensitive)
            return Query(self.query, matcher, self.context_lines, self.max_results)
        if self.lines is not None:
            return LineRange.parse(self.lines, self.offset)
        if self.symbol is not None:
            return OneSymbol(self.symbol, self.offset)
        return Whole()


def check_modes(given: set[str]) -> None:
    """Refuse two modes in one call, and an option without its mode."""
    modes = [mode for mode in MODES if mode in given]
    if len(modes) > 1 and modes != ["outline", "symbol"]:
        code = cast(Code, f"{modes[0]}_and_{modes[1]}")
        raise Refusal(code, f"Send {modes[0]} or {modes[1]}, one to a call.")
    for option, owners in OPTIONS.items():
        if option in given and given.isdisjoint(owners):
            code = cast(Code, f"{option}_without_{owners[0]}")
            raise Refusal(code, f"{option} goes only with {' or '.join(owners)}.")
