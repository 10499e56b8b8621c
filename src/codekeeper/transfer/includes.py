"""Includes are the globs with which a person admits names that would stay behind. Each machine keeps its own."""

import hashlib
import json
import os
import unicodedata
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from codekeeper.refusal import Refusal
from codekeeper.transfer.disk import replace_file

# In the data folder. A synced folder could be copied from another machine, so it does not hold its own includes.
FOLDER_SETTINGS = "folders"
_ANY_FOLDERS = "**"


class Includes:
    """Includes are globs that admit a dot name, or a name that looks secret.

    A glob with a slash inside starts at the folder's top, and any other matches at every depth. It admits only the
    parts of a path that it spells out. So `.claude` does not admit `.claude/.credentials.json`, and as in a shell,
    `*.json` does not admit `.mcp.json`.
    """

    def __init__(self, globs: Iterable[str] = ()) -> None:
        self.globs = tuple(globs)
        self._patterns = [_segments(glob) for glob in self.globs]

    def admit(self, parts: Sequence[str], index: int, *, is_folder: bool) -> bool:
        """Tell whether a glob spells out `parts[index]`, and selects this path or something within it."""
        return any(
            _spells_out(segment, parts[index])
            and _matches_all(pattern[:place], parts[:index])
            and _matches_start(pattern[place + 1 :], parts[index + 1 :], is_folder)
            for pattern in self._patterns
            for place, segment in enumerate(pattern)
        )


def remembered_includes(home: Path, folder: Path) -> Includes:
    """Return the includes that this machine has for a synced folder."""
    path = _settings_file(home, folder)
    try:
        return Includes(json.loads(path.read_bytes())["includes"])
    except FileNotFoundError:
        return Includes()
    except (ValueError, KeyError, TypeError):
        raise Refusal("state_damaged", f"{path} is damaged. Delete it, and give --include again.") from None


def changed_includes(includes: Includes, added: Sequence[str], dropped: Sequence[str]) -> Includes:
    """Return the includes with some globs added and others dropped. Refuses to drop one that is not there."""
    for glob in dropped:
        if glob not in includes.globs:
            raise Refusal("invalid_pattern", f"This folder does not include {glob}. See --list-includes.")
    return Includes(glob for glob in dict.fromkeys([*includes.globs, *added]) if glob not in dropped)


def remember_includes(home: Path, folder: Path, includes: Includes) -> None:
    """Keep a folder's includes for its later syncs on this machine."""
    path = _settings_file(home, folder)
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.parent.mkdir(mode=0o700, exist_ok=True)
    settings = {"folder": os.path.realpath(folder), "includes": includes.globs}
    replace_file(path, json.dumps(settings).encode(), 0o600)


def _settings_file(home: Path, folder: Path) -> Path:
    name = hashlib.sha256(os.fsencode(os.path.realpath(folder))).hexdigest()[:16]
    return home / FOLDER_SETTINGS / f"{name}.json"


def _segments(glob: str) -> list[str]:
    text = unicodedata.normalize("NFC", glob).rstrip("/")
    segments = text.removeprefix("./").removeprefix("/").split("/")
    if text.startswith("!") or any(segment in ("", ".", "..") for segment in segments):
        hint = "An include is a name or a glob within the folder, such as .claude or .obsidian/*.json. It has no !."
        raise Refusal("invalid_pattern", hint)
    if "/" in text:
        return segments
    return [_ANY_FOLDERS, *segments]


def _spells_out(segment: str, part: str) -> bool:
    if segment == _ANY_FOLDERS or (part.startswith(".") and not segment.startswith(".")):
        return False
    return _matches_part(segment, part)


def _matches_part(segment: str, part: str) -> bool:
    # A name that holds brackets can be given as it is.
    return segment == part or fnmatchcase(part, segment)


def _matches_all(segments: Sequence[str], parts: Sequence[str]) -> bool:
    if not segments:
        return not parts
    if segments[0] == _ANY_FOLDERS:
        return any(_matches_all(segments[1:], parts[skipped:]) for skipped in range(len(parts) + 1))
    return bool(parts) and _matches_part(segments[0], parts[0]) and _matches_all(segments[1:], parts[1:])


def _matches_start(segments: Sequence[str], parts: Sequence[str], is_folder: bool) -> bool:
    """Tell whether the segments match the first parts or, for a folder, could match something within it."""
    if is_folder and any(_matches_all(segments[:count], parts) for count in range(len(segments))):
        return True
    return any(_matches_all(segments, parts[:count]) for count in range(len(parts) + 1))
