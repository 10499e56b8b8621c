"""A page's properties are its front matter as data. This module reads them, and tests conditions on them."""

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
_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "=": operator.eq,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_NUMBER = re.compile(r"[-+]?[0-9]{1,100}(\.[0-9]{1,100})?")
_DATE_OR_TIME = re.compile(r"[0-9]{4}-[0-9]{2}(?:-[0-9]{2}(?:[t ][0-9].*)?)?")


def read_properties(text: str) -> Properties | None:
    """Return a page's front matter as JSON can hold it, with dates as text, or None if it is malformed or too large."""
    text = text.removeprefix("\ufeff")
    block = front_matter(text)
    if block is None:
        return {}
    source = text[block.start : block.end]
    if len(source) > limits.FRONT_MATTER_CHARS:
        return None
    from codekeeper.text.data import toml_format, yaml_format

    try:
        if block.is_toml:
            values = [toml_format.load(source)]
        else:
            values = [document.value for document in yaml_format.documents(source)]
        if not values:
            return {}
        properties = _BoundedCopier().copy(values[0])
    except Malformed:
        return None
    if not isinstance(properties, dict):
        return None
    return properties


def property_of(properties: Properties, key: str) -> Any:
    """Return a property's value, or None if it is not there. `a.b` is the key of that name, or else `b` inside `a`."""
    if key in properties:
        return properties[key]
    value: Any = properties
    for part in key.split("."):
        if not isinstance(value, dict):
            return None
        value = value.get(part)
    return value


def as_text(value: Any) -> str:
    """Write a value as people read it, without quotes, and with commas between the items of a list."""
    if isinstance(value, list):
        return ", ".join(map(as_text, value))
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {as_text(each)}" for key, each in value.items()) + "}"
    if value is None:
        return ""
    if isinstance(value, str):
        return value
    return json.dumps(value)


@dataclass(frozen=True)
class Condition:
    """A condition compares one property with a value, as `status=open` does, in any case."""

    key: str
    # Empty asks only that the key has a value.
    sign: str
    value: str

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read a condition as a user writes it, or refuse it. Its value may be in quotes."""
        found = None
        if len(text) <= limits.QUERY_CHARS:
            found = _CONDITION.fullmatch(text)
        if not found or not found[1].strip():
            hint = "Write a condition as status=open, with = != < <= > or >=, or as a key alone."
            raise Refusal("invalid_where", hint)

        key, sign, value = found.groups("")
        value = value.strip()
        is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "\"'"
        if is_quoted:
            value = value[1:-1]
        return cls(unicodedata.normalize("NFC", key.strip()), sign.replace("==", "="), _fold(value))

    def holds(self, properties: Properties | None, tags: Sequence[str] = ()) -> bool:
        """Tell whether the condition holds for a file. One whose front matter cannot be read can still have a tag.

        A list needs one item for which it holds. `!=` is the opposite of `=`, also where the key is missing.
        """
        if self.key.lower() in TAG_KEYS and self.sign in ("", "=", "!="):
            return self._holds_for_tags(tags, is_complete=properties is not None)
        if properties is None:
            return False
        value = property_of(properties, self.key)
        if not self.sign:
            return value not in (None, "", [], {})

        items = [value]
        if isinstance(value, list) and value:
            items = value
        matches = any(map(self._compares, items))
        if self.sign == "!=":
            return not matches
        return matches

    def _holds_for_tags(self, tags: Sequence[str], *, is_complete: bool) -> bool:
        """Test a condition on tags. That a tag is missing is known only if the list of them `is_complete`."""
        if self.value:
            is_tagged = has_tag(tags, self.value)
            asks_for_tag = self.sign != "!="
        else:
            # `tags=` asks for a file that has none.
            is_tagged = bool(tags)
            asks_for_tag = self.sign != "="
        if asks_for_tag:
            return is_tagged
        return is_complete and not is_tagged

    def _compares(self, item: Any) -> bool:
        """Compare one value with the wanted one: as numbers, as dates, or else as text. `!=` is taken as `=`."""
        compare = _COMPARISONS[self.sign.removeprefix("!")]
        wanted = self.value
        if item in (None, "", []) or isinstance(item, dict):
            return compare is operator.eq and not wanted and not item
        if isinstance(item, str):
            text = _fold(item)
        else:
            text = json.dumps(item)
        if _NUMBER.fullmatch(wanted) and (type(item) in (int, float) or _NUMBER.fullmatch(text)):
            return compare(_number(text), _number(wanted))
        if _DATE_OR_TIME.fullmatch(wanted) and _DATE_OR_TIME.fullmatch(text):
            # A time counts as its day, or its month, where that is all that was asked.
            return compare(text.replace(" ", "t", 1)[: len(wanted)], wanted.replace(" ", "t", 1))
        # Neither a number nor a date comes before or after a word.
        is_typed = any(kind.fullmatch(each) for kind in (_NUMBER, _DATE_OR_TIME) for each in (text, wanted))
        return compare(text, wanted) and (compare is operator.eq or not is_typed)


class _BoundedCopier:
    """This copier stops at a fixed size, since YAML's aliases can make a short text into a huge value."""

    def __init__(self) -> None:
        self._room = 4 * limits.FRONT_MATTER_CHARS

    def copy(self, value: Any, depth: int = 0) -> Any:
        """Return a copy of the value that JSON can hold, or raise `Malformed` if it is too large."""
        self._room -= 1
        if isinstance(value, str):
            self._room -= len(value)
        if self._room < 0 or depth > _DEPTH:
            raise Malformed("it is too large", None)

        if isinstance(value, dict):
            return {
                unicodedata.normalize("NFC", self.copy(key)): self.copy(each, depth + 1) for key, each in value.items()
            }
        if isinstance(value, list):
            return [self.copy(each, depth + 1) for each in value]
        if isinstance(value, date | time):
            return value.isoformat()
        if isinstance(value, float) and not math.isfinite(value):
            return str(value)
        return value


def _number(text: str) -> int | float:
    if text.lstrip("+-").isdecimal():
        return int(text)
    return float(text)


def _fold(text: str) -> str:
    return unicodedata.normalize("NFC", text.casefold())
