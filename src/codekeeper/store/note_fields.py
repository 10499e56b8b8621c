"""What a note has besides its text."""

import re
from dataclasses import dataclass
from typing import Any

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.store.fields import bounded, label

COLORS = {
    "yellow": "#FFFFCC",
    "green": "#CCFFCC",
    "blue": "#CCE5FF",
    "pink": "#FFCCE5",
    "orange": "#FFE5CC",
    "purple": "#E5CCFF",
}
DEFAULT_COLOR = COLORS["yellow"]
MODES = ("surface", "screen")

_HEX = re.compile(r"#?([0-9a-f]{3,4}|[0-9a-f]{6}|[0-9a-f]{8})")


@dataclass(frozen=True)
class NoteFields:
    """As a caller gives them: None leaves a field as it is, and a blank or a line of 0 clears it."""

    title: str | None = None
    color: str | None = None
    mode: str | None = None
    line: int | None = None
    anchor_text: str | None = None
    is_minimized: bool | None = None

    def checked(self) -> dict[str, Any]:
        """Those that were given, as they are stored."""
        return {field: _STORED[field](value) for field, value in vars(self).items() if value is not None}


NO_FIELDS = NoteFields()


def color_name(color: str) -> str | None:
    return next((name for name, known in COLORS.items() if known == color), None)


def _color(text: str) -> str:
    text = text.strip().lower()
    if not text or text in COLORS:
        return COLORS.get(text, DEFAULT_COLOR)
    if not _HEX.fullmatch(text):
        raise Refusal("invalid_color", "Send one of the allowed names, or a hex such as #FFCC00.", allowed=list(COLORS))
    digits = text.removeprefix("#").upper()
    return "#" + (digits if len(digits) > 4 else "".join(digit * 2 for digit in digits))


def _mode(text: str) -> str:
    mode = text.strip().lower() or MODES[0]
    if mode not in MODES:
        raise Refusal("invalid_mode", "Send one of the allowed modes.", allowed=list(MODES))
    return mode


def _line(number: int) -> int | None:
    # No file has more lines than bytes, plus one.
    if not 0 <= number <= limits.FILE_BYTES + 1:
        raise Refusal("invalid_line", "Send the number of a line of the file, counted from 1.")
    return number or None


_STORED: dict[str, Any] = {
    "title": lambda text: label("title", text, limits.NOTE_TITLE_CHARS) or None,
    "color": _color,
    "mode": _mode,
    "line": _line,
    "anchor_text": lambda text: bounded("anchor_text", text, limits.NOTE_ANCHOR_CHARS) or None,
    "is_minimized": bool,
}
