"""The links and properties of an owner's Markdown pages: parsed once for each text, and resolved for each reader."""

import json
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from weakref import WeakKeyDictionary, WeakValueDictionary

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.search.corpus import Corpus, Loader
from codekeeper.text.data.properties import Properties, read_properties
from codekeeper.text.links.syntax import Link, anchor_key, needs_anchor, scan
from codekeeper.text.links.targets import Move, Targets, name_key
from codekeeper.text.markup.sections import is_markdown

# It starts each key. Change it whenever a text would be parsed otherwise.
FORMAT = b"1"
KEPT_GRAPHS = 4


@dataclass
class Page:
    links: list[Link]
    # The `name_key` of each link.
    keys: frozenset[str]
    anchors: list[str]
    # None where the front matter cannot be read.
    properties: Properties | None
    # Than were kept.
    has_more_links: bool

    def anchor(self, fragment: str) -> str | None:
        """The one that a link's fragment means."""
        if not needs_anchor(fragment):
            return fragment
        return self._anchors.get(fragment) or self._anchors.get(anchor_key(fragment))

    @cached_property
    def _anchors(self) -> dict[str, str]:
        return {anchor_key(each): each for each in reversed(self.anchors)} | {each: each for each in self.anchors}


class Edge(NamedTuple):
    """A link, with its page and its place among that page's links."""

    page: str
    number: int
    link: Link
    # The name of the file or folder that it means, and the anchor there.
    resolved: str | None
    anchor: str | None

    @property
    def is_broken(self) -> bool:
        return self.resolved is None or self.anchor is None


class Source(NamedTuple):
    """Where one request gets texts from, and until when."""

    load: Loader
    deadline: float


class PageIndex:
    """What is parsed is kept on disk too, so that a new process need not parse it again."""

    def __init__(self, folder: Path) -> None:
        self._corpus = Corpus(folder)
        self._lock = threading.Lock()
        self._pages = WeakValueDictionary[bytes, Page]()
        self._graphs = WeakKeyDictionary[object, "Graph"]()
        # They keep their pages in memory, for the next graph.
        self._recent = deque[Graph](maxlen=KEPT_GRAPHS)

    def graph(self, files: object, blobs: Callable[[], dict[str, bytes]]) -> "Graph":
        """One for each `files`, an object that stands for some files at one time. `blobs` are theirs, by name."""
        with self._lock:
            if files not in self._graphs:
                self._graphs[files] = Graph(self, blobs(), self._recent[-1] if self._recent else None)
                self._recent.append(self._graphs[files])
            return self._graphs[files]

    def pages(self, blobs: Collection[bytes], source: Source) -> dict[bytes, Page]:
        """Refuses with `timeout`, and keeps what it has parsed."""
        found = {blob: page for blob in blobs if (page := self._pages.get(blob))}
        gone: set[bytes] = set()
        while missing := [blob for blob in blobs if blob not in found]:
            pack = self._corpus.current()
            if unparsed := [key for blob in missing if (key := FORMAT + blob) not in pack.blobs and key not in gone]:
                if time.monotonic() >= source.deadline:
                    raise Refusal(
                        "timeout", "The pages are still being indexed. Try again: only the first time is slow."
                    )
                gone |= self._corpus.fill(unparsed, lambda key: _parsed(source.load(key[1:])), source.deadline)
                continue
            for blob in missing:
                held = pack.blobs.get(FORMAT + blob)
                found[blob] = self._pages[blob] = _page(
                    bytes(pack.view[held.start : held.end]) if held else _parsed(b"")
                )
        return found

    def compact(self, live: Iterable[bytes]) -> None:
        self._corpus.compact(FORMAT + blob for blob in live)


