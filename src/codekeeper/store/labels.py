"""What is said about a file: its language, description and tags."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.text.names import CONTROL_CHARACTERS


@dataclass(frozen=True)
class Labels:
    """None leaves a label as it is. Only an import builds these directly, to keep a description of any length."""

    language: str | None = None
    description: str | None = None
    tags: tuple[str, ...] | None = None

    @classmethod
    def parse(
        cls, *, language: str | None = None, description: str | None = None, tags: Iterable[str] | None = None
    ) -> Self:
        if description is not None and len(description) > limits.DESCRIPTION_CHARS:
            raise Refusal(
                "description_too_long",
                "Shorten the description.",
                max_chars=limits.DESCRIPTION_CHARS,
                actual_chars=len(description),
            )
        language = _word("language", language or "", limits.LANGUAGE_CHARS).lower() or None
        return cls(language, description, None if tags is None else _tags(tags))


NO_LABELS = Labels()


def _tags(tags: Iterable[str]) -> tuple[str, ...]:
    cleaned = tuple(dict.fromkeys(filter(None, (_word("tags", tag, limits.TAG_CHARS) for tag in tags))))
    if len(cleaned) > limits.TAGS:
        raise _invalid("tags", f"A file has at most {limits.TAGS} tags.")
    return cleaned


def _word(argument: str, word: str, max_chars: int) -> str:
    word = word.strip()
    if len(word) > max_chars or CONTROL_CHARACTERS.search(word):
        raise _invalid(argument, f"In {argument}, use at most {max_chars} characters and no control character.")
    return unicodedata.normalize("NFC", word)


def _invalid(argument: str, message: str) -> Refusal:
    return Refusal("invalid_arguments", message, problems=[{"loc": [argument], "msg": message}])
