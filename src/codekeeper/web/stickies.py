"""Notes as pieces of coloured paper. `sticky.html` shows them."""

from dataclasses import dataclass, replace

from markupsafe import Markup

from codekeeper.store.database import Reader
from codekeeper.store.note_fields import COLORS
from codekeeper.store.note_versions import text_of, versions_down_from
from codekeeper.store.notes import Note
from codekeeper.web.notes import ShownNote, note_url

PREVIEW_CHARS = 500
PREVIEW_LINES = 12
# Black and white have the same contrast, 4.58, on paper of this luminance.
DEEP_BELOW = 0.179
PALE_FROM = 0.45


@dataclass(frozen=True)
class Sticky:
    note: Note
    html: Markup
    via: str
    is_cut: bool

    colors = COLORS

    @property
    def url(self) -> str:
        return f"/boards/notes/{self.note.id}"

    @property
    def place_url(self) -> str:
        return note_url(self.note)

    @property
    def paper(self) -> str:
        """Opaque, or the page's theme would decide whether the ink can be read."""
        return self.note.color[:7]

    @property
    def tone(self) -> str:
        """Decides the ink. Only pale paper has contrast to spare for being dimmed in the dark theme."""
        light = _luminance(self.paper)
        return "deep" if light < DEEP_BELOW else "bright" if light < PALE_FROM else "pale"


def sticky(reader: Reader, note: Note, *, whole: bool = False) -> Sticky:
    text = text_of(reader, note)
    via = next((version.via for version in versions_down_from(reader, note, note.version, 1)), "")
    shown = ShownNote(note, text, via)
    preview = text if whole else "\n".join(text.lstrip("\r\n")[:PREVIEW_CHARS].split("\n")[:PREVIEW_LINES])
    return Sticky(note, replace(shown, text=preview).html, via, preview.strip() != text.strip())


def _luminance(color: str) -> float:
    """As WCAG defines it."""
    channels = (value / 255 for value in bytes.fromhex(color[1:]))
    red, green, blue = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue
