"""Names in a repository: bytes to git, text to everyone else."""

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
    r"""A byte that is not UTF-8 is spelt out, as in `caf\xe9`, so that the name can be sent back."""
    return name.decode(errors="backslashreplace")


def spellings(path: str) -> set[bytes]:
    """The names that are shown as `path`."""
    raw = path.encode()
    unescaped = _ESCAPE.sub(lambda match: bytes([int(match[1], 16)]), raw)
    # Escapes that add up to valid UTF-8 would be a second name for a path that may be secret.
    return {raw, unescaped} if shown(unescaped) == path else {raw}


def checked_path(path: str, secrets: SecretPaths) -> str:
    """`path` from the root, which is "", without idle slashes and dots."""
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
    """A short name for a path that is too long to repeat in an answer. It is accepted wherever the path is."""
    return f"{path[:_KEPT_CHARS]}…{hashlib.sha256(path.encode()).hexdigest()[:16]}"


def is_abbreviation(path: str) -> bool:
    return _ABBREVIATION.fullmatch(path) is not None


def expanded(abbreviation: str, paths: Iterable[str]) -> str | None:
    """The one of `paths`, or of the folders that they are in, for which it stands."""
    alike = (path.split("/") for path in paths if path.startswith(abbreviation[:_KEPT_CHARS]))
    candidates = {folder for parts in alike for folder in accumulate(parts, "{}/{}".format)}
    return next((path for path in candidates if abbreviated(path) == abbreviation), None)


def is_under(path: str, folder: str) -> bool:
    return not folder or path == folder or path.startswith(folder + "/")


def similar(wanted: str, names: Sequence[str]) -> list[str]:
    return similar_names(wanted, names, limit=5)
