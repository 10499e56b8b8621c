"""Anchors are the places in a page that a link can lead to: its headings, its blocks, and the ids in its HTML."""

import re
import unicodedata
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence

from codekeeper.text.links.syntax import WIKI_LINK, wiki_label

# A heading may end in an anchor of its own: `## Title {#id}`.
OWN_ANCHOR = re.compile(r"\{:? *#([^\s{}]++)[^{}]*+\}\s*+$")
# Browsers know `top`, and code hosts know lines.
_ALWAYS_THERE = re.compile(r"top|L\d+(?:-L\d+)?")


def slug(title: str) -> str:
    """Return a heading's anchor, as GitHub spells it."""
    return re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")


def anchor_key(anchor: str) -> str:
    """Return what a heading's title and its slug have in common, however a program treats punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFC", anchor).casefold())


class Anchors:
    """This index finds the place in one page that a link's fragments mean."""

    def __init__(self, titles: Sequence[Sequence[str]], ids: Sequence[str]) -> None:
        """Index a page. Each of `titles` has a heading's title without its markup, and then as it is written."""
        self.titles = [written for _, written in titles]
        self.slugs: list[str] = []
        self._ids = {_id_key(each): each for each in reversed(ids)}
        self._by_slug: dict[str, int] = {}
        self._by_key = defaultdict[str, list[int]](list)

        seen = Counter[str]()
        for index, (plain, written) in enumerate(titles):
            anchor = slug(WIKI_LINK.sub(wiki_label, plain).strip())
            numbered = anchor
            if seen[anchor]:
                numbered = f"{anchor}-{seen[anchor]}"
            seen[anchor] += 1
            self.slugs.append(numbered)
            self._by_slug.setdefault(numbered, index)
            # Obsidian goes by the written title, and GitHub by the plain one.
            spellings = {anchor, numbered}
            if written != plain or "{" in plain or "[[" in plain:
                spellings |= {OWN_ANCHOR.sub("", plain), written}
            for key in set(map(anchor_key, spellings)):
                self._by_key[key].append(index)

    def find(self, fragments: Sequence[str]) -> str | None:
        """Return the anchor that a link's fragments lead to, or None if the page has no such place."""
        last = fragments[-1]
        heading = self.headings(fragments)[-1]
        if heading is not None:
            return self.slugs[heading]
        if not anchor_key(last) or _ALWAYS_THERE.fullmatch(last):
            return last
        return self._ids.get(_id_key(last))

    def headings(self, fragments: Sequence[str]) -> list[int | None]:
        """Return the number of the heading that each fragment means. Each is looked for below the one before it."""
        found = []
        passed = -1
        for fragment in fragments:
            heading = self._heading(fragment, passed)
            found.append(heading)
            if heading is not None:
                passed = heading
        return found

    def _heading(self, fragment: str, passed: int) -> int | None:
        """Return the number of the first heading after `passed` that a fragment means."""
        if not fragment or fragment.startswith("^") or self._ids.get(_id_key(fragment)) == fragment:
            return None
        if self._by_slug.get(fragment, -1) > passed:
            return self._by_slug[fragment]
        alike = self._by_key.get(anchor_key(fragment), [])
        place = bisect_right(alike, passed)
        if place == len(alike):
            return None
        return alike[place]


def _id_key(anchor: str) -> str:
    if anchor.startswith("^"):
        return anchor.lower()
    return anchor_key(anchor)
