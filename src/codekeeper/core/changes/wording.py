"""This module has a person's words for records and their fields, for pages, patches and dry runs alike."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from codekeeper.core.changes.steps import Record
from codekeeper.core.colors import color_name
from codekeeper.store.content.collections import Collection, CollectionItem
from codekeeper.store.content.files import File
from codekeeper.store.content.instructions import Instructions
from codekeeper.store.content.notes import Board, Note
from codekeeper.text.names import as_label

# The names of boards and collections, by their ids.
Places = Mapping[str, str]
NO_PLACES: Places = {}

# Any other field's name is a plain word already.
_LABELS = {
    "anchor_text": "quoted text",
    "board_id": "board",
    "color": "colour",
    "is_minimized": "display",
}


class Phrase(NamedTuple):
    """A phrase is some words of ours, and then a name that someone chose."""

    words: str
    name: str = ""
    is_path: bool = False

    def __str__(self) -> str:
        if not self.name:
            return self.words
        if self.is_path:
            name = as_label(self.name, len(self.name))
        else:
            name = quoted(self.name)
        return f"{self.words} {name}".lstrip()


def phrases_of(record: Record, places: Places = NO_PLACES) -> list[Phrase]:
    """Name a record, in parts that a page can set apart."""
    match record:
        case File():
            return [Phrase("", record.name, is_path=True)]
        case Note():
            return _note_phrases(record, places)
        case Board():
            return [Phrase("the board", record.name)]
        case Collection():
            return [Phrase("the collection", record.name)]
        case CollectionItem():
            entry = Phrase("the entry for", record.file.name, is_path=True)
            return [entry, _place_phrase("in", "collection", places.get(record.collection_id))]
        case Instructions():
            if record.project:
                return [Phrase("the instructions for", record.project, is_path=True)]
            return [Phrase("the standing instructions")]


def title_of(record: Record, places: Places = NO_PLACES) -> str:
    """Name a record on one line."""
    return " ".join(map(str, phrases_of(record, places)))


def label_of(field: str) -> str:
    """Return what a person calls a field."""
    return _LABELS.get(field, field)


def value_of(field: str, value: Any, places: Places = NO_PLACES) -> str:
    """Return a field's value as a person would say it. Having none is an empty text."""
    if field == "is_minimized":
        return "minimised" if value else "in full"
    if not value:
        return ""
    if field == "color":
        return color_name(value) or str(value)
    if field == "board_id":
        return places.get(value, "another board")
    if isinstance(value, tuple):
        return ", ".join(value)
    return str(value)


def content_words(file: File) -> str:
    """Say what a version holds, without its text."""
    if not file.media_type:
        return "text"
    if file.media_type.startswith("image/"):
        noun = "a picture"
    elif file.media_type.endswith("/pdf"):
        noun = "a PDF"
    else:
        noun = "an attachment"
    return f"{noun} of {file.size:,} bytes"


def encoding_words(file: File) -> str:
    """Say how a text is written on a disk."""
    if file.bom:
        return f"{file.encoding} with a BOM"
    return file.encoding


def quoted(text: str) -> str:
    """Put someone's text in quotes, on one line."""
    return json.dumps(text, ensure_ascii=False)


def _note_phrases(note: Note, places: Places) -> list[Phrase]:
    lead = Phrase("a note")
    if note.title:
        lead = Phrase("the note", note.title)
    if note.board_id:
        return [lead, _place_phrase("on", "board", places.get(note.board_id))]
    return [lead, Phrase("on", note.file_name or f"{note.repo_name}/{note.repo_path}", is_path=True)]


def _place_phrase(preposition: str, noun: str, name: str | None) -> Phrase:
    if name is None:
        return Phrase(f"{preposition} a {noun}")
    return Phrase(f"{preposition} the {noun}", name)
