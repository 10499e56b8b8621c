"""The addresses of files, notes and repositories, and those that a document's relative links lead to."""

import posixpath
from urllib.parse import quote, urlencode

from codekeeper.core.records import File, Note
from codekeeper.text.names import SHARED

PDF_PAGES_AT_ONCE = 10

_SHOWN_BY_BROWSERS = {f"image/{kind}" for kind in ("png", "jpeg", "gif", "webp", "avif", "bmp", "x-icon")}


def file_url(file: File) -> str:
    """By its key, so that a link outlives a rename."""
    return f"/files/{file.key}"


def pdf_page_url(file: File, number: int) -> str:
    """Return the address of the view that shows one page of a PDF."""
    if number <= 1:
        return file_url(file)
    return f"{file_url(file)}?page={(number - 1) // PDF_PAGES_AT_ONCE + 1}#page-{number}"


def picture_type(file: File) -> str | None:
    """Its media type, if an <img> can show its download."""
    if file.media_type:
        return file.media_type if file.media_type in _SHOWN_BY_BROWSERS else None
    return "image/svg+xml" if file.name.lower().endswith(".svg") else None


def place_url(note: Note) -> str:
    if note.file_key:
        line = f"?line={note.line}" if note.line and not note.is_orphaned else ""
        return f"/files/{note.file_key}{line}#note-{note.id}"
    place = repo_url(note.repo_name, path=note.repo_path) if note.repo_name else f"/boards/{note.board_id}"
    return f"{place}#note-{note.id}"


def repo_slug(name: str) -> str:
    """A name may hold slashes, but never a tilde, which so stands in for them."""
    return quote(name.replace("/", "~"))


def repo_name_of(slug: str) -> str:
    return slug.replace("~", "/")


def repo_url(name: str, page: str = "", /, **query: object) -> str:
    """Empty parameters are left out."""
    given = urlencode({key: value for key, value in query.items() if value}, safe="/")
    return f"/repos/{repo_slug(name)}{page}" + (f"?{given}" if given else "")


def linked_path(document: str, link: str) -> str:
    return posixpath.normpath(posixpath.join("/", posixpath.dirname(document), link)).lstrip("/")


def typed_folder(text: str) -> str:
    """With one slash after each part, and none before but for a shared folder."""
    folder = "".join(f"{part}/" for part in text.strip().split("/") if part)
    return f"/{folder}" if f"{text.strip()}/".startswith(SHARED) else folder