class Graph:
    """The links among some files. No other file counts, so a reader's graph shows nothing that they may not see."""

    def __init__(self, index: PageIndex, blobs: dict[str, bytes], earlier: "Graph | None") -> None:
        self._index, self._blobs = index, blobs
        is_alike = earlier is not None and earlier._blobs.keys() == blobs.keys()
        self.targets: Targets = earlier.targets if earlier and is_alike else Targets(blobs)
        self._pages: dict[str, Page] = {}
        self._is_whole = False
        # Those that were asked for alone. Other threads may be going through `_pages`, which so is only replaced.
        self._single: dict[str, Page] = {}
        self._broken: dict[str, list[Edge]] = {}
        if earlier:
            self._inherit(earlier)

    def pages(self, source: Source) -> Mapping[str, Page]:
        """All of them, by name."""
        if not self._is_whole:
            wanted = {name: self._blobs[name] for name in self._blobs.keys() - self._pages.keys() if is_markdown(name)}
            found = self._index.pages(set(wanted.values()), source)
            self._pages = self._pages | {name: found[blob] for name, blob in wanted.items()}
            self._is_whole = True
        return self._pages

    def page(self, name: str, source: Source) -> Page | None:
        if name in self._pages or name not in self._blobs or not is_markdown(name):
            return self._pages.get(name)
        if name not in self._single:
            self._single[name] = self._index.pages([self._blobs[name]], source)[self._blobs[name]]
        return self._single[name]

    def edge(self, page: str, index: int, link: Link, source: Source) -> Edge:
        resolved, anchor = self.targets.resolve(page, link), link.fragment
        if anchor and resolved and (target := self.page(resolved, source)):
            return Edge(page, index, link, resolved, target.anchor(anchor))
        return Edge(page, index, link, resolved, anchor)

    def out_of(self, name: str, source: Source) -> list[Edge]:
        page = self.page(name, source)
        return [self.edge(name, index, link, source) for index, link in enumerate(page.links)] if page else []

    def into(self, name: str, source: Source) -> Iterator[Edge]:
        """By page. A link within a page does not lead into it."""
        key = name_key(name)
        for holder in sorted(each for each, page in self.pages(source).items() if key in page.keys):
            for index, link in enumerate(self._pages[holder].links):
                if link.path and self.targets.resolve(holder, link) == name:
                    yield self.edge(holder, index, link, source)

    def broken(self, prefix: str, source: Source) -> list[Edge]:
        """By page."""
        pages, known = self.pages(source), self._broken
        for name in pages.keys() - known.keys():
            if name.startswith(prefix):
                known[name] = [edge for edge in self.out_of(name, source) if edge.is_broken]
        found = sorted(name for name, edges in known.copy().items() if edges and name.startswith(prefix))
        return [edge for name in found for edge in known[name]]

    def touched_by(self, move: Move, source: Source) -> dict[str, Page]:
        """The pages that may have a link whose meaning the move changes, by their old names."""
        keys = move.keys
        return {
            name: page
            for name, page in self.pages(source).items()
            if name in move.renamed or page.has_more_links or not keys.isdisjoint(page.keys)
        }

    def _inherit(self, earlier: "Graph") -> None:
        """A page's links are broken as before, unless it or a file that one of them could mean has changed."""
        changed = {name for name, _ in self._blobs.items() ^ earlier._blobs.items()}
        self._pages = {name: page for name, page in earlier._pages.items() if name not in changed}
        keys = set(map(name_key, changed | (self.targets.names ^ earlier.targets.names)))
        self._broken = {
            name: edges
            for name, edges in earlier._broken.copy().items()
            if name in self._pages and keys.isdisjoint(self._pages[name].keys)
        }


def _parsed(data: bytes | None) -> bytes:
    text = (data or b"").decode(errors="replace")
    links, anchors = scan(text, limits.PAGE_LINKS + 1)
    links, has_more = links[: limits.PAGE_LINKS], len(links) > limits.PAGE_LINKS
    keys = list({name_key(link.path) for link in links})
    return json.dumps([[link[:3] for link in links], keys, anchors, read_properties(text), has_more]).encode()


def _page(parsed: bytes) -> Page:
    links, keys, anchors, properties, has_more = json.loads(parsed)
    return Page([Link(*link) for link in links], frozenset(keys), anchors, properties, has_more)
