"""This module lets sync merge a redaction into a file that was edited on disk meanwhile.

The store keeps nothing of a redacted text, so the version that both sides last agreed on is gone. But the file on disk
still has the redacted lines. Putting them into the store's redacted version gives the agreed one back, which its hash
proves. The redaction then merges like any other edit.
"""

import hashlib
import re
from collections.abc import Sequence

from codekeeper.text.edit.diff import line_changes
from codekeeper.text.redaction import MARKER

_LINE = re.compile(r"[^\n]*\n|[^\n]+")


def base_before_redaction(redacted: str, on_disk: str, sha256: str) -> str | None:
    """Return the text to merge from, given the agreed version as it is now and the hash that it had.

    None means that a redacted line was itself edited on disk, so the text may still be there in an unknown place.
    """
    for is_from_end in (False, True):
        restored = _with_lines_from_disk(redacted, on_disk, is_from_end=is_from_end)
        if hashlib.sha256(restored.encode()).hexdigest() == sha256:
            return restored
    has_no_other_line = set(on_disk.splitlines()) <= set(redacted.splitlines())
    if has_no_other_line:
        return redacted
    return None


def has_redacted_lines(stored: str, on_disk: str) -> bool:
    """Say whether a file on disk has some other text where the store's has a marker."""
    if MARKER.search(stored) is None:
        return False
    return _with_lines_from_disk(stored, on_disk, is_from_end=False) != stored


def _with_lines_from_disk(redacted: str, on_disk: str, *, is_from_end: bool) -> str:
    """Replace each line that has a marker with the line on disk that it could have been made from."""
    lines = _LINE.findall(redacted)
    disk_lines = _LINE.findall(on_disk)
    for change in line_changes(redacted, on_disk):
        marked = [at for at in range(change.old_start - 1, change.old_end - 1) if MARKER.search(lines[at])]
        candidates = disk_lines[change.new_start - 1 : change.new_end - 1]
        if is_from_end:
            marked.reverse()
            candidates.reverse()
        remaining = iter(candidates)
        for at in marked:
            body = lines[at].rstrip("\r\n")
            parts = MARKER.split(body)
            bodies = (line.rstrip("\r\n") for line in remaining)
            original = next((each for each in bodies if _could_have_been(parts, each)), body)
            lines[at] = original + lines[at][len(body) :]
    return "".join(lines)


def _could_have_been(parts: Sequence[str], line: str) -> bool:
    """Say whether a line starts and ends as the redacted one does, and has something between."""
    return line.startswith(parts[0]) and line.endswith(parts[-1]) and len(line) > sum(map(len, parts))
