"""Refusals, as people see them."""

from urllib.parse import urlencode

from starlette.responses import Response

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.web.framework.visit import Visit

_STATUSES = {
    "sign_in_required": 403,
    "wrong_password": 403,
    "invalid_csrf": 403,
    "admin_only": 403,
    "path_denied": 403,
    "conflict": 409,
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
    "conflict": "It changed after you opened this page, so nothing was saved.",
    "file_exists": "A file with that name exists already.",
    "missing_file_name": "Give the file a name.",
    "code_too_large": f"A file holds at most {limits.FILE_BYTES // limits.MIB} MiB.",
    "description_too_long": f"A description has at most {limits.DESCRIPTION_CHARS} characters.",
    "content_too_long": f"A note has at most {limits.NOTE_CHARS:,} characters.",
    "invalid_line": "The file has no such line.",
    "sign_in_required": "You are signed out, so nothing was saved. Go back to copy what you typed, then sign in.",
    "version_not_found": "There is no such version.",
    "missing_name": "Give it a name.",
    "undecodable": "It is not in that encoding. Name its own, such as windows-1255.",
    "not_in_trash": "It is not in the trash.",
    "query_too_short": "Type more to search for.",
    "empty_content": "Write something first.",
    "storage_unavailable": "Try again shortly. If you were saving, reload this page to send it again.",
}


def not_found() -> Refusal:
    return Refusal("not_found", "There is nothing at this address, or it belongs to someone else.")


def bug() -> Refusal:
    return Refusal("internal_error", "This is a bug in CodeKeeper. The server's log says where.")


def status_of(refusal: Refusal) -> int:
    return 404 if refusal.code.endswith("not_found") else _STATUSES.get(refusal.code, 400)


def wording(refusal: Refusal) -> str:
    return _WORDINGS.get(refusal.code, refusal.hint)


def form_page(visit: Visit, refusal: Refusal | None, template: str, /, **context: object) -> Response:
    """A page with a form. If that was refused, the reason stands on top."""
    status, problem = (status_of(refusal), wording(refusal)) if refusal else (200, "")
    return visit.render(template, status=status, problem=problem, **context)


def error_page(visit: Visit, refusal: Refusal) -> Response:
    if refusal.code == "sign_in_required" and visit.request.method != "POST":
        return visit.redirect("/sign-in" if visit.here() == "/" else f"/sign-in?{urlencode({'next': visit.here()})}")
    status = status_of(refusal)
    title = _TITLES.get(status, "That did not work")
    return visit.render("error.html", status=status, code=status, title=title, message=wording(refusal))
