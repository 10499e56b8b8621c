"""Which paths are too likely to hold a secret to be shown."""

import fnmatch
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from codekeeper.refusal import Refusal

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
)


class SecretPaths:
    """Globs that hide a path when one of them matches any part of it, whatever the case."""

    def __init__(self, patterns: Iterable[str] = DEFAULT_SECRET_PATTERNS) -> None:
        self.patterns = tuple(patterns)
        # Such a pattern could never match, and whoever wrote it would believe that it hides something.
        if any(not pattern or "/" in pattern or "\0" in pattern for pattern in self.patterns):
            raise Refusal("invalid_pattern", "A secret pattern is a glob for one file or folder name, with no slash.")
        self._matches = _compiled(self.patterns).match

    def hides(self, path: str) -> bool:
        return any(map(self._matches, _fold(path).split("/")))


@lru_cache
def _compiled(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(fnmatch.translate(_fold(pattern)) for pattern in patterns) or "(?!)")


def _fold(text: str) -> str:
    return unicodedata.normalize("NFC", text.casefold())
