"""A guard names the text that a write was based on, so that it is not applied over another."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.store.content.files import File
from codekeeper.store.content.notes import Note
from codekeeper.store.content.versions import Version, latest_with_hash
from codekeeper.store.database import Reader
from codekeeper.text.edit.diff import unified_diff

_SHA256 = re.compile(rf"[0-9a-fA-F]{{64}}|[0-9a-fA-F]{{{limits.SHORT_HASH_DIGITS}}}")


@dataclass(frozen=True)
class Guard:
    """A guard holds the hash, or its start, of the text that a write was based on. Without one it admits any."""

    sha256: str | None = None
    merge: bool = False

    @classmethod
    def parse(cls, sha256: str | None, *, merge: bool = False) -> Self:
        """Check the hash that a caller sent. With `merge`, the write is merged with what was written since."""
        if sha256 is not None and not _SHA256.fullmatch(sha256):
            hint = "Send content_sha256 exactly as your last read gave it, or leave the argument out."
            raise Refusal("invalid_expected_content_sha256", hint)
        if merge and sha256 is None:
            raise Refusal("merge_without_hash", "A merge needs expected_content_sha256, to know what you started from.")
        if sha256 is None:
            return cls()
        return cls(sha256.lower(), merge)

    def admits(self, sha256: str) -> bool:
        """Tell whether the text with this hash is the one that the write was based on."""
        return sha256.startswith(self.sha256 or "")


UNGUARDED = Guard()


def conflict(
    reader: Reader,
    newest: File | Note,
    guard: Guard,
    text_at: Callable[[Version | None], str],
    *,
    overlapping: bool = False,
) -> Refusal:
    """Return the refusal for a write that its guard does not admit, with what changed since the guard's version.

    `text_at` gives the text of a version, or with None the newest.
    """
    if isinstance(newest, File):
        noun = "file"
        subject = newest.key
        name = newest.name
    else:
        noun = "note"
        subject = name = newest.id
    base = latest_with_hash(reader, subject, guard.sha256 or "")
    if base is None:
        return Refusal("conflict", f"No version of this {noun} has that hash. Read the {noun} again.", **{noun: newest})
    cause = f"The {noun} changed since your read"
    if overlapping:
        cause = "Your change overlaps one made since your read"
    details: dict[str, object] = {noun: newest, "base_version": base.number}
    if base.media_type or (isinstance(newest, File) and newest.media_type):
        return Refusal("conflict", f"{cause}; nothing was written.", None, **details)
    details["changes"] = unified_diff(name, text_at(base), text_at(None), context=1)
    if isinstance(newest, File):
        return Refusal("conflict", f"{cause}; nothing was written.", "resend_file", **details)
    return Refusal("conflict", f"{cause}; nothing was written.", "resend_note", **details)
