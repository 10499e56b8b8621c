"""This module makes notes ready to be shown: beside a line by `notes.html`, or as paper by `sticky.html`."""

import math
from collections import defaultdict
from dataclasses import dataclass

from markupsafe import Markup

from codekeeper.core import boards, history, notes
from codekeeper.core.actors import Actor, byline
from codekeeper.core.colors import color_name
from codekeeper.core.records import Note, Target
from codekeeper.web.render.addresses import place_url
from codekeeper.web.render.markdown import render_markdown

PREVIEW_CHARS = 500
PREVIEW_LINES = 12
# Black and white have the same contrast, 4.58, on paper of this luminance.
DEEP_BELOW = 0.179
PALE_FROM = 0.45


@dataclass(frozen=True)
class ShownNote:
    """This is a note with its text, and with all else that a template needs to show it."""

    note: Note
    text: str
    # Who wrote its present text.
    via: str
    # The name of its board, or the path of its file.
    place: str

    @property
    def url(self) -> str:
        """Return the address of the note's own page."""
        return f"/notes/{self.note.id}"

    @property
    def place_url(self) -> str:
        """Return the address of the note on its file or board."""
        return place_url(self.note)

    @property
    def html(self) -> Markup:
        """Return the whole text, rendered as Markdown."""
        return _html(self.text)

    @property
    def preview(self) -> Markup:
        """Return the beginning of the text, rendered as Markdown."""
        return _html(self._beginning)

    @property
    def is_long(self) -> bool:
        """Tell whether the preview leaves some of the text out."""
        return self._beginning.strip() != self.text.strip()

    @property
    def color(self) -> str | None:
        """Return the name of the note's colour, or None for a colour that has none."""
        return color_name(self.note.color)

    @property
    def paper(self) -> str:
        """Return the note's colour made opaque, or the page's theme would decide whether the ink can be read."""
        return self.note.color[: len("#rrggbb")]

    @property
    def tone(self) -> str:
        """Return `deep`, `bright` or `pale`, which decides the ink.

        Only pale paper has contrast to spare for being dimmed in the dark theme.
        """
        light = _luminance(self.paper)
        if light < DEEP_BELOW:
            return "deep"
        if light < PALE_FROM:
            return "bright"
        return "pale"

    @property
    def _beginning(self) -> str:
        return "\n".join(self.text.lstrip("\r\n")[:PREVIEW_CHARS].split("\n")[:PREVIEW_LINES])


def shown_note(actor: Actor, note: Note) -> ShownNote:
    """Read a note's text, its last author and the name of its place."""
    version = history.version(actor, note)
    author = ""
    if version:
        author = byline(actor, version.author, version.via)
    return ShownNote(note, notes.text(actor, note), author, place_name(actor, note))


def shown_notes(actor: Actor, target: Target) -> list[ShownNote]:
    """Return the notes on a file or a board, ready to be shown."""
    return [shown_note(actor, note) for note in notes.on(actor, target)]


def notes_by_line(listed: list[ShownNote], lines: range) -> tuple[dict[int, list[ShownNote]], list[ShownNote]]:
    """Return the notes that stand beside one of these lines, by line, and then all the others."""
    beside = defaultdict(list)
    rest = []
    for shown in listed:
        line = shown.note.line
        if line and line in lines and not shown.note.is_orphaned:
            beside[line].append(shown)
        else:
            rest.append(shown)
    return dict(beside), rest


def place_name(actor: Actor, note: Note) -> str:
    """Return the name of the board or the file that a note is on."""
    if note.board_id:
        return boards.get(actor, note.board_id).name
    return note.file_name or f"{note.repo_name}/{note.repo_path}"


def _html(text: str) -> Markup:
    # Colours would cost a process for each note.
    rendered = render_markdown(text, with_colours=False)
    if rendered is None:
        return Markup("<pre>{}</pre>").format(text)
    return rendered.html


def _luminance(color: str) -> float:
    """Return the relative luminance of a colour `#rrggbb`, as WCAG defines it."""
    red, green, blue = (_linear(value / 255) for value in bytes.fromhex(color[1:]))
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def _linear(channel: float) -> float:
    """Undo sRGB's gamma for a channel between 0 and 1."""
    if channel <= 0.04045:
        return channel / 12.92
    return math.pow((channel + 0.055) / 1.055, 2.4)
