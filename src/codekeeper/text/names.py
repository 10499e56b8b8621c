"""This module checks and normalises the names of saved files, and other short labels."""

import re
import unicodedata
from collections.abc import Sequence

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.refusal_codes import Code

CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")

# Before the name of the user who shared a folder. No name of one's own starts with a slash.
SHARED = "/shared/"

_ID = re.compile(r"[0-9a-f]{24}")

# How alike two names are, out of 100: enough to suggest one, enough without folder and suffix, and nearly the same.
_SIMILAR_SCORE = 70
_SIMILAR_STEM_SCORE = 66
_TYPO_SCORE = 90


def clean_name(name: str) -> str:
    """Return the one spelling under which a file is stored and found, or refuse a name that no file can have."""
    name = name.strip()
    if not name:
        raise Refusal("missing_file_name", "Send the file's name.")
    # Composing shortens a name at most threefold, so a longer one is refused without being normalised.
    if len(name) <= 3 * limits.NAME_BYTES:
        name = unicodedata.normalize("NFC", name)
    owner, own = split_shared(name)
    if owner and own:
        fault = _fault(owner) or _fault(own)
    else:
        fault = _fault(name)
    if fault:
        raise Refusal("invalid_file_name", f"A file name cannot {fault}.")
    return name


def _fault(name: str) -> str | None:
    """Return what is wrong with a name, in words that follow "A file name cannot"."""
    if CONTROL_CHARACTERS.search(name):
        return "hold a control character or bytes that are not text"
    if len(name.encode()) > limits.NAME_BYTES:
        return f"be longer than {limits.NAME_BYTES} bytes"
    if name.startswith("/"):
        return f"start with /, except in a shared folder: {SHARED}OWNER/FOLDER/NAME"
    for part in name.split("/"):
        if part in ("", ".", ".."):
            return "have a part that is empty, . or .."
        if len(part.encode()) > limits.NAME_PART_BYTES:
            return f"have a part longer than {limits.NAME_PART_BYTES} bytes"
    return None


def split_shared(name: str) -> tuple[str | None, str]:
    """Split a name under `/shared/` into its owner and the owner's own name for it. Any other has no owner."""
    if not name.startswith(SHARED):
        return None, name
    owner, _, rest = name.removeprefix(SHARED).partition("/")
    return owner, rest


def storable(text: str) -> str:
    """Return a text in a form that any database can be asked to look for.

    A control character becomes one that PostgreSQL takes, and that no name, tag or language holds.
    """
    # A longer one matches nothing either way, and could be slow to normalise.
    return unicodedata.normalize("NFC", CONTROL_CHARACTERS.sub("\x01", text[: 4 * limits.NAME_BYTES]))


def as_id(text: str) -> str | None:
    """Return the text as an id, which is 24 hex digits in lower case, or None if it is not one."""
    text = text.strip().lower()
    return text if _ID.fullmatch(text) else None


_TOO_LONG: dict[str, Code] = {
    "anchor_text": "anchor_text_too_long",
    "description": "description_too_long",
    "folder": "folder_too_long",
    "name": "name_too_long",
    "note": "note_too_long",
    "reason": "reason_too_long",
    "title": "title_too_long",
}


def bounded(field: str, text: str, max_chars: int) -> str:
    """Return the text of a field, or refuse it if it is too long."""
    if len(text) > max_chars:
        raise Refusal(
            _TOO_LONG.get(field, "invalid_arguments"),
            f"Shorten {field} to at most {max_chars} characters.",
            max=max_chars,
        )
    return text


def label(field: str, text: str, max_chars: int) -> str:
    """Return the one spelling under which a name, a title or a folder is stored and compared."""
    # Composing shortens a text at most fourfold, so a longer one is refused without being normalised.
    return bounded(field, unicodedata.normalize("NFC", text.strip()[: 4 * max_chars + 1]), max_chars)


def required_name(text: str) -> str:
    """Return the name of a board or a collection as it is stored, and refuse an empty one."""
    name = label("name", text, limits.LABEL_CHARS)
    if not name:
        raise Refusal("missing_name", "Send a name.")
    return name


def as_label(text: str, max_chars: int = limits.LABEL_CHARS) -> str:
    """Make someone else's short text, such as a client's name, safe to store and to show on one line."""
    return CONTROL_CHARACTERS.sub("\ufffd", text[:max_chars]).strip()


def similar_names(name: str, names: Sequence[str], limit: int = 3) -> list[str]:
    """Return the names that `name` may have meant: near spellings, and the same last part in another folder."""
    from rapidfuzz import fuzz, process

    ending = "/" + name.rpartition("/")[2].casefold()
    elsewhere = sorted((other for other in names if f"/{other}".casefold().endswith(ending)), key=len)

    stem = _stem(name)
    near = []
    typos = []
    alike = process.extract(
        name, names, scorer=fuzz.ratio, processor=str.casefold, score_cutoff=_SIMILAR_SCORE, limit=100
    )
    for other, score, _ in alike:
        # A shared folder and extension make any two short names look alike, so the rest has to be alike too.
        other_stem = _stem(other)
        if fuzz.ratio(stem, other_stem) >= _SIMILAR_STEM_SCORE or (len(stem) > 2 and stem in other_stem):
            near.append(other)
            if score >= _TYPO_SCORE:
                typos.append(other)

    ranked = typos + elsewhere[:limit] + near
    return list(dict.fromkeys(ranked))[:limit]


def _stem(name: str) -> str:
    last = name.rpartition("/")[2].casefold()
    return last.rpartition(".")[0] or last


def is_folder(name: str) -> bool:
    """Tell whether a name means a folder, which it does by ending in a slash."""
    return name.strip().endswith("/")


def clean_folder(name: str) -> str:
    """Return what the names of a folder's files start with. For the top folder, `/`, that is nothing."""
    name = name.strip()
    if name == "/":
        return ""
    return clean_name(name.removesuffix("/")) + "/"


def folders_above(name: str) -> list[str]:
    """Return the folders that a name lies in, outermost first, each with its slash."""
    return [name[: index + 1] for index, character in enumerate(name) if character == "/"]
