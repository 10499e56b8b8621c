"""Notes, ready to be shown: beside a line by `notes.html`, or as paper by `sticky.html`."""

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


def shown_note(actor: Actor, note: Note) -> ShownNote:
    version = history.version(actor, note)
    return ShownNote(
        note,
        notes.text(actor, note),
        byline(actor, version.author, version.via) if version else "",
        place_name(actor, note),
    )


def shown_notes(actor: Actor, target: Target) -> list[ShownNote]:
    return [shown_note(actor, note) for note in notes.on(actor, target)]


def notes_by_line(listed: list[ShownNote], lines: range) -> tuple[dict[int, list[ShownNote]], list[ShownNote]]:
    """Those that stand beside one of these lines, and the rest."""
    beside, rest = defaultdict(list), []
    for shown in listed:
        line = shown.note.line
        if line and line in lines and not shown.note.is_orphaned:
            beside[line].append(shown)
        else:
            rest.append(shown)
    return dict(beside), rest


def place_name(actor: Actor, note: Note) -> str:
    if note.board_id:
        return boards.get(actor, note.board_id).name
    return note.file_name or f"{note.repo_name}/{note.repo_path}"


def _html(text: str) -> Markup:
    # Colours would cost a process for each note.
    rendered = render_markdown(text, with_colours=False)
    return rendered.html if rendered else Markup("<pre>{}</pre>").format(text)


def _luminance(color: str) -> float:
    """As WCAG defines it."""
    channels = (value / 255 for value in bytes.fromhex(color[1:]))
    red, green, blue = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue
