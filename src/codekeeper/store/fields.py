"""The ids and short texts of notes, boards and collections."""

import re
import unicodedata

from codekeeper.refusal import Refusal

_ID = re.compile(r"[0-9a-f]{24}")


def as_id(text: str) -> str | None:
    text = text.strip().lower()
    return text if _ID.fullmatch(text) else None


def bounded(field: str, text: str, max_chars: int) -> str:
    if len(text) > max_chars:
        raise Refusal(f"{field}_too_long", f"Shorten {field} to at most {max_chars} characters.", max=max_chars)
    return text


def label(field: str, text: str, max_chars: int) -> str:
    """The one spelling under which a name, a title or a folder is stored and compared."""
    # Composing shortens a text at most fourfold, so a longer one is refused without being normalised.
    return bounded(field, unicodedata.normalize("NFC", text.strip()[: 4 * max_chars + 1]), max_chars)


def required_name(text: str, max_chars: int) -> str:
    if name := label("name", text, max_chars):
        return name
    raise Refusal("missing_name", "Send a name.")
