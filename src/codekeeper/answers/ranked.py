"""The rows of a ranked search."""

from codekeeper.answers.budget import Json, clip, size
from codekeeper.answers.repos import short_path
from codekeeper.search.documents import SavedFile, SavedNote
from codekeeper.search.ranker import RankedResult

# A snippet gets what the rest of its row leaves of this, so that eight rows take under 2.5 KB.
ROW_BYTES = 290
MIN_SNIPPET_BYTES = 100
ADDRESS_BYTES = 1_000
# For the searches that want every word, when they find nothing.
RANKED_HINT = "codekeeper_search takes a question, and need not find all of it."


def result_row(result: RankedResult) -> Json:
    document = result.document
    passage = result.passage
    row: Json
    if isinstance(document, SavedNote):
        row = {"note_id": document.note.id}
        if document.note.title:
            row["title"] = document.note.title
    elif isinstance(document, SavedFile):
        row = {"file_name": document.name}
    else:
        row = {"path": short_path(document.name)}
    row["line_range"] = [passage.first_line, passage.last_line]
    if passage.address and size(passage.address) <= ADDRESS_BYTES:
        row["section" if result.is_section else "symbol"] = passage.address
    return row | {"snippet": clip(result.snippet, max(ROW_BYTES - size(row | {"snippet": ""}), MIN_SNIPPET_BYTES))}
