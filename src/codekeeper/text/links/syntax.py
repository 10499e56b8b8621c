"""This module describes a link as it is written, in each syntax that pages use. `scanning` finds links in a text."""

import re
import unicodedata
from typing import Literal, NamedTuple
from urllib.parse import unquote

# A card is a file's place on a canvas.
Syntax = Literal["markdown", "wiki", "html", "card"]
Span = tuple[int, int]

# `[[1]](notes.md)` is a Markdown link whose text is in brackets, but `[[Book]](2020)` is a wiki link and a remark.
_ADDRESS_IN_PARENTHESES = r"\((?:[#</]|[^\s()]{0,2000}?(?:[A-Za-z.][:/]|\.[A-Za-z][A-Za-z0-9]*+[)#?\s]))"
# In a table's cell, the bar is escaped.
WIKI_LINK = re.compile(
    r"(?<!\\)\[\[(?P<target>[^\[\]|\r\n]{1,2000}?)(?:\\?\|(?P<label>[^\[\]\r\n]{0,2000}+))?\]\]"
    rf"(?!{_ADDRESS_IN_PARENTHESES})"
)
_EXTERNAL = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]*+:|//")


class Link(NamedTuple):
    """A link has a path, which names a file, and may have fragments after it, which name a place in that file."""

    line: int
    # As written, without its label. In a card's path, `%` and `#` are percent-encoded.
    target: str
    syntax: Syntax
    # Where the path lies among the page's bytes, and where all that follows the first `#` does.
    path_span: Span = (0, 0)
    fragment_span: Span = (0, 0)
    # The quote round the YAML, TOML or JSON string that holds it, if any.
    quote: str = ""

    @property
    def is_wiki(self) -> bool:
        """Tell whether the link is written as `[[Name]]`."""
        return self.syntax == "wiki"

    @property
    def path(self) -> str:
        """Return the path without its encoding. That of a link within its page is empty."""
        path = self.target.partition("#")[0]
        if self.syntax == "wiki":
            path = path.strip()
        elif self.syntax == "card":
            path = unquote(path)
        else:
            path = unquote(path.partition("?")[0])
        return unicodedata.normalize("NFC", path)

    @property
    def fragments(self) -> list[str]:
        """Return what follows each `#`. `Name#Parent#Child` has two."""
        written = self.target.split("#")[1:]
        if self.syntax in ("wiki", "card"):
            return [fragment.strip() for fragment in written]
        return [unquote(fragment) for fragment in written]

    @property
    def fragment(self) -> str:
        """Return the last fragment, or an empty string."""
        if "#" not in self.target:
            return ""
        return self.fragments[-1]


def is_external(target: str) -> bool:
    """Tell whether an address names a scheme or a host."""
    return bool(_EXTERNAL.match(target))


def wiki_label(link: re.Match[str]) -> str:
    """Return the text that a match of `WIKI_LINK` shows."""
    return link["label"] or " > ".join(filter(None, link["target"].split("#")))
