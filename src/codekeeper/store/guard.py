"""The hash guard: a write that names the text it was based on is not applied over another."""

import re
from dataclasses import dataclass
from typing import Self

from codekeeper.refusal import Refusal

_SHA256 = re.compile(r"[0-9a-fA-F]{64}")


@dataclass(frozen=True)
class Guard:
    sha256: str | None = None
    merge: bool = False

    @classmethod
    def parse(cls, sha256: str | None, *, merge: bool = False) -> Self:
        if sha256 is not None and not _SHA256.fullmatch(sha256):
            raise Refusal(
                "invalid_expected_content_sha256",
                "Send the 64 hex digits of content_sha256 from your last read, or leave the argument out.",
            )
        if merge and sha256 is None:
            raise Refusal("merge_without_hash", "A merge needs expected_content_sha256, to know what you started from.")
        return cls(sha256 and sha256.lower(), merge)

    def admits(self, sha256: str) -> bool:
        return self.sha256 is None or self.sha256 == sha256


UNGUARDED = Guard()
