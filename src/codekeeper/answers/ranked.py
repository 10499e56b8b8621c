"""This module shows the results of a ranked search as rows."""

from typing import Any

from codekeeper.answers.budget import Json, clip, size, timestamp
from codekeeper.answers.changes import author_of
from codekeeper.answers.repos import short_path
from codekeeper.search.documents import SavedDocument, SavedFile, SavedNote, Searchable
from codekeeper.search.results import RankedResult

# A snippet gets what the rest of its row leaves of this, so that eight brief rows take under 2.5 KB.
ROW_BYTES = 350
MIN_SNIPPET_BYTES = 100
ADDRESS_BYTES = 1_000
OTHER_SYMBOLS_BYTES = 200
# For the searches that want every word, when they find nothing.
RANKED_HINT = "codekeeper_search takes a question, and need not find all of it."


def result_row(result: RankedResult) -> Json:
    """Describe one result: its document, the place in it, who wrote it and when, and a snippet."""
    passage = result.passage
    row = _names(result.document)
    row["line_range"] = [passage.first_line, passage.last_line]
    if passage.address and size(passage.address) <= ADDRESS_BYTES:
        key = "section" if result.is_section else "symbol"
        row[key] = passage.address
    if result.other_symbols and size(result.other_symbols) <= OTHER_SYMBOLS_BYTES:
        row["other_symbols"] = list(result.other_symbols)
    if result.status:
        row["status"] = result.status
    if isinstance(result.document, SavedDocument):
        row["updated_at"] = timestamp(result.document.updated_at)
    if result.version:
        row["author"] = author_of(result.version)
    room = max(ROW_BYTES - size(row | {"snippet": ""}), MIN_SNIPPET_BYTES)
    return row | {"snippet": clip(result.snippet, room)}


def _names(document: Searchable[Any]) -> Json:
    if isinstance(document, SavedFile):
        return {"file_name": document.name}
    if not isinstance(document, SavedNote):
        return {"path": short_path(document.name)}
    note = document.note
    names = {
        "note_id": note.id,
        "title": note.title,
        # Not `file_name`, since the lines of the result are the note's own.
        "on_file": note.file_name or short_path(note.repo_path or ""),
        "on_repo": note.repo_name,
    }
    return {key: name for key, name in names.items() if name}
