"""This module says what a tag is, and when one counts as another. The rules are Obsidian's."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

# The keys of front matter that hold tags. Obsidian once wrote the second.
TAG_KEYS = ("tags", "tag")
# In a text, a tag ends at a space or at any punctuation but `_`, `-` and `/`. A number is no tag.
_IN_TAG = r"[^\s!-,.:-@\[-^`{-~\u2000-\u200c\u200e-\u206f\u2e00-\u2e7f\u3001\u3002]"
TAG = re.compile(rf"#(?!\d++(?!{_IN_TAG}))({_IN_TAG}++)")


def tag_key(tag: str) -> str:
    """Return what all spellings of a tag have in common, in any case and with or without its `#`."""
    return unicodedata.normalize("NFC", tag.strip().removeprefix("#").casefold())


def has_tag(tags: Iterable[str], wanted: str) -> bool:
    """Tell whether one of the tags is the wanted one, or is nested in it as `clay/red` is in `clay`."""
    start = tag_key(wanted).rstrip("/") + "/"
    return any(f"{tag_key(tag)}/".startswith(start) for tag in tags)


def front_matter_tags(properties: Mapping[str, Any]) -> list[str]:
    """Return the tags of a page's properties, which are a list, or one text with commas or spaces between them."""
    tags = []
    for key, value in properties.items():
        if key.lower() not in TAG_KEYS:
            continue
        if isinstance(value, list):
            items = value
        elif isinstance(value, str):
            items = re.split(r"[,\s]+", value)
        else:
            items = [value]
        tags += [str(item).strip().removeprefix("#") for item in items if isinstance(item, str | int | float)]
    return [tag for tag in tags if tag]
