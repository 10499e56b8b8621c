"""This module decides which paths are too likely to hold a secret to be shown."""

import fnmatch
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.text.match.globs import split_globs
from codekeeper.text.names import CONTROL_CHARACTERS

DEFAULT_SECRET_PATTERNS = (
    ".env*",
    "*.pem",
    "*.key",
    "id_rsa*",
    "id_ed25519*",
    "id_ecdsa*",
    "id_dsa*",
    "secrets.*",
    "credentials*",
    "*.p12",
    "*.pfx",
    ".netrc",
    ".npmrc",
    "*.keystore",
    "*.jks",
    "*.env",
    "secrets",
    ".git-credentials",
    ".pypirc",
    ".pgpass",
    ".htpasswd",
    "_netrc",
    "*.ppk",
    "*.tfstate",
    "*.tfstate.backup",
)

_MAX_GLOBS = 256
_MATCHES_NOTHING = "(?!)"
_BRACES = re.compile(r"\{([^{}]*)\}")
_OTHER_SYNTAX = re.compile(r"^[!^]|\\|\$$")


class SecretPaths:
    """Secret paths are those in which some part matches a pattern, in any case, except the files in `allowed`."""

    def __init__(self, patterns: Iterable[str] = DEFAULT_SECRET_PATTERNS, allowed: Iterable[str] = ()) -> None:
        self.patterns = tuple(patterns)
        self.allowed = frozenset(unicodedata.normalize("NFC", path) for path in allowed)
        # Such a pattern could never match, and whoever wrote it would believe that it hides something.
        if any(not pattern or "/" in pattern or "\0" in pattern for pattern in self.patterns):
            raise Refusal("invalid_pattern", "A secret pattern is a glob for one file or folder name, with no slash.")
        self.globs, expression = _compiled(self.patterns)
        self._matches = expression.match

    @property
    def key(self) -> tuple[tuple[str, ...], frozenset[str]]:
        """Return a hashable form of these rules, for caches of what is visible."""
        return self.patterns, self.allowed

    def hides(self, path: str) -> bool:
        """Tell whether the file or folder at this path must not be shown."""
        if not any(map(self._matches, _fold(path).split("/"))):
            return False
        return unicodedata.normalize("NFC", path) not in self.allowed

    def allowed_under(self, folder: str) -> list[str]:
        """Return the files below a folder that are shown although a pattern may match them, in order."""
        prefix = unicodedata.normalize("NFC", folder) + "/"
        return sorted(path for path in self.allowed if path.startswith(prefix))


def parse_patterns(texts: Iterable[str]) -> tuple[str, ...]:
    """Return the patterns that someone typed, with lists taken apart. Refuse any that would not hide what was meant."""
    patterns = []
    for text in SecretPaths(texts).patterns:
        if CONTROL_CHARACTERS.search(text) or len(text) > limits.NAME_PART_BYTES:
            hint = f"A secret pattern has at most {limits.NAME_PART_BYTES} characters, and no control characters."
            raise Refusal("invalid_pattern", hint)
        if any(_is_list(item) and not all(map(_is_glob, item.split())) for item in _items(text)):
            raise Refusal("invalid_pattern", "Put commas between patterns, and ? for a space in a name.")
        patterns += _listed(text) or [""]
    for glob in chain.from_iterable(map(_expanded, patterns)):
        if not glob or _OTHER_SYNTAX.search(glob) or "{" in glob or "}" in glob:
            hint = "A secret pattern is a glob with *, ?, [a-z] and a few {a,b}. It is not a regex, and has no ! or \\."
            raise Refusal("invalid_pattern", hint)
    return tuple(dict.fromkeys(patterns))


@lru_cache
def _compiled(patterns: tuple[str, ...]) -> tuple[tuple[str, ...], re.Pattern[str]]:
    """Return every glob that the patterns stand for, and one regex for them all.

    A stored pattern may be a list. It hides what each item does, and a name that is spelt just as it is.
    """
    readings = list(patterns)
    for pattern in patterns:
        for item in _listed(pattern):
            readings += _expanded(item)
    globs = tuple(filter(None, dict.fromkeys(readings)))
    source = "|".join(fnmatch.translate(_fold(glob)) for glob in globs)
    return globs, re.compile(source or _MATCHES_NOTHING)


def _listed(text: str) -> list[str]:
    """Return the patterns of a list, without any quotes round them."""
    words = []
    for item in _items(text):
        if _is_list(item):
            words += item.split()
        else:
            words.append(item)
    unquoted = [word.strip("\"'") for word in words]
    return [word for word in unquoted if word]


def _items(text: str) -> list[str]:
    """Split a text at each comma, semicolon or bar that is outside braces and brackets."""
    text = re.sub("[;|]", ",", text)
    text = _BRACES.sub(lambda braces: re.sub(" *, *", ",", braces[0]), text)
    return [item.strip() for item in split_globs(text)]


def _is_list(item: str) -> bool:
    """Tell whether spaces part patterns, as in `*.db *.vault`, or belong to a name, as in `Private notes*`."""
    words = item.split()
    return all(map(_is_glob, words)) or any(word.startswith("*.") for word in words)


def _is_glob(word: str) -> bool:
    return re.search(r"[*?._{]", word) is not None and word != "*"


def _expanded(pattern: str) -> list[str]:
    """Return one glob for each choice in the pattern's braces, until there are too many."""
    globs = [pattern]
    for _ in range(_MAX_GLOBS):
        braces = next(filter(None, map(_BRACES.search, globs)), None)
        if not braces:
            break
        glob = braces.string
        globs.remove(glob)
        globs += [glob[: braces.start()] + choice + glob[braces.end() :] for choice in braces[1].split(",")]
    return globs


def _fold(text: str) -> str:
    return unicodedata.normalize("NFC", text.casefold())
