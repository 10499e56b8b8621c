"""This module lists the links between saved pages, and follows them. `link_mending` keeps them whole.

A graph has the owner's own names, so that a link means the same to them and to whoever they share its folder with.
"""

import posixpath
import time
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from codekeeper import limits
from codekeeper.core import files
from codekeeper.core.access import reading
from codekeeper.core.actors import Actor
from codekeeper.core.changes.proposing import progress_of
from codekeeper.core.reach import readers
from codekeeper.refusal import Refusal
from codekeeper.search.link_graphs import Edge, FilesState
from codekeeper.search.pages import FileText, PageSource, ParsedPage
from codekeeper.store.content.events import owner_totals
from codekeeper.store.content.files import File, find_file
from codekeeper.store.content.overlay import overlay_of
from codekeeper.store.content.versions import load_exact
from codekeeper.store.database import Reader
from codekeeper.text.links.roots import folder_of
from codekeeper.text.links.syntax import Link
from codekeeper.text.links.targets import RELATIVE_STARTS

WARNED_NAME_CHARS = 120


@dataclass(frozen=True)
class LinkListing:
    """A listing holds some links, by page and then in the page's order."""

    edges: list[Edge]
    warning: str | None


class LinkView:
    """A view is the graph of the files that a reader sees, for one request. It reads pages for `seconds` at most."""

    def __init__(self, actor: Actor, reader: Reader, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        self._reader = reader
        self._graphs = actor.runtime.indexes.of_user(reader.owner_id).links
        self.space = reader.space
        totals = owner_totals(reader)
        moment = FilesState(*totals, progress_of(overlay_of(reader)))
        self.graph = self._graphs.graph(reader, moment)
        self.source = PageSource(
            load=lambda file: load_exact(reader, file.key, file.version, file.sha256),
            deadline=deadline,
            is_current=lambda: owner_totals(reader) == totals,
        )

    def shown(self, edge: Edge) -> Edge:
        """Return an edge with the reader's names."""
        mount = self.space.mount
        if not mount:
            return edge
        resolved = edge.resolved
        if resolved:
            resolved = mount + resolved.removeprefix("/")
        return edge._replace(page=mount + edge.page, resolved=resolved)

    def follow(self, page: str, link: Link) -> tuple[Edge, File | None]:
        """Follow a link on any version of a page to the files as they are now. All names are the reader's."""
        page = self.space.stored(page)
        try:
            edge = self.graph.edge(page, 0, link, self.source)
        except Refusal:
            # A heading that could not be looked for gets the benefit of the doubt.
            edge = Edge(page, 0, link, self.graph.targets.resolve(page, link), link.fragment)
        edge = self.shown(edge)
        if not edge.resolved or edge.resolved.endswith("/"):
            return edge, None
        return edge, find_file(self._reader, edge.resolved)

    def is_in_vault(self, page: str) -> bool:
        """Tell whether a page lies in an Obsidian vault."""
        return self.graph.targets.root_of(self.space.stored(page)).is_vault

    def aimed_name(self, page: str, link: Link) -> str:
        """Return a name, perhaps without its suffix, under which a new file would mend a broken link."""
        page = self.space.stored(page)
        root = self.graph.targets.root_of(page)
        path = link.path
        # In a vault, a path with a folder in it starts at the top.
        is_from_top = root.is_vault and "/" in path and not path.startswith(RELATIVE_STARTS)
        base = ""
        if not is_from_top and not path.startswith("/"):
            base = folder_of(page).removeprefix(root.folder)
        within_root = posixpath.normpath(f"/{base}{path.lstrip('/')}").lstrip("/")
        return self.space.mount + root.folder + within_root

    def pages_of(self, wanted: Sequence[File]) -> dict[str, ParsedPage]:
        """Return the parsed pages among some files, which may be in the trash, by their keys."""
        texts = [FileText(file.name, file.key, file.version, file.sha256, file.media_type) for file in wanted]
        pages = {text.key: text for text in texts if text.is_page}
        return dict(zip(pages, self._graphs.cache.pages(pages.values(), self.source), strict=True))


@contextmanager
def view_at(actor: Actor, name: str) -> Iterator[LinkView]:
    """Give the view from which a page's links are followed, for a caller that can wait only a moment."""
    with reading(actor, name) as reader:
        yield LinkView(actor, reader, limits.SIDE_SEARCH_SECONDS)


def listed(
    actor: Actor,
    name: str | None = None,
    *,
    inward: bool = True,
    broken: bool = False,
    prefix: str = "",
    seconds: float = limits.DEADLINE_SECONDS,
) -> LinkListing:
    """List the links into or out of a file, or without one all links, on the pages whose names have the prefix."""
    prefix = unicodedata.normalize("NFC", prefix)
    edges: list[Edge] = []
    cut = []
    file = files.get(actor, name) if name else None
    with readers(actor, file.name if file else prefix) as logs:
        for reader in logs.values():
            view = LinkView(actor, reader, seconds)
            found, cut_pages = _edges(view, file, prefix, inward=inward, broken=broken)
            edges += map(view.shown, found)
            cut += [view.space.mount + page for page in cut_pages]
    wanted = [edge for edge in edges if edge.page.startswith(prefix) and (edge.is_broken or not broken)]
    wanted.sort(key=lambda edge: edge.page)
    return LinkListing(wanted, warning_about(f"Links after the first {limits.PAGE_LINKS:,} are left out", cut))


def warning_about(fault: str, names: Sequence[str]) -> str | None:
    """Word a fault that some pages have, naming the first of them."""
    if not names:
        return None
    more = ""
    if len(names) > 1:
        more = f" and {len(names) - 1:,} more"
    return f"{fault} in {min(names)[-WARNED_NAME_CHARS:]}{more}."


def _edges(
    view: LinkView, file: File | None, prefix: str, *, inward: bool, broken: bool
) -> tuple[list[Edge], list[str]]:
    """Return the links of one space, and the pages that have more links than are read. Both use the owner's names."""
    graph = view.graph
    space = view.space
    if file and not inward:
        name = space.stored(file.name)
        page = graph.page(name, view.source)
        edges = graph.out_of(name, view.source)
        if page and page.has_more_links:
            return edges, [name]
        return edges, []

    start = ""
    if prefix.startswith(space.mount):
        start = space.stored(prefix)
    pages = graph.pages(view.source)
    cut = [name for name, page in pages.items() if page.has_more_links and name.startswith(start)]
    if file:
        return list(graph.into(space.stored(file.name), view.source)), cut
    if broken:
        return graph.broken(start, view.source), cut
    names = sorted(name for name in pages if name.startswith(start))
    return [edge for name in names for edge in graph.out_of(name, view.source)], cut
