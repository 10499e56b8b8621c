"""This module reads the status that a page gives itself, and finds the page that it names as its successor."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple
from urllib.parse import unquote

from codekeeper.text.data.properties import Properties, as_text
from codekeeper.text.links.syntax import Link
from codekeeper.text.links.targets import Targets, name_key

STATUS_CHARS = 40
# A status in the text counts only this near to its top.
OPENING_CHARS = 2_000
SUPERSEDED = "superseded"

_RETIRED = r"super[sc]eded|deprecated|archived|obsolete|הוחל(?:ף|פה)|מיוש(?:ן|נת)|בארכיון"
_IS_RETIRED = re.compile(rf"\W*({_RETIRED})\b", re.IGNORECASE)
_BY = re.compile(r"\W*super[sc]eded[ _-]by\b[:*\s]*(.+)", re.IGNORECASE)
# Decision records often have a line or a section for it. Only these words count there, since a status is also a
# column, or what a server answers.
_IN_TEXT = re.compile(
    rf"^[#*_ -]{{0,8}}status[*_: \t]{{0,8}}\s{{0,8}}((?:{_RETIRED}|proposed|accepted|rejected|draft)\b.*)",
    re.IGNORECASE | re.MULTILINE,
)
_LINK = re.compile(r"\[\[([^\]|]+)|\]\(<?([^)>]+)")
_RECORD_NUMBER = re.compile(r"(?:adr[ _-]?)?0*(\d+)", re.IGNORECASE)


class PageStatus(NamedTuple):
    """This is what a page says about itself. Both parts may be empty."""

    status: str = ""
    # A file's name or the end of one, a record's number, or a note's id.
    successor: str = ""

    @property
    def is_retired(self) -> bool:
        """Tell whether the page is no longer current."""
        return _IS_RETIRED.match(self.status) is not None


def read_status(properties: Properties, body: str) -> PageStatus:
    """Return the status in a page's front matter, or else the one at the top of its text."""
    by_key = {re.sub(r"[ _-]", "", key.lower()): value for key, value in properties.items()}
    status = as_text(by_key.get("status")).strip()
    if not status:
        status = next((flag for flag in ("archived", "deprecated", SUPERSEDED) if by_key.get(flag) is True), "")
    if not status:
        in_text = _IN_TEXT.search(body, 0, OPENING_CHARS)
        if in_text:
            status = in_text[1].strip(" *_\r")
    successor = _first_text(by_key.get("supersededby"))
    named_in_status = _BY.match(status)
    if named_in_status:
        successor = successor or named_in_status[1]
    if named_in_status or (successor and not _IS_RETIRED.match(status)):
        status = SUPERSEDED
    return PageStatus(" ".join(status.split())[:STATUS_CHARS], _without_link_syntax(successor))


def find_successor(page: str, successor: str, names: Iterable[str]) -> str | None:
    """Return the one among the names of files that a page means by its successor, which is read as a wiki link."""
    number = _RECORD_NUMBER.fullmatch(successor)
    # Most names are ruled out by a glance, which is much quicker than resolving among them all.
    needle = number[1] if number else name_key(successor)
    near = [name for name in names if needle in name.casefold() and name != page]
    found = Targets(near, roots={}).resolve(page, Link(0, successor, "wiki"))
    if found or not number:
        return found
    folder = page[: page.rfind("/") + 1]
    for name in sorted(near):
        own_number = _RECORD_NUMBER.match(name, len(folder))
        if name.startswith(folder) and own_number and own_number[1] == number[1]:
            return name
    return None


def _first_text(value: Any) -> str:
    # YAML reads a wiki link without quotes as a list in a list.
    while isinstance(value, list) and value:
        value = value[0]
    return as_text(value or None).strip()


def _without_link_syntax(text: str) -> str:
    link = _LINK.search(text[:OPENING_CHARS])
    if link is None:
        return text[:OPENING_CHARS].partition("|")[0]
    return link[1] or unquote(link[2])
