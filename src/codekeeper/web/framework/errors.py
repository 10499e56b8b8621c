"""This module words refusals for people, and gives each its HTTP status."""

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
    """Return the refusal for an address that names nothing which this person may see."""
    return Refusal("not_found", "There is nothing at this address, or it belongs to someone else.")


def bug() -> Refusal:
    """Return the refusal that is shown in place of an unexpected exception."""
    return Refusal("internal_error", "This is a bug in CodeKeeper. The server's log says where.")


def status_of(refusal: Refusal) -> int:
    """Return the HTTP status of a page that shows this refusal."""
    if refusal.code.endswith("not_found"):
        return 404
    return _STATUSES.get(refusal.code, 400)


def wording(refusal: Refusal) -> str:
    """Return what a page says of a refusal. A hint that lists names is kept, since no fixed wording has those."""
    words = refusal.hint
    if "names" not in refusal.details:
        words = _WORDINGS.get(refusal.code, refusal.hint)
    if "upload" in refusal.details:
        # The marks round the file's name keep its direction from reordering the sentence.
        return f"\u2068{refusal.details['upload']}\u2069: {words} Nothing was uploaded."
    return words


def refused(visit: Visit, refusal: Refusal, form: Form | None) -> Refused:
    """Return what a page needs to show a refusal on top, and to put back the values of the refused form."""
    action = visit.request.scope["path"] if form else ""
    return Refused(status_of(refusal), wording(refusal), refusal, action, form or Form([]))


def error_page(visit: Visit, refusal: Refusal, form: Form | None = None, back: str = "") -> Response:
    """Show a refusal by itself, where no other page can. The page holds what was typed, and leads `back`."""
    if refusal.code == "sign_in_required" and visit.request.method != "POST":
        if visit.here() == "/":
            return visit.redirect("/sign-in")
        return visit.redirect(f"/sign-in?{urlencode({'next': visit.here()})}")
    status = status_of(refusal)
    title = _TITLES.get(status, "That did not work")
    message = wording(refusal)
    return visit.render("error.html", status=status, code=status, title=title, message=message, form=form, back=back)
