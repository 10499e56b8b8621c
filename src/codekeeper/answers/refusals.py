"""A refusal as an answer. It fits too."""

from collections.abc import Iterator

from codekeeper.answers.budget import Json, cut, first_fitting, refused, size
from codekeeper.answers.files import file_meta, leaner
from codekeeper.answers.notes import GET_NOTE, note_meta
from codekeeper.answers.request import link
from codekeeper.answers.writes import leading_lines
from codekeeper.refusal import Refusal
from codekeeper.store.files import File
from codekeeper.store.notes import Note

# Enough to see what another writer did. The whole diff is one call away.
CHANGES_BYTES = 4_000


def refusal_answer(refusal: Refusal, budget: int) -> Json:
    answer = refused(refusal.code, refusal.hint, **refusal.details)
    if isinstance(answer.get("file"), File):
        answer["file"] = file_meta(answer["file"])
    if isinstance(answer.get("note"), Note):
        answer["note"] = note_meta(answer["note"])
    if "changes" in answer:
        answer |= _bounded_changes(answer)
    return first_fitting(budget, _smaller(answer))


def _bounded_changes(conflict: Json) -> Json:
    changes = leading_lines(conflict["changes"], CHANGES_BYTES)
    if len(changes) == len(conflict["changes"]):
        return {}
    if "note" in conflict:
        rest = link(GET_NOTE, note_id=conflict["note"]["id"])
    else:
        rest = link("codekeeper_diff_file", file_id=conflict["file"]["id"], from_version=conflict["base_version"])
    return {"changes": changes} | cut() | {"next": rest}


def _smaller(answer: Json) -> Iterator[Json]:
    yield answer
    for meta in leaner(answer.get("file", {})):
        yield (answer := answer | {"file": meta})
    details = [key for key in answer if key not in ("ok", "error", "hint")]
    for key in sorted(details, key=lambda key: (key == "next", -size(answer[key]))):
        answer = {name: value for name, value in answer.items() if name != key} | cut()
        yield answer
