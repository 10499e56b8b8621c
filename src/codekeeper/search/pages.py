"""This module parses pages for their links, anchors, tags and properties, and keeps each text's result on disk."""

import json
import time
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.search.corpus import Corpus
from codekeeper.text.data.properties import Properties, read_properties
from codekeeper.text.data.tags import front_matter_tags
from codekeeper.text.links.anchors import Anchors
from codekeeper.text.links.scanning import has_links, is_canvas, scan
from codekeeper.text.links.syntax import Link
from codekeeper.text.links.targets import name_key

# It starts each key. Change it whenever a text would be parsed otherwise, or a link resolved otherwise.
FORMAT = "2"
_CHECKPOINT = f"{FORMAT}:".encode()


class FileText(NamedTuple):
    """This is a file, with only what it takes to tell its text from others and to load it."""

    name: str
    key: str
    version: int
    sha256: str
    media_type: str | None

    @property
    def is_page(self) -> bool:
        """Tell whether the file is a text of a kind that can hold links."""
        return not self.media_type and has_links(self.name)

    @property
    def cache_key(self) -> bytes:
        """Return the key of its parsed page. It tells a canvas apart, whose text is parsed otherwise."""
        return f"{FORMAT}{is_canvas(self.name):d}{self.sha256}".encode()


class PageSource(NamedTuple):
    """A source says where one request gets its texts from, and until when it may parse them."""

    # Gives None for a text that has been purged.
    load: Callable[[FileText], bytes | None]
    deadline: float
    # Tells whether the store is still as the request first saw it.
    is_current: Callable[[], bool]


class ParsedPage:
    """A parsed page has the links, anchors, tags and properties of a page or canvas.

    Its record has a line with the `name_key` of each link, between slashes, and then JSON. Most questions need only
    that line of most pages, so the rest is decoded when it is first asked for.
    """

    def __init__(self, record: bytes) -> None:
        self._keys, _, self._json = record.partition(b"\n")
        # Whether it has more links than were kept.
        self.has_more_links = record.startswith(b"+")

    @classmethod
    def record_of(cls, name: str, text: str) -> bytes:
        """Parse a text into the form that is kept."""
        scanned = scan(name, text, limits.PAGE_LINKS + 1)
        links = scanned.links[: limits.PAGE_LINKS]
        keys = {name_key(link.path).replace("\n", " ") for link in links}
        mark = ""
        if len(scanned.links) > len(links):
            mark = "+"
        properties = read_properties(text)
        tags = [*front_matter_tags(properties or {}), *scanned.tags]
        parts = [[link[:3] for link in links], scanned.titles, scanned.ids, properties, tags]
        return f"{mark}/{'/'.join(keys)}/\n{json.dumps(parts)}".encode()

    @cached_property
    def links(self) -> list[Link]:
        """Return the page's links, in their order in the text."""
        return [Link(*link) for link in self._parts[0]]

    @cached_property
    def anchors(self) -> Anchors:
        """Return the headings and ids that a link can lead to."""
        return Anchors(self._parts[1], self._parts[2])

    @property
    def properties(self) -> Properties | None:
        """Return the front matter, or None if it cannot be read."""
        properties: Properties | None = self._parts[3]
        return properties

    @property
    def tags(self) -> list[str]:
        """Return the tags of the front matter and of the text."""
        tags: list[str] = self._parts[4]
        return tags

    def may_link_to(self, keys: frozenset[bytes]) -> bool:
        """Tell whether some link has one of these keys, which `encoded_keys` gave."""
        if len(keys) == 1:
            (key,) = keys
            return b"/" + key + b"/" in self._keys
        return not keys.isdisjoint(self._keys.split(b"/"))

    @cached_property
    def _parts(self) -> list[Any]:
        parts: list[Any] = json.loads(self._json)
        return parts


def encoded_keys(keys: Iterable[str]) -> frozenset[bytes]:
    """Return `name_key`s in the form that pages are asked about."""
    return frozenset(key.encode() for key in keys if key)


class PageCache:
    """The cache holds one owner's parsed pages, and a checkpoint of their links. All processes share it."""

    def __init__(self, folder: Path) -> None:
        self._corpus = Corpus(folder)

    def pages(self, files: Iterable[FileText], source: PageSource) -> list[ParsedPage]:
        """Return each file's page. At the deadline, keep what has been parsed and refuse with `timeout`."""
        keyed = [(file.cache_key, file) for file in files]
        by_key = dict(keyed)

        def parsed(key: bytes) -> bytes:
            data = source.load(by_key[key])
            if data is None:
                raise KeyError(key)
            return ParsedPage.record_of(by_key[key].name, data.decode(errors="replace"))

        gone: set[bytes] = set()
        while True:
            pack = self._corpus.current()
            missing = [key for key in by_key if key not in pack.blobs and key not in gone]
            if not missing:
                break
            if time.monotonic() >= source.deadline:
                raise Refusal("timeout", "The pages are still being indexed. Try again: only the first time is slow.")
            gone |= self._corpus.fill(missing, parsed, source.deadline)

        pages = []
        for key, _ in keyed:
            blob = pack.blobs.get(key)
            if blob:
                record = pack.text(blob)
            else:
                # Its text has been purged.
                record = ParsedPage.record_of("", "")
            pages.append(ParsedPage(record))
        return pages

    def checkpoint(self) -> bytes | None:
        """Return the checkpoint that was saved last."""
        pack = self._corpus.current()
        for key in self._checkpoint_keys()[-1:]:
            blob = pack.blobs.get(key)
            if blob:
                return pack.text(blob)
        return None

    def save_checkpoint(self, data: bytes, source: PageSource) -> None:
        """Keep a checkpoint, unless the store has changed: it could then bring back a name that was just purged."""

        def load(key: bytes) -> bytes:
            if not source.is_current():
                raise KeyError(key)
            return data

        # The request's own deadline is likeliest to have passed when the checkpoint is worth most.
        deadline = time.monotonic() + limits.SIDE_SEARCH_SECONDS
        self._corpus.fill([_CHECKPOINT + b"%d" % time.time_ns()], load, deadline)

    def compact(self, live: Iterable[FileText]) -> None:
        """Drop the pages of other texts, and all checkpoints but the last, if that frees enough room."""
        self._corpus.compact([*(file.cache_key for file in live), *self._checkpoint_keys()[-1:]])

    def _checkpoint_keys(self) -> list[bytes]:
        return [key for key in list(self._corpus.current().blobs) if key.startswith(_CHECKPOINT)]
