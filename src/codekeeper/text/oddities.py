"""What an editor does not show, and makes a text read otherwise than its author meant."""

import json
import re

_MARKS = r"\u200b-\u200f\u202a-\u202e\u2066-\u2069\ufeff"
_ODD_SPACES = r"\u00a0\u2000-\u200a\u202f\u3000"
_SPOILT_HEADING = re.compile(
    rf"^ {{0,3}}(?:([{_MARKS}])[{_MARKS}]*+#{{1,6}}\s|#{{1,6}}([{_MARKS}{_ODD_SPACES}]))", re.MULTILINE
)


def bare_carriage_returns(data: bytes) -> str | None:
    if b"\n" in data or b"\r" not in data:
        return None
    return "Its lines end in CR alone, and only LF ends a line, so the whole text is one line."


def spoilt_heading(markdown: str) -> str | None:
    """CommonMark wants nothing before the `#` and a plain space after it."""
    text = markdown.removeprefix("\ufeff")
    if not (found := _SPOILT_HEADING.search(text)):
        return None
    line = text.count("\n", 0, found.start()) + 1
    return f"Line {line} is no heading: it has an invisible U+{ord(found[1] or found[2]):04X} beside its #."


def escaped_query(data: bytes, query: str) -> str | None:
    """Many programs write all but ASCII in JSON as escapes."""
    if query.isascii() or b"\\u" not in data or json.dumps(query)[1:-1].encode().lower() not in data.lower():
        return None
    return r"The text has this query in \uXXXX escapes, which do not match. Send it escaped as JSON does."
