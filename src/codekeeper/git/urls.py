"""This module checks the URL that a mirror comes from, and keeps its credentials apart from the rest."""

import re
from pathlib import Path
from urllib.parse import unquote

from codekeeper.refusal import Refusal

PROTOCOLS = ("https", "http", "ssh", "git", "file")

_URL = re.compile(r"(?P<scheme>[a-zA-Z][\w+.-]*)://(?P<rest>.*)", re.DOTALL)
_SCP = re.compile(r"(?:\w[\w.-]*@)?(?:\w[\w.-]*|\[[0-9a-fA-F:]+\]):(?![:-]).+")
_SCP_WITH_PASSWORD = re.compile(r"[^/@:]+:.*@(?=[\w.-]+:)", re.DOTALL)
_HOST = re.compile(r"(?:\w[\w.-]*|\[[0-9a-fA-F:.]+\])(?::\d+)?")
_UNPRINTABLE = re.compile("[\0-\x1f\x7f\ud800-\udfff]")


def checked_url(url: str) -> str:
    """Return a URL as it should be kept: a local path becomes absolute, and what git could misread is refused."""
    url = url.strip()
    if not url or url.startswith("-") or _UNPRINTABLE.search(url):
        raise _invalid()
    match = _URL.fullmatch(url)
    if match:
        _check_parts(match["scheme"], match["rest"])
        return url
    # As in git, a colon before the first slash means host:path.
    if ":" not in url.partition("/")[0] or Path(url).drive:
        try:
            return str(Path(url).expanduser().absolute())
        except RuntimeError:
            raise Refusal("invalid_url", "This machine has no user of the name that follows the ~.") from None
    if not _SCP.fullmatch(url) or _SCP_WITH_PASSWORD.match(url):
        raise _invalid()
    return url


def without_credentials(url: str) -> str:
    """Return a URL as it may be shown, even if it is malformed. An ssh user, such as git@, is no secret and stays."""
    match = _URL.fullmatch(url.strip())
    if not match:
        password = _SCP_WITH_PASSWORD.match(url)
        if password:
            return url[password.end() :]
        return url
    scheme = match["scheme"]
    if scheme == "file":
        return url
    userinfo, place = _split_userinfo(match["rest"])
    place = re.split("[?#]", place)[0]
    if scheme == "ssh" and userinfo and ":" not in userinfo:
        return f"{scheme}://{userinfo}@{place}"
    return f"{scheme}://{place}"


def credentials(url: str) -> tuple[str, str] | None:
    """Return the user and password of an HTTP URL, if it has any."""
    match = _URL.fullmatch(url)
    if not match or not match["scheme"].startswith("http"):
        return None
    userinfo, _ = _split_userinfo(match["rest"])
    if not userinfo:
        return None
    user, _, password = userinfo.partition(":")
    return unquote(user), unquote(password)


def _split_userinfo(rest: str) -> tuple[str, str]:
    if not re.search("[:@]", rest.partition("/")[0]):
        return "", rest
    # The last @, since a password that was not percent-encoded may hold slashes and @ itself.
    userinfo, _, place = rest.rpartition("@")
    return userinfo, place


def _check_parts(scheme: str, rest: str) -> None:
    if scheme == "file":
        return
    userinfo, place = _split_userinfo(rest)
    if scheme not in PROTOCOLS or userinfo.startswith("-") or not _HOST.fullmatch(place.partition("/")[0]):
        raise _invalid()
    if "/" in userinfo or re.search("[?#]", place) or _UNPRINTABLE.search(unquote(userinfo)):
        raise Refusal("invalid_url", "Percent-encode / in a password and @ in a path, and leave out any ? or # part.")
    if ":" in userinfo and not scheme.startswith("http"):
        raise Refusal("invalid_url", "Only an http or https URL can carry a password. For ssh, use a key.")


def _invalid() -> Refusal:
    return Refusal("invalid_url", "Give an https, http, ssh, git or file URL, user@host:path, or a local folder.")
