"""The tools' own checks on repositories and notes, for pages."""

from codekeeper import limits
from codekeeper.answers.request import Request
from codekeeper.refusal import Refusal
from codekeeper.store.database import Reader
from codekeeper.store.notes import Note
from codekeeper.store.repos import Repo
from codekeeper.tools.note_access import open_note
from codekeeper.tools.repo_access import readable_repo
from codekeeper.tools.tool import Call
from codekeeper.web.addresses import repo_name_of
from codekeeper.web.errors import not_found
from codekeeper.web.visit import Visit


def call_of(visit: Visit) -> Call:
    return Call(visit.runtime, visit.caller, Request("", {}, limits.MAX_BUDGET_BYTES))


def visited_repo(visit: Visit) -> Repo:
    try:
        return readable_repo(call_of(visit), repo_name_of(visit.path["repo"]))
    except Refusal as refusal:
        raise not_found() if refusal.code in ("missing_repo", "repo_not_mirrored") else refusal from None


def visited_note(visit: Visit, reader: Reader) -> Note:
    """Live or trashed."""
    try:
        return open_note(call_of(visit), reader, visit.path["note_id"], trashed_too=True)
    except Refusal:
        raise not_found() from None
