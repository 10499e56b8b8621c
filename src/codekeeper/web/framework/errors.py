"""Refusals, as people see them."""

from urllib.parse import urlencode

from starlette.responses import Response

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.web.framework.forms import Form
from codekeeper.web.framework.visit import Refused, Visit

_STATUSES = {
    "sign_in_required": 403,
    "wrong_password": 403,
    "invalid_csrf": 403,
    "admin_only": 403,
    "path_denied": 403,
    "read_only": 403,
    "conflict": 409,
    "clash": 409,
    "nothing_to_decide": 409,
    "in_trash": 409,
    "file_exists": 409,
    "invalid_link": 410,
    "body_too_large": 413,
    "code_too_large": 413,
    "too_many_attempts": 429,
    "internal_error": 500,
    "storage_unavailable": 503,
}
_TITLES = {
    403: "Not allowed",
    404: "Not found",
    410: "This link is spent",
    413: "Too large",
    500: "Something broke",
    503: "The store is unavailable",
}
# In place of the hints that speak of tools and their arguments.
_WORDINGS = {
    "conflict": "It changed after you opened the page, so nothing was done. Look at it as it is now, then try again.",
    "clash": "Not saved yet: someone changed the same part while you were editing. Choose below, and save again.",
    "file_exists": "Another file has that name. Choose a different one.",
    "missing_file_name": "Give the file a name.",
    "code_too_large": f"A file holds at most {limits.FILE_BYTES // limits.MIB} MiB of text, "
    f"and an attachment {limits.ATTACHMENT_BYTES // limits.MIB} MiB.",
    "description_too_long": f"A description has at most {limits.DESCRIPTION_CHARS} characters.",
    "content_too_long": f"A note has at most {limits.NOTE_CHARS:,} characters.",
    "invalid_line": "The file has no such line.",
    "sign_in_required": "You were signed out, so nothing was done. Sign in to go on.",
    "repo_file_not_found": "A note needs a file that is on the default branch.",
    "version_not_found": "There is no such version.",
    "user_not_found": "There is no user of that name.",
    "missing_name": "Give it a name.",
    "undecodable": "It is not in that encoding. Name its own, such as windows-1255.",
    "not_in_trash": "It is not in the trash.",
    "query_too_short": "Type more to search for.",
    "empty_content": "Write something first.",
    "storage_unavailable": "Try again shortly.",
}


def not_found() -> Refusal:
    return Refusal("not_found", "There is nothing at this address, or it belongs to someone else.")


def bug() -> Refusal:
    return Refusal("internal_error", "This is a bug in CodeKeeper. The server's log says where.")


def status_of(refusal: Refusal) -> int:
    return 404 if refusal.code.endswith("not_found") else _STATUSES.get(refusal.code, 400)


def wording(refusal: Refusal) -> str:
    words = refusal.hint if "names" in refusal.details else _WORDINGS.get(refusal.code, refusal.hint)
    return (
        f"\u2068{refusal.details['upload']}\u2069: {words} Nothing was uploaded."
        if "upload" in refusal.details
        else words
    )


def refused(visit: Visit, refusal: Refusal, form: Form | None) -> Refused:
    action = visit.request.scope["path"] if form else ""
    return Refused(status_of(refusal), wording(refusal), refusal, action, form or Form([]))


def error_page(visit: Visit, refusal: Refusal, form: Form | None = None, back: str = "") -> Response:
    """Where no page can show the refusal. It holds what was typed, and leads `back`."""
    if refusal.code == "sign_in_required" and visit.request.method != "POST":
        return visit.redirect("/sign-in" if visit.here() == "/" else f"/sign-in?{urlencode({'next': visit.here()})}")
    status = status_of(refusal)
    title = _TITLES.get(status, "That did not work")
    shown = {"code": status, "title": title, "message": wording(refusal), "form": form, "back": back}
    return visit.render("error.html", status=status, **shown)
