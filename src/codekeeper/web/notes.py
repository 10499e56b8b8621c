"""Notes, ready to be shown: beside a line by `notes.html`, or as paper by `sticky.html`."""

from collections import defaultdict
from dataclasses import dataclass

from markupsafe import Markup

from codekeeper.store.boards import require_board
from codekeeper.store.database import Reader
from codekeeper.store.note_fields import color_name
from codekeeper.store.note_versions import text_of, versions_down_from
from codekeeper.store.notes import Note, Target, list_notes
from codekeeper.web.addresses import repo_url
from codekeeper.web.markdown import render_markdown
from codekeeper.web.textarea import Textarea

PREVIEW_CHARS = 500
PREVIEW_LINES = 12
# Black and white have the same contrast, 4.58, on paper of this luminance.
DEEP_BELOW = 0.179
PALE_FROM = 0.45


@dataclass(frozen=True)
class ShownNote:
    note: Note
    text: str
    # Who wrote its present text.
    via: str
    # The name of its board, or the path of its file.
    place: str

    @property
    def url(self) -> str:
        return f"/notes/{self.note.id}"

    @property
    def place_url(self) -> str:
        return place_url(self.note)

    @property
    def editable(self) -> str:
        return Textarea(self.text).shown

    @property
    def html(self) -> Markup:
        return _html(self.text)

    @property
    def preview(self) -> Markup:
        return _html(self._beginning)

    @property
    def is_long(self) -> bool:
        return self._beginning.strip() != self.text.strip()

    @property
    def color(self) -> str | None:
        return color_name(self.note.color)

    @property
    def paper(self) -> str:
        """Opaque, or the page's theme would decide whether the ink can be read."""
        return self.note.color[:7]

    @property
    def tone(self) -> str:
        """Decides the ink. Only pale paper has contrast to spare for being dimmed in the dark theme."""
        light = _luminance(self.paper)
        return "deep" if light < DEEP_BELOW else "bright" if light < PALE_FROM else "pale"

    @property
    def _beginning(self) -> str:
        return "\n".join(self.text.lstrip("\r\n")[:PREVIEW_CHARS].split("\n")[:PREVIEW_LINES])


def shown_note(reader: Reader, note: Note) -> ShownNote:
    via = next((version.via for version in versions_down_from(reader, note, note.version, 1)), "")
    return ShownNote(note, text_of(reader, note), via, place_name(reader, note))


def shown_notes(reader: Reader, target: Target) -> list[ShownNote]:
    return [shown_note(reader, note) for note in list_notes(reader, target)]


def notes_by_line(notes: list[ShownNote], lines: range) -> tuple[dict[int, list[ShownNote]], list[ShownNote]]:
    """Those that stand beside one of these lines, and the rest."""
    beside, rest = defaultdict(list), []
    for shown in notes:
        line = shown.note.line
        if line and line in lines and not shown.note.is_orphaned:
            beside[line].append(shown)
        else:
            rest.append(shown)
    return dict(beside), rest


def place_name(reader: Reader, note: Note) -> str:
    if note.board_id:
        return require_board(reader, note.board_id).name
    return note.file_name or f"{note.repo_name}/{note.repo_path}"


def place_url(note: Note) -> str:
    if note.file_key:
        line = f"?line={note.line}" if note.line and not note.is_orphaned else ""
        return f"/files/{note.file_key}{line}#note-{note.id}"
    place = repo_url(note.repo_name, path=note.repo_path) if note.repo_name else f"/boards/{note.board_id}"
    return f"{place}#note-{note.id}"


def _html(text: str) -> Markup:
    # Colours would cost a process for each note.
    rendered = render_markdown(text, with_colours=False)
    return rendered.html if rendered else Markup("<pre>{}</pre>").format(text)


def _luminance(color: str) -> float:
    """As WCAG defines it."""
    channels = (value / 255 for value in bytes.fromhex(color[1:]))
    red, green, blue = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue
