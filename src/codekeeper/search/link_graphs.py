"""A link graph resolves the links among the files that one reader sees. A write redoes only what it can affect."""

import json
import threading
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from cachetools import LRUCache

from codekeeper.search.pages import FileText, PageCache, PageSource, ParsedPage, encoded_keys
from codekeeper.store.content.files import file_texts, files_changed_after
from codekeeper.store.content.roots import roots_of
from codekeeper.store.database import Reader
from codekeeper.store.spaces import Space
from codekeeper.text.links.roots import folder_of, folders_of
from codekeeper.text.links.syntax import Link
from codekeeper.text.links.targets import Targets, name_key
from codekeeper.text.markup.sections import is_markdown

KEPT_GRAPHS = 4
# Checking this many pages for broken links takes long enough to be worth a checkpoint on disk.
CHECKPOINT_PAGES = 500


class FilesState(NamedTuple):
    """This identifies a state of an owner's files: while it stays the same, so does their graph."""

    last_event: int
    live_files: int
    # How far the proposal has come that the reader sees laid over them, if there is one.
    proposal: Hashable = None


class Edge(NamedTuple):
    """An edge is a link, with its page, its place among that page's links, and where it leads."""

    page: str
    number: int
    link: Link
    # The name of the file or folder that it means, and the anchor there.
    resolved: str | None
    anchor: str | None

    @property
    def is_broken(self) -> bool:
        """Tell whether the file that the link names is missing, or the anchor in it."""
        return self.resolved is None or self.anchor is None


@dataclass(frozen=True)
class _Checkpoint:
    """A checkpoint has the broken links of the pages checked so far, and the files and roots that this holds for."""

    # Each file's hash, by its name. An attachment's is empty, since links cannot lead into it.
    hashes: dict[str, str]
    roots: Mapping[str, bool]
    broken: dict[str, list[Edge]]

    def encoded(self) -> bytes:
        """Return the checkpoint as JSON, to be kept on disk."""
        edges = [edge for own in self.broken.values() for edge in own]
        return json.dumps([self.hashes, self.roots, list(self.broken), edges]).encode()

    @staticmethod
    def decoded(data: bytes) -> "_Checkpoint":
        """Read a checkpoint from what `encoded` gave."""
        hashes, roots, checked, edges = json.loads(data)
        broken: dict[str, list[Edge]] = {name: [] for name in checked}
        for page, number, link, resolved, anchor in edges:
            broken[page].append(Edge(page, number, Link(*link[:3]), resolved, anchor))
        return _Checkpoint(hashes, roots, broken)


