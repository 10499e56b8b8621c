"""The headings and the front matter of a CommonMark document."""

import re
from collections.abc import Iterator
from typing import NamedTuple


class Heading(NamedTuple):
    title: str
    level: int
    start: int
    """The offset of its first line."""


_FRONT_MATTER_OPENING = re.compile(r"(---|\+\+\+)[ \t\r]*+\n(?![ \t\r]*+\n)")
_FRONT_MATTER_CLOSING = {
    "---": re.compile(r"^(?:---|\.\.\.)[ \t\r]*+$", re.MULTILINE),
    "+++": re.compile(r"^\+\+\+[ \t\r]*+$", re.MULTILINE),
}
_LONE_CR = re.compile(r"\r(?!\n)")


def headings(text: str) -> Iterator[Heading]:
    """Those outside lists, quotes, code and front matter."""
    import pyromark

    offset = front_matter_end(text)
    # CommonMark ends a line at a lone CR too, but our lines end only at LF.
    source = _LONE_CR.sub(" ", text[offset:])
    data = source.encode()
    passed = block_end = 0
    for event, span in pyromark.events_with_range(source):
        if span["start"] < block_end or not isinstance(event, dict) or "Start" not in event:
            continue
        tag = event["Start"]
        block_end = span["end"]
        if isinstance(tag, dict) and "Heading" in tag:
            start = data.rfind(b"\n", 0, span["start"]) + 1
            offset += len(data[passed:start].decode())
            passed = start
            yield Heading(_title(data[start:block_end].decode()), int(tag["Heading"]["level"][1]), offset)


def front_matter_end(text: str) -> int:
    # pyromark's own option also takes `---` blocks in the middle of a document for metadata.
    opening = _FRONT_MATTER_OPENING.match(text)
    closing = opening and _FRONT_MATTER_CLOSING[opening[1]].search(text, opening.end())
    return min(closing.end() + 1, len(text)) if closing else 0


def _title(source: str) -> str:
    *underlined, last = (line.strip(" \t\r") for line in source.rstrip("\n").split("\n"))
    if underlined:
        return " ".join(underlined)
    title = last.lstrip("#")
    unclosed = title.rstrip("#")
    return (unclosed if unclosed.endswith((" ", "\t")) else title).strip(" \t")
