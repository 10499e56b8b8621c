"""The names of saved files, and other short labels."""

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


def clean_name(name: str) -> str:
    """The one spelling under which a file is stored and found."""
    name = name.strip()
    if not name:
        raise Refusal("missing_file_name", "Send the file's name.")
    # Composing shortens a name at most threefold, so a longer one is refused without being normalised.
    if len(name) <= 3 * limits.NAME_BYTES:
        name = unicodedata.normalize("NFC", name)
    owner, own = split_shared(name)
    if fault := _fault(name) if not (owner and own) else _fault(owner) or _fault(own):
        raise Refusal("invalid_file_name", f"A file name cannot {fault}.")
    return name


def _fault(name: str) -> str | None:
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
    """The owner that a name under `/shared/` begins with, or None; and the rest, which is the owner's own name."""
    if not name.startswith(SHARED):
        return None, name
    owner, _, rest = name.removeprefix(SHARED).partition("/")
    return owner, rest


def storable(text: str) -> str:
    """To look for. A control character becomes one that PostgreSQL takes, and that no name, tag or language holds."""
    # A longer one matches nothing either way, and could be slow to normalise.
    return unicodedata.normalize("NFC", CONTROL_CHARACTERS.sub("\x01", text[: 4 * limits.NAME_BYTES]))


def as_id(text: str) -> str | None:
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
        raise Refusal(_TOO_LONG[field], f"Shorten {field} to at most {max_chars} characters.", max=max_chars)
    return text


def label(field: str, text: str, max_chars: int) -> str:
    """The one spelling under which a name, a title or a folder is stored and compared."""
    # Composing shortens a text at most fourfold, so a longer one is refused without being normalised.
    return bounded(field, unicodedata.normalize("NFC", text.strip()[: 4 * max_chars + 1]), max_chars)


def required_name(text: str) -> str:
    """That of a board or a collection."""
    if name := label("name", text, limits.LABEL_CHARS):
        return name
    raise Refusal("missing_name", "Send a name.")


def as_label(text: str, max_chars: int = limits.LABEL_CHARS) -> str:
    """Someone else's short text, such as a client's name, made safe to store and show on one line."""
    return CONTROL_CHARACTERS.sub("\ufffd", text[:max_chars]).strip()


def similar_names(name: str, names: Sequence[str], limit: int = 3) -> list[str]:
    """What `name` may have meant: near spellings, and the same last part in another folder."""
    from rapidfuzz import fuzz, process

    ending = "/" + name.rpartition("/")[2].casefold()
    elsewhere = sorted((other for other in names if f"/{other}".casefold().endswith(ending)), key=len)
    close = process.extract(name, names, scorer=fuzz.ratio, processor=str.casefold, score_cutoff=70, limit=100)
    # A shared folder and extension make any two short names look alike, so the rest has to be alike too.
    stem = _stem(name)
    near = [
        (other, score)
        for other, score, _ in close
        if fuzz.ratio(stem, _stem(other)) >= 66 or (len(stem) > 2 and stem in _stem(other))
    ]
    ranked = [other for other, score in near if score >= 90] + elsewhere[:limit] + [other for other, _ in near]
    return list(dict.fromkeys(ranked))[:limit]


def _stem(name: str) -> str:
    last = name.rpartition("/")[2].casefold()
    return last.rpartition(".")[0] or last


def is_folder(name: str) -> bool:
    return name.strip().endswith("/")


def clean_folder(name: str) -> str:
    """What the names of a folder's files start with: nothing for the top one, `/`."""
    return "" if name.strip() == "/" else clean_name(name.strip().removesuffix("/")) + "/"


def folders_above(name: str) -> list[str]:
    """Return the folders that a name lies in, outermost first, each with its slash."""
    return [name[: index + 1] for index, character in enumerate(name) if character == "/"]
