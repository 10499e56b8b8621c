"""Notes, ready for `notes.html`."""

from collections import defaultdict
from dataclasses import dataclass

from markupsafe import Markup

from codekeeper.store.database import Reader
from codekeeper.store.note_fields import color_name
from codekeeper.store.note_versions import text_of, versions_down_from
from codekeeper.store.notes import Note, Target, list_notes
from codekeeper.web.addresses import repo_url
from codekeeper.web.markdown import render_markdown
from codekeeper.web.textarea import Textarea


@dataclass(frozen=True)
class ShownNote:
    note: Note
    text: str
    # Who wrote its present text.
    via: str

    @property
    def color(self) -> str | None:
        return color_name(self.note.color)

    @property
    def editable(self) -> str:
        return Textarea(self.text).shown

    @property
    def html(self) -> Markup:
        # Colours would cost a process for each note.
        rendered = render_markdown(self.text, with_colours=False)
        return rendered.html if rendered else Markup("<pre>{}</pre>").format(self.text)


def shown_notes(reader: Reader, target: Target) -> list[ShownNote]:
    return [
        ShownNote(note, text_of(reader, note), version.via)
        for note in list_notes(reader, target)
        for version in versions_down_from(reader, note, note.version, 1)
    ]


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


def note_url(note: Note) -> str:
    if note.file_key:
        line = f"?line={note.line}" if note.line and not note.is_orphaned else ""
        return f"/files/{note.file_key}{line}#note-{note.id}"
    place = repo_url(note.repo_name, path=note.repo_path) if note.repo_name else f"/boards/{note.board_id}"
    return f"{place}#note-{note.id}"
