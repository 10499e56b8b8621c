"""This module handles the names in a repository, which are bytes to git and text to everyone else."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from itertools import accumulate

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.text.names import similar_names
from codekeeper.text.secrets import SecretPaths

_ESCAPE = re.compile(rb"\\x([89a-f][0-9a-f])")
_KEPT_CHARS = 16
_ABBREVIATION = re.compile(rf".{{{_KEPT_CHARS}}}…[0-9a-f]{{16}}", re.DOTALL)


def shown(name: bytes) -> str:
    r"""Return a name as text. A byte that is not UTF-8 is spelt out, as in `caf\xe9`, so that it can be sent back."""
    return name.decode(errors="backslashreplace")


def spellings(path: str) -> set[bytes]:
    """Return the names in git that are shown as `path`."""
    raw = path.encode()
    unescaped = _ESCAPE.sub(lambda match: bytes([int(match[1], 16)]), raw)
    # Escapes that add up to valid UTF-8 would be a second name for a path that may be secret.
    if shown(unescaped) != path:
        return {raw}
    return {raw, unescaped}


def checked_path(path: str, secrets: SecretPaths) -> str:
    """Return a path without idle slashes and dots, or refuse one that is secret or has `..`. The root is empty."""
    if len(path) > limits.REPO_PATH_CHARS or re.search("[\0\ud800-\udfff]", path):
        raise Refusal("not_found", "No file can have this path. List the tree to see the real ones.", suggestions=[])
    parts = [part for part in path.split("/") if part not in ("", ".")]
    if ".." in parts:
        raise Refusal("path_denied", "Give the path from the repository's root, without '..'.")
    path = "/".join(parts)
    if path and secrets.hides(path):
        raise Refusal("path_denied", "This path matches a secret pattern and is never served.")
    return path


def abbreviated(path: str) -> str:
    """Return a short name for a path that is too long to repeat in an answer. It is accepted wherever the path is."""
    return f"{path[:_KEPT_CHARS]}…{hashlib.sha256(path.encode()).hexdigest()[:16]}"


def is_abbreviation(path: str) -> bool:
    """Tell whether a path has the form that `abbreviated` gives."""
    return _ABBREVIATION.fullmatch(path) is not None


def expanded(abbreviation: str, paths: Iterable[str]) -> str | None:
    """Return the one of `paths`, or of the folders that they are in, for which an abbreviation stands."""
    candidates: set[str] = set()
    for path in paths:
        if path.startswith(abbreviation[:_KEPT_CHARS]):
            candidates.update(accumulate(path.split("/"), lambda parent, name: f"{parent}/{name}"))
    return next((path for path in candidates if abbreviated(path) == abbreviation), None)


def is_under(path: str, folder: str) -> bool:
    """Tell whether a path is `folder` itself or lies in it. Every path lies in the root, which is empty."""
    return not folder or path == folder or path.startswith(folder + "/")


def similar(wanted: str, names: Sequence[str]) -> list[str]:
    """Return up to five of the names that a misspelt path or ref may have meant."""
    return similar_names(wanted, names, limit=5)
