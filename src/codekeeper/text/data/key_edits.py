"""This module changes one key: it sets or removes the key, or adds and drops items of its list."""

import json
import re
from dataclasses import dataclass
from typing import Any

from codekeeper.text.data.syntax import format_of
from codekeeper.text.data.tree import REMOVE, cannot_set
from codekeeper.text.data.values import ChangedText, parse_value, read_value, set_value
from codekeeper.text.markup.sections import is_markdown

_BETWEEN_TAGS = re.compile(r"[,\s]+")


def has_keys(name: str) -> bool:
    """Tell whether a file's format has keys, as data or as front matter."""
    return format_of(name) is not None or is_markdown(name)


@dataclass(frozen=True)
class KeyEdit:
    """A key edit changes one key. Values are JSON text, or a bare word for a string. With none, the key is removed."""

    key: str
    value: str | None = None
    # One item, or a list of them.
    add: str | None = None
    drop: str | None = None

    def apply(self, name: str, text: str, *, may_be_missing: bool = False) -> ChangedText:
        """Return a file's text with this edit. With `may_be_missing`, removing a missing key changes nothing."""
        if self.add is not None or self.drop is not None:
            return ChangedText(self._with_items(name, text), None)
        if self.value is None and may_be_missing and read_value(name, text, self.key) is REMOVE:
            return ChangedText(text, None)
        return set_value(name, text, self.key, self.value)

    def _with_items(self, name: str, text: str) -> str:
        """Return the text with the items of `add` in the key's list, and without those of `drop`."""
        stored = read_value(name, text, self.key)
        old = self._as_list(stored)
        dropped = [self._identity(item) for item in _items(self.drop)]
        kept = [item for item in old if self._identity(item) not in dropped]
        new = list(kept)
        for item in _items(self.add):
            if self._identity(item) not in map(self._identity, new):
                new.append(item)
        if new == old:
            return text
        if not (isinstance(stored, list) and stored and new):
            return set_value(name, text, self.key, _as_json(new)).text

        # An item at a time, so that the others keep their comments and their quotes.
        for index, item in enumerate(new[len(kept) :], len(old)):
            text = set_value(name, text, f"{self.key}[{index}]", _as_json(item)).text
        for index in reversed(range(len(old))):
            if self._identity(old[index]) in dropped:
                text = set_value(name, text, f"{self.key}[{index}]", None).text
        return text

    def _as_list(self, stored: Any) -> list[Any]:
        if isinstance(stored, list):
            return stored
        if stored is REMOVE or stored is None:
            return []
        if isinstance(stored, dict):
            raise cannot_set("not_a_list", "That key holds a mapping, and add and drop are for the items of a list.")
        if self.key == "tags" and isinstance(stored, str):
            return [tag for tag in _BETWEEN_TAGS.split(stored) if tag]
        return [stored]

    def _identity(self, item: Any) -> str:
        """Return what two items share if they are the same. A tag is the same in any case, and with or without #."""
        if self.key == "tags":
            return str(item).removeprefix("#").casefold()
        return _as_json(item)


def _items(sent: str | None) -> list[Any]:
    if sent is None:
        return []
    value = parse_value(sent)
    return value if isinstance(value, list) else [value]


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
