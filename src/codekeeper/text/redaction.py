"""This module replaces one text with a marker, in each of the spellings in which it may have been stored."""

import json
import re
import unicodedata
from collections.abc import Iterator
from itertools import count
from urllib.parse import quote

from codekeeper.refusal import Refusal

# A shorter text is a part of too many words.
SHORTEST_CHARS = 3
# Enough for any private key.
LONGEST_CHARS = 64_000

# Matches every marker that `Redaction.markers` gives.
MARKER = re.compile(r"\[REDACTED(?:-\d+)?\]|\(removed(?:-\d+)?\)")

_MARKER_FORMS = ("[REDACTED{}]", "(removed{})")
_LINE_END = re.compile(r"\r\n|\r|\n")
# What a line holds between its indentation and its trailing spaces.
_LINE = re.compile(r"[^ \t\r\n](?:[^\r\n]*[^ \t\r\n])?")


class Redaction:
    """A redaction finds one text in others and replaces it. White space round that text is no part of it."""

    def __init__(self, text: str) -> None:
        self._text = text.strip()
        if not SHORTEST_CHARS <= len(self._text) <= LONGEST_CHARS:
            hint = f"Give the text to redact: from {SHORTEST_CHARS} to {LONGEST_CHARS:,} characters."
            raise Refusal("invalid_text", hint)
        self._marker_form = _marker_form_for(self._text)
        self._spellings = _spellings(self._text)
        self._pattern = re.compile("|".join(map(_as_pattern, self._spellings)))
        # Looking for these plain strings first is many times quicker than the pattern.
        self._clues = {max(_LINE.findall(spelling), key=len) for spelling in self._spellings}

    def markers(self) -> Iterator[str]:
        """Yield the markers that can stand for the text, the plainest first."""
        yield self._marker_form.format("")
        for number in count(2):
            yield self._marker_form.format(f"-{number}")

    def is_in(self, text: str) -> bool:
        """Say whether the text to redact is in another."""
        return any(clue in text for clue in self._clues) and self._pattern.search(text) is not None

    def is_in_bytes(self, data: bytes) -> bool:
        """Say whether the text is in binary data, as UTF-8 or UTF-16."""
        encodings = ("utf-8", "utf-16-le", "utf-16-be")
        return any(spelling.encode(encoding) in data for spelling in self._spellings for encoding in encodings)

    def apply(self, text: str, marker: str) -> str:
        """Put the marker in each place. A text of several lines gets one on each, so that no line moves."""
        if not self.is_in(text):
            return text
        return self._pattern.sub(lambda found: _LINE.sub(marker, found[0]), text)


def _marker_form_for(text: str) -> str:
    """Choose a marker that cannot spell the text again, alone or with its neighbours."""
    for form in _MARKER_FORMS:
        marker = form.format("")
        joins_on = any(
            text.startswith(marker[-size:]) or text.endswith(marker[:size]) for size in range(1, len(marker) + 1)
        )
        if not (joins_on or text in marker or marker in text):
            return form
    raise Refusal("invalid_text", "That text overlaps the markers that would replace it. Give it without them.")


def _spellings(text: str) -> list[str]:
    """List the text as typed, as JSON and URLs escape it, and in both Unicode forms, with the longest first."""
    plain = {text, unicodedata.normalize("NFC", text), unicodedata.normalize("NFD", text)}
    plain |= {_LINE_END.sub(end, each) for each in plain for end in ("\n", "\r\n")}
    found = set(plain)
    for each in plain:
        for is_ascii in (True, False):
            escaped = json.dumps(each, ensure_ascii=is_ascii)[1:-1]
            found |= {escaped, escaped.replace("/", "\\/")}
        found |= {quote(each), quote(each, safe="")}
    return sorted(found, key=lambda spelling: (-len(spelling), spelling))


def _as_pattern(spelling: str) -> str:
    """Match a spelling with any line ends and any indentation, as a key block has in YAML."""
    lines = [re.escape(line.strip(" \t")) for line in _LINE_END.split(spelling)]
    return r"[ \t]*+(?:\r\n|\r|\n)[ \t]*+".join(lines)
