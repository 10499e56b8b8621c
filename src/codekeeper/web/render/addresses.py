"""This module spells the addresses of files, notes and repositories, and those that relative links lead to."""

import posixpath
from urllib.parse import quote, urlencode

from codekeeper.core.records import File, Note
from codekeeper.text.names import SHARED

PDF_PAGES_AT_ONCE = 10

_SHOWN_BY_BROWSERS = {f"image/{kind}" for kind in ("png", "jpeg", "gif", "webp", "avif", "bmp", "x-icon")}


def file_url(file: File) -> str:
    """Return the address of a file's page. It holds the file's key, so that a link outlives a rename."""
    return f"/files/{file.key}"


def pdf_page_url(file: File, number: int) -> str:
    """Return the address of the view that shows one page of a PDF."""
    if number <= 1:
        return file_url(file)
    return f"{file_url(file)}?page={(number - 1) // PDF_PAGES_AT_ONCE + 1}#page-{number}"


def picture_type(file: File) -> str | None:
    """Return a file's media type if an <img> can show its download, or else None."""
    if file.media_type in _SHOWN_BY_BROWSERS:
        return file.media_type
    # An SVG picture is stored as text.
    if not file.media_type and file.name.lower().endswith(".svg"):
        return "image/svg+xml"
    return None


def place_url(note: Note) -> str:
    """Return the address of a note where it stands: on its file, its repository's file or its board."""
    if note.file_key:
        place = f"/files/{note.file_key}"
        if note.line and not note.is_orphaned:
            place += f"?line={note.line}"
    elif note.repo_name:
        place = repo_url(note.repo_name, path=note.repo_path)
    else:
        place = f"/boards/{note.board_id}"
    return f"{place}#note-{note.id}"


def repo_slug(name: str) -> str:
    """Return a repository's name as one segment of a path. A tilde, which no name holds, stands for each slash."""
    return quote(name.replace("/", "~"))


def repo_name_of(slug: str) -> str:
    """Return the name that `repo_slug` made a slug of."""
    return slug.replace("~", "/")


def repo_url(name: str, page: str = "", /, **query: object) -> str:
    """Return the address of a page of a repository, such as `/commits`. Empty parameters are left out."""
    path = f"/repos/{repo_slug(name)}{page}"
    given = urlencode({key: value for key, value in query.items() if value}, safe="/")
    return f"{path}?{given}" if given else path


def linked_path(document: str, link: str) -> str:
    """Return the path that a link in a repository's document leads to. It never lies above the top folder."""
    return posixpath.normpath(posixpath.join("/", posixpath.dirname(document), link)).lstrip("/")


def typed_folder(text: str) -> str:
    """Return a typed folder's name with one slash after each part, and one before only if it is a shared folder."""
    folder = "".join(f"{part}/" for part in text.strip().split("/") if part)
    if f"{text.strip()}/".startswith(SHARED):
        return f"/{folder}"
    return folder
