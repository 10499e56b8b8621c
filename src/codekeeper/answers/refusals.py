"""A refusal becomes an answer here, with the way forward in an agent's terms. It has to fit the budget too."""

from collections.abc import Iterator

from codekeeper.answers.budget import Json, cut, first_fitting, refused, size
from codekeeper.answers.changes import first_names
from codekeeper.answers.files import file_meta, leaner
from codekeeper.answers.notes import GET_NOTE, note_meta
from codekeeper.answers.request import link
from codekeeper.answers.writes import leading_lines, with_fewer_counts
from codekeeper.core.records import File, Note
from codekeeper.refusal import Refusal, Remedy

# Enough to see what another writer did. The whole diff is one call away.
CHANGES_BYTES = 4_000

REMEDIES: dict[Remedy, str] = {
    "append": "Add to it with codekeeper_append_file.",
    "delete_note": "To be rid of one, use codekeeper_delete_note.",
    "export_as_utf8": "Change it, or use UTF-8.",
    "find_note": "codekeeper_search_notes finds one.",
    "list_boards": "codekeeper_list_boards shows them.",
    "list_changes": "codekeeper_list_changes shows them.",
    "list_collections": "codekeeper_list_collections shows them.",
    "list_files": "codekeeper_list_files shows them.",
    "list_items": "See codekeeper_get_collection_items.",
    "list_refs": "See codekeeper_list_repo_refs.",
    "list_repos": "See codekeeper_list_repos.",
    "list_shares": "codekeeper_get_primer lists those that are.",
    "list_tree": "See codekeeper_list_repo_tree.",
    "name_encoding": "Name the file's encoding.",
    "name_version": "To go back to an earlier text, send version.",
    "resend_file": "See `changes`, and send yours again with file.content_sha256.",
    "resend_note": "See `changes`, and send yours again with note.content_sha256.",
    "partial_undo": "To undo the rest, send partial=true.",
    "restore_file": "codekeeper_restore_file brings it back.",
    "restore_note": "codekeeper_restore_note brings it back.",
    "retry": "A write may or may not have been made: send it again with the same request_id, or read first.",
    "save_over": "Choose another; or read that file, then edit it or save over it with expected_content_sha256.",
    "set_value": "To set only a value, use codekeeper_set_value.",
    "upload": "PUT the text to /api/agent/upload.",
}


def refusal_answer(refusal: Refusal, budget: int) -> Json:
    """Turn a refusal into an answer, and shorten or drop its details until that fits."""
    answer = refused(refusal.code, refusal.worded(REMEDIES), **refusal.details)
    if isinstance(answer.get("file"), File):
        answer["file"] = file_meta(answer["file"])
    if isinstance(answer.get("note"), Note):
        answer["note"] = note_meta(answer["note"])
    if "changes" in answer:
        answer |= _bounded_changes(answer)
    # These are for a page, which asks about each.
    answer.pop("clashes", None)
    if "names" in answer:
        answer["names"] = first_names(answer["names"])
    if "counts" in answer and size(answer) > budget:
        return with_fewer_counts(answer, budget)
    return first_fitting(budget, _smaller(answer))


def _bounded_changes(conflict: Json) -> Json:
    """Return the keys that cut a conflict's long diff and point to the rest, or none if it is short."""
    changes = leading_lines(conflict["changes"], CHANGES_BYTES)
    if len(changes) == len(conflict["changes"]):
        return {}
    if "note" in conflict:
        rest = link(GET_NOTE, note_id=conflict["note"]["id"])
    else:
        rest = link("codekeeper_diff_file", file_id=conflict["file"]["id"], from_version=conflict["base_version"])
    return {"changes": changes} | cut() | {"next": rest}


def _smaller(answer: Json) -> Iterator[Json]:
    """Yield ever smaller forms: the file loses its labels, then the details go, largest first and `next` last."""
    yield answer
    for meta in leaner(answer.get("file", {})):
        answer = answer | {"file": meta}
        yield answer
    details = [key for key in answer if key not in ("ok", "error", "hint")]
    for key in sorted(details, key=lambda key: (key == "next", -size(answer[key]))):
        answer = {name: value for name, value in answer.items() if name != key} | cut()
        yield answer