class Graph:
    """A graph has the links among some files. No other file counts, so it shows nothing that a reader may not see."""

    def __init__(
        self, cache: PageCache, files: Mapping[str, FileText], roots: Mapping[str, bool], earlier: "Graph | None"
    ) -> None:
        """Make the graph of these files, by name. Whatever still holds of the `earlier` graph is taken over."""
        self.files = files
        self._cache = cache
        # Other threads may be going through `_pages`, so it is only ever replaced.
        self._pages: dict[str, ParsedPage] = {}
        self._is_whole = False
        # The pages that were asked for alone.
        self._single: dict[str, ParsedPage] = {}
        self._checkpoint: _Checkpoint | None = None
        self._earlier_checkpoint: _Checkpoint | None = None

        if earlier and earlier.files.keys() == self.files.keys() and earlier.targets.roots == roots:
            self.targets: Targets = earlier.targets
        else:
            self.targets = Targets(self.files, roots)
        if earlier:
            self._pages = dict(earlier._pages)
            for name, file in earlier.files.items():
                if self.files.get(name) != file:
                    self._pages.pop(name, None)
            self._earlier_checkpoint = earlier._checkpoint or earlier._earlier_checkpoint

    def pages(self, source: PageSource) -> Mapping[str, ParsedPage]:
        """Return every page and canvas, by name."""
        if not self._is_whole:
            known = self._pages
            wanted = {name: file for name, file in self.files.items() if name not in known and file.is_page}
            self._pages = known | dict(zip(wanted, self._cache.pages(wanted.values(), source), strict=True))
            self._is_whole = True
        return self._pages

    def page(self, name: str, source: PageSource) -> ParsedPage | None:
        """Return one page or canvas, without parsing the others."""
        if name in self._pages:
            return self._pages[name]
        if name not in self.files or not self.files[name].is_page:
            return None
        if name not in self._single:
            (self._single[name],) = self._cache.pages([self.files[name]], source)
        return self._single[name]

    def edge(self, page: str, number: int, link: Link, source: PageSource) -> Edge:
        """Resolve a link. Its fragment is checked only in a Markdown page."""
        resolved = self.targets.resolve(page, link)
        if link.fragment and resolved and is_markdown(resolved):
            target = self.page(resolved, source)
            if target:
                return Edge(page, number, link, resolved, target.anchors.find(link.fragments))
        return Edge(page, number, link, resolved, link.fragment)

    def out_of(self, name: str, source: PageSource) -> list[Edge]:
        """Return the links of a page."""
        page = self.page(name, source)
        if page is None:
            return []
        return [self.edge(name, number, link, source) for number, link in enumerate(page.links)]

    def into(self, name: str, source: PageSource) -> Iterator[Edge]:
        """Yield the links that lead to a file, by page. A link within a page does not lead into it."""
        for holder, page in sorted(self.linking_to([name_key(name)], source).items()):
            for number, link in enumerate(page.links):
                if link.path and self.targets.resolve(holder, link) == name:
                    yield self.edge(holder, number, link, source)

    def linking_to(self, keys: Iterable[str], source: PageSource) -> dict[str, ParsedPage]:
        """Return the pages that may have a link with one of these `name_key`s."""
        wanted = encoded_keys(keys)
        pages = self.pages(source)
        return {name: page for name, page in pages.items() if page.has_more_links or page.may_link_to(wanted)}

    def broken(self, prefix: str, source: PageSource) -> list[Edge]:
        """Return the broken links of the pages whose names have the prefix, by page."""
        pages = self.pages(source)
        checkpoint = self._checkpoint or self._inherited(source)
        unchecked = [name for name in pages if name not in checkpoint.broken and name.startswith(prefix)]
        found = {name: [edge for edge in self.out_of(name, source) if edge.is_broken] for name in unchecked}
        broken = checkpoint.broken | found
        self._checkpoint = _Checkpoint(checkpoint.hashes, checkpoint.roots, broken)
        if len(unchecked) >= CHECKPOINT_PAGES:
            self._cache.save_checkpoint(self._checkpoint.encoded(), source)
        holders = sorted(name for name, edges in broken.items() if edges and name.startswith(prefix))
        return [edge for name in holders for edge in broken[name]]

    def _inherited(self, source: PageSource) -> _Checkpoint:
        """Return what still holds of the last checkpoint.

        A page's links are broken as before, unless it or a file that one of them could mean has changed.
        """
        hashes = {name: "" if file.media_type else file.sha256 for name, file in self.files.items()}
        roots = self.targets.roots
        earlier = self._earlier_checkpoint
        if earlier is None:
            saved = self._cache.checkpoint()
            if saved:
                earlier = _Checkpoint.decoded(saved)
        if earlier is None or earlier.roots != roots:
            return _Checkpoint(hashes, roots, {})
        if earlier.hashes == hashes:
            return earlier

        changed = {name for name, sha256 in hashes.items() if earlier.hashes.get(name) != sha256}
        changed.update(name for name in earlier.hashes if name not in hashes)
        # A link to a folder depends on whether any file is in it.
        holders = {folder_of(name) for name in changed if name not in hashes or name not in earlier.hashes}
        folders = {folder for holder in holders for folder in folders_of(holder) if folder}
        affected = changed | self.linking_to(map(name_key, changed | folders), source).keys()
        kept = {name: edges for name, edges in earlier.broken.items() if name not in affected}
        return _Checkpoint(hashes, roots, kept)


class LinkGraphs:
    """This keeps the newest graph for each of the few readers that last asked about one owner's files."""

    def __init__(self, folder: Path) -> None:
        self.cache = PageCache(folder)
        self._lock = threading.Lock()
        self._graphs: LRUCache[Space, tuple[FilesState, Graph]] = LRUCache(KEPT_GRAPHS)

    def graph(self, reader: Reader, moment: FilesState) -> Graph:
        """Return the graph of the files that a reader sees, as of that moment or later."""
        roots = roots_of(reader)
        with self._lock:
            known_moment, graph = self._graphs.get(reader.space, (FilesState(0, 0), None))
            if graph and known_moment == moment and graph.targets.roots == roots:
                return graph
            files = None
            if graph:
                files = _after_edits(reader, graph.files, known_moment, moment)
            if files is None:
                files = {row[0]: FileText._make(row) for row in file_texts(reader)}
            graph = Graph(self.cache, files, roots, graph)
            self._graphs[reader.space] = (moment, graph)
            return graph


def _after_edits(
    reader: Reader, known: Mapping[str, FileText], then: FilesState, now: FilesState
) -> dict[str, FileText] | None:
    """Return the known files with their new texts, or None if more than texts may have changed."""
    if then.proposal or now.proposal or then.last_event >= now.last_event or then.live_files != now.live_files:
        return None
    files = dict(known)
    for file in files_changed_after(reader.unbounded(), then.last_event):
        if file.deleted_at or file.name not in files or files[file.name].key != file.key:
            return None
        files[file.name] = FileText(file.name, file.key, file.version, file.sha256, file.media_type)
    return files
