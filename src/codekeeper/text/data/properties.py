"""A page's properties, which are its front matter as data, and conditions on them."""

import json
import math
import operator
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, time
from typing import Any, Self

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.text.data.tags import TAG_KEYS, has_tag
from codekeeper.text.data.tree import Malformed
from codekeeper.text.markup.markdown import front_matter

Properties = dict[str, Any]

_DEPTH = 20
_CONDITION = re.compile(r"([^=!<>]++)(?:(==?|!=|<=?|>=?)(?![=<>])(.*))?", re.DOTALL)
_ORDERS: dict[str, Callable[[Any, Any], bool]] = {
    "=": operator.eq,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_NUMBER = re.compile(r"[-+]?[0-9]{1,100}(\.[0-9]{1,100})?")
_MOMENT = re.compile(r"[0-9]{4}-[0-9]{2}(?:-[0-9]{2}(?:[t ][0-9].*)?)?")


def read_properties(text: str) -> Properties | None:
    """As JSON can hold them, with dates as text. None for front matter that is malformed or too large."""
    text = text.removeprefix("\ufeff")
    if (block := front_matter(text)) is None:
        return {}
    if len(source := text[block.start : block.end]) > limits.FRONT_MATTER_CHARS:
        return None
    from codekeeper.text.data import toml_format, yaml_format

    try:
        values = [toml_format.load(source)] if block.is_toml else [each.value for each in yaml_format.documents(source)]
        properties = _Plain().of(values[0]) if values else {}
    except Malformed:
        return None
    return properties if isinstance(properties, dict) else None


def property_of(properties: Properties, key: str) -> Any:
    """None if it is not there. `a.b` is the key of that name, or else `b` inside `a`."""
    if key in properties:
        return properties[key]
    value: Any = properties
    for part in key.split("."):
        value = value.get(part) if isinstance(value, dict) else None
    return value


def as_text(value: Any) -> str:
    """As people read it."""
    if isinstance(value, list):
        return ", ".join(map(as_text, value))
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {as_text(each)}" for key, each in value.items()) + "}"
    return "" if value is None else value if isinstance(value, str) else json.dumps(value)


@dataclass(frozen=True)
class Condition:
    key: str
    # Empty asks only that the key has a value.
    sign: str
    value: str

    @classmethod
    def parse(cls, text: str) -> Self:
        found = _CONDITION.fullmatch(text) if len(text) <= limits.QUERY_CHARS else None
        if not found or not found[1].strip():
            raise Refusal(
                "invalid_where", "Write a condition as status=open, with = != < <= > or >=, or as a key alone."
            )
        value = (found[3] or "").strip()
        is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "\"'"
        sign = (found[2] or "").replace("==", "=")
        return cls(unicodedata.normalize("NFC", found[1].strip()), sign, _fold(value[1:-1] if is_quoted else value))

    def holds(self, properties: Properties | None, tags: Sequence[str] = ()) -> bool:
        """Tell whether the condition holds for a file. One whose front matter cannot be read can still have a tag.

        A list needs one item for which it holds. `!=` is the opposite of `=`, also where the key is missing.
        """
        is_about_tags = self.key.lower() in TAG_KEYS and self.sign in ("", "=", "!=")
        if is_about_tags:
            is_tagged = has_tag(tags, self.value) if self.value else bool(tags)
            asks_for_tag = self.sign == "" or (self.sign == "=") == bool(self.value)
            return is_tagged if asks_for_tag else not is_tagged and properties is not None
        if properties is None:
            return False
        value = property_of(properties, self.key)
        if not self.sign:
            return value not in (None, "", [], {})
        items = value if isinstance(value, list) and value else [value]
        return any(map(self._compares, items)) != (self.sign == "!=")

    def _compares(self, item: Any) -> bool:
        compare, wanted = _ORDERS[self.sign.removeprefix("!")], self.value
        if item in (None, "", []) or isinstance(item, dict):
            return compare is operator.eq and not wanted and not item
        text = _fold(item) if isinstance(item, str) else json.dumps(item)
        if _NUMBER.fullmatch(wanted) and (type(item) in (int, float) or _NUMBER.fullmatch(text)):
            return compare(_number(text), _number(wanted))
        if _MOMENT.fullmatch(wanted) and _MOMENT.fullmatch(text):
            # A time counts as its day, or its month, where that is all that was asked.
            return compare(text.replace(" ", "t", 1)[: len(wanted)], wanted.replace(" ", "t", 1))
        # Neither a number nor a date comes before or after a word.
        is_typed = any(kind.fullmatch(each) for kind in (_NUMBER, _MOMENT) for each in (text, wanted))
        return compare(text, wanted) and (compare is operator.eq or not is_typed)


class _Plain:
    """Copies a value. YAML's aliases can make a short text into a huge one, so the copy's size is bounded."""

    def __init__(self) -> None:
        self._room = 4 * limits.FRONT_MATTER_CHARS

    def of(self, value: Any, depth: int = 0) -> Any:
        self._room -= 1 + (len(value) if isinstance(value, str) else 0)
        if self._room < 0 or depth > _DEPTH:
            raise Malformed("it is too large", None)
        if isinstance(value, dict):
            return {unicodedata.normalize("NFC", self.of(key)): self.of(each, depth + 1) for key, each in value.items()}
        if isinstance(value, list):
            return [self.of(each, depth + 1) for each in value]
        if isinstance(value, date | time):
            return value.isoformat()
        return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _number(text: str) -> int | float:
    return int(text) if text.lstrip("+-").isdecimal() else float(text)


def _fold(text: str) -> str:
    return unicodedata.normalize("NFC", text.casefold())
