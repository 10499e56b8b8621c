"""The inbox takes what a person sends in passing. It finds that a name, and refuses no file for its encoding."""

import unicodedata
from dataclasses import dataclass
from datetime import datetime
from pathlib import PurePosixPath

from codekeeper import limits
from codekeeper.core import edits
from codekeeper.core.changes.commit import operation
from codekeeper.core.changes.plan import Plan
from codekeeper.core.files import NO_LABELS, Labels
from codekeeper.refusal import Refusal
from codekeeper.store.content.files import File
from codekeeper.text.decoding import UTF8
from codekeeper.text.ingest import Body, ingest
from codekeeper.text.media import UNKNOWN, Attachment
from codekeeper.text.names import CONTROL_CHARACTERS, clean_folder, clean_name, is_folder

INBOX = "inbox/"
TITLE_WORDS = 5
# Together they leave room for a number, within the limit on one part of a name.
STEM_BYTES = 200
SUFFIX_BYTES = 30


@dataclass(frozen=True)
class Arrival:
    """An arrival is a text or a file that was sent, with the name that it suggests for itself."""

    name: str
    data: bytes
    caption: str = ""


def dated_name(sent_at: datetime, title: str, suffix: str) -> str:
    """Make a name from a day and a title's first words, but for those with digits or signs, which may be secrets."""
    first_line = title.strip().partition("\n")[0]
    words = [word.strip(".,:;!?*_`\"'()\u200e\u200f") for word in first_line.split()]
    plain_words = [word for word in words if _is_plain_word(word)]
    return " ".join([f"{sent_at.astimezone():%Y-%m-%d}", *plain_words[:TITLE_WORDS]]) + suffix


def place_of(chosen: str) -> str:
    """Return the name or the folder that a person means. One with no slash lies in the inbox."""
    chosen = chosen.strip()
    if "/" not in chosen:
        chosen = INBOX + chosen
    if is_folder(chosen):
        return clean_folder(chosen) or "/"
    return clean_name(chosen)


@operation
def receive(plan: Plan, arrival: Arrival, chosen: str = "") -> File:
    """Save an arrival, byte for byte. Only under a name that was chosen does it become a version of another file.

    Its caption becomes its description, or if it is too long for that, a page beside it.
    """
    name = place_of(chosen)
    if is_folder(name):
        name = _unused_name(plan, clean_folder(name), arrival.name)
    is_description = 0 < len(arrival.caption) <= limits.DESCRIPTION_CHARS
    labels = NO_LABELS
    if is_description:
        labels = Labels.parse(description=arrival.caption)
    file = edits.put(plan, name, _body(name, arrival.data), labels=labels).file
    if arrival.caption and not is_description:
        folder, slash, own_name = name.rpartition("/")
        edits.save(plan, _unused_name(plan, folder + slash, f"{own_name}.md"), arrival.caption)
    return file


def _body(name: str, data: bytes) -> Body:
    try:
        return ingest(name, data)
    except Refusal:
        # A text that is too large, or in an encoding that the sender has no way to name, keeps its bytes like this.
        return Body(Attachment(data, UNKNOWN), UTF8)


def _unused_name(plan: Plan, folder: str, suggested: str) -> str:
    last_part = suggested.replace("\\", "/").rpartition("/")[2]
    last_part = unicodedata.normalize("NFC", CONTROL_CHARACTERS.sub(" ", last_part)).strip()
    if not last_part.strip("."):
        last_part = "file"
    path = PurePosixPath(last_part)
    stem = _cut(path.stem, STEM_BYTES)
    suffix = _cut(path.suffix, SUFFIX_BYTES)
    plan.open(folder + stem + suffix)
    name = f"{folder}{stem}{suffix}"
    number = 1
    while _is_taken(plan, name):
        number += 1
        name = f"{folder}{stem} {number}{suffix}"
    return name


def _is_taken(plan: Plan, name: str) -> bool:
    """Tell whether a file or a folder has this name."""
    if plan.find(name):
        return True
    obstacle = plan.obstacle(name)
    return obstacle is not None and obstacle.startswith(f"{name}/")


def _cut(text: str, most_bytes: int) -> str:
    return text.encode()[:most_bytes].decode(errors="ignore")


def _is_plain_word(word: str) -> bool:
    # Vowel points are marks, not letters.
    return bool(word) and all(unicodedata.category(character)[0] in "LM" for character in word)
