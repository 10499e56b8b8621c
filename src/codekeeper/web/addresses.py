"""The addresses of repositories, and those that a document's relative links lead to."""

import posixpath
from urllib.parse import quote, urlencode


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
