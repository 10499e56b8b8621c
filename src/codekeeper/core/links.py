"""Links between saved Markdown pages, and their properties: listing them, and mending links when files move.

A graph has the owner's own names, so that a link means the same to them and to whoever they share its folder with.
"""

import time
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from codekeeper import limits
from codekeeper.core import files
from codekeeper.core.access import Actor, may_change, reading
from codekeeper.core.changes import file_steps
from codekeeper.core.changes.plan import Plan
from codekeeper.core.reach import readers
from codekeeper.refusal import Refusal
from codekeeper.search.pages import Edge, Page, Source
from codekeeper.store.content.files import File, FileFilter, find_file
from codekeeper.store.database import Reader
from codekeeper.store.spaces import Space
from codekeeper.text.content import Content
from codekeeper.text.data.properties import Condition, Properties, property_of
from codekeeper.text.edit.replace import Edited
from codekeeper.text.links.syntax import Link
from codekeeper.text.links.targets import Move
from codekeeper.text.match.globs import FilePattern

WARNED_NAME_CHARS = 120


@dataclass(frozen=True)
class Listing:
    # By page, and then in the page's order.
    edges: list[Edge]
    warning: str | None


@dataclass(frozen=True)
class Selected:
    """What the front matter of pages adds to a listing of files."""

    # The pages that meet the conditions. None if there are no conditions.
    names: set[str] | None
    properties: dict[str, Properties]
    keys: Sequence[str]
    warning: str | None

    def fields(self, name: str) -> Properties:
        values = ((key, property_of(self.properties.get(name, {}), key)) for key in self.keys)
        return {key: value for key, value in values if value is not None}


def listed(
    actor: Actor,
    name: str | None = None,
    *,
    inward: bool = True,
    broken: bool = False,
    prefix: str = "",
    seconds: float = limits.DEADLINE_SECONDS,
) -> Listing:
    """The links into or out of a file, or without one all links. Only those on pages whose names have the prefix."""
    prefix = unicodedata.normalize("NFC", prefix)
    edges: list[Edge] = []
    cut = []
    file = files.get(actor, name) if name else None
    with readers(actor, file.name if file else prefix) as logs:
        for reader in logs.values():
            view = _View(actor, reader, seconds)
            found, cut_pages = _edges(view, reader.space, file, prefix, inward=inward, broken=broken)
            edges += map(view.shown, found)
            cut += [view.mount + page for page in cut_pages]
    wanted = [edge for edge in edges if edge.page.startswith(prefix) and (edge.is_broken or not broken)]
    wanted.sort(key=lambda edge: edge.page)
    return Listing(wanted, _warning(f"Links after the first {limits.PAGE_LINKS:,} are left out", cut))


def _edges(
    view: "_View", space: Space, file: File | None, prefix: str, *, inward: bool, broken: bool
) -> tuple[list[Edge], list[str]]:
    """Return the links of one space, and the pages that have more links than are read. Both use the owner's names."""
    graph = view.graph
    if file and not inward:
        name = space.stored(file.name)
        page = graph.page(name, view.source)
        return list(graph.out_of(name, view.source)), [name] if page and page.has_more_links else []

    start = space.stored(prefix) if prefix.startswith(space.mount) else ""
    pages = {name: page for name, page in graph.pages(view.source).items() if name.startswith(start)}
    cut = [name for name, page in pages.items() if page.has_more_links]
    if file:
        return list(graph.into(space.stored(file.name), view.source)), cut
    if broken:
        return list(graph.broken(start, view.source)), cut
    return [edge for name in sorted(pages) for edge in graph.out_of(name, view.source)], cut


@contextmanager
def resolver(actor: Actor, name: str) -> Iterator[Callable[[Link], tuple[Edge, File | None]]]:
    """Follows links from any version of that page, to the files as they are now."""
    with reading(actor, name) as reader:
        view, page = _View(actor, reader, limits.SIDE_SEARCH_SECONDS), reader.space.stored(name)

        def follow(link: Link) -> tuple[Edge, File | None]:
            try:
                edge = view.graph.edge(page, 0, link, view.source)
            except Refusal:
                # A heading that could not be looked for gets the benefit of the doubt.
                edge = Edge(page, 0, link, view.graph.targets.resolve(page, link), link.fragment)
            found = (edge := view.shown(edge)).resolved
            return edge, find_file(reader, found) if found and not found.endswith("/") else None

        yield follow


def select(
    actor: Actor,
    wanted: FileFilter,
    file_pattern: str | None,
    where: Sequence[str],
    fields: Sequence[str],
    seconds: float = limits.DEADLINE_SECONDS,
) -> Selected:
    """For a listing of those files. With neither conditions nor fields, no page is read."""
    if not (where or fields):
        return Selected(None, {}, (), None)
    if wanted.trashed:
        raise Refusal("where_and_trashed", "Front matter is read only of files that are not in the trash.")
    conditions, prefix = list(map(Condition.parse, where)), unicodedata.normalize("NFC", wanted.prefix or "")
    matches = FilePattern(file_pattern).matches if file_pattern else bool
    named = []
    with readers(actor, wanted.prefix) as logs:
        for reader in logs.values():
            view = _View(actor, reader, seconds)
            named += [(view.mount + name, page) for name, page in view.graph.pages(view.source).items()]
    pages = {name: page for name, page in named if name.startswith(prefix) and matches(name)}
    read = {name: page.properties for name, page in pages.items() if page.properties is not None}
    names = {name for name, properties in read.items() if all(each.holds(properties) for each in conditions)}
    warning = _warning("The front matter cannot be read", [name for name in pages if name not in read])
    return Selected(names if where else None, read, [unicodedata.normalize("NFC", key) for key in fields], warning)


@dataclass(frozen=True)
class LinkReport:
    """What a rename did to the links that led to its files."""

    # Whether they were to be mended.
    update: bool
    mended: int = 0
    # With `update`, those on pages that the actor may only read. None if they could not be counted in a moment.
    broken: int | None = 0


def follow_renames(plan: Plan, place: str, *, update: bool, folder: tuple[str, str] | None = None) -> LinkReport:
    """Count or mend the links that the plan's renames break. `folder` has both names of one that moved whole."""
    reader = plan.reader(place)
    space = reader.space
    renamed = {space.stored(old): space.stored(new) for old, new in _renames(plan).items()}
    if not renamed:
        return LinkReport(update)
    view = _View(plan.actor, reader, limits.BULK_SECONDS if update else limits.SIDE_SEARCH_SECONDS)
    move = Move(view.graph.targets, renamed, folder and (space.stored(folder[0]), space.stored(folder[1])))
    try:
        pages = view.graph.touched_by(move, view.source)
    except Refusal:
        if update:
            raise
        return LinkReport(update, broken=None)
    mended = 0
    if update:
        # Another write may add a link, or a file that a mended link would mean instead.
        plan.depend_on_every_file(space)
        writable = {name: pages.pop(name) for name in sorted(pages) if may_change(space, name)}
        mended = _mend(plan, view, move, writable)
    broken = sum(move.breaks(name, link) for name, page in pages.items() for link in page.links)
    return LinkReport(update, mended, broken)


def _renames(plan: Plan) -> dict[str, str]:
    """Return the last name of each file that the plan renames, by its first."""
    first_names: dict[str, str] = {}
    last_names = {}
    for step in plan.steps:
        if isinstance(step.before, File) and isinstance(step.after, File):
            last_names[first_names.setdefault(step.after.key, step.before.name)] = step.after.name
    return {old: new for old, new in last_names.items() if old != new}


class _View:
    """The graph of the files that a reader sees."""

    def __init__(self, actor: Actor, reader: Reader, seconds: float) -> None:
        deadline, index = time.monotonic() + seconds, actor.runtime.indexes.of_user(reader.owner_id)
        _, seen = index.current(reader)
        self.mount, stored = reader.space.mount, reader.space.stored
        self.graph = index.pages.graph(seen, lambda: {stored(each.file.name): each.blob for each in seen.entries})
        self.source = Source(seen.loader(reader, actor.runtime.decoder), deadline)

    def shown(self, edge: Edge) -> Edge:
        """With the reader's names."""
        if not self.mount:
            return edge
        resolved = edge.resolved and self.mount + edge.resolved.removeprefix("/")
        return edge._replace(page=self.mount + edge.page, resolved=resolved)


def _mend(plan: Plan, view: _View, move: Move, pages: Mapping[str, Page]) -> int:
    names = [
        name
        for name, page in pages.items()
        if page.has_more_links or any(move.changes(name, link) for link in page.links)
    ]
    if len(names) > limits.BULK_FILES:
        hint = "One call mends the links of at most `max` pages. Move fewer files at a time. Nothing was changed."
        raise Refusal("too_many_files", hint, max=limits.BULK_FILES)

    def mended(name: str, content: Content) -> Edited:
        result = move.mend(name, content.text)
        if result is None:
            hint = f"A link in {view.mount}{name} cannot hold the new name. Choose a plainer one. Nothing was changed."
            raise Refusal("cannot_update_links", hint, file_name=view.mount + name)
        return result

    count = 0
    for name in names:
        file = plan.find(view.mount + move.renamed.get(name, name))
        if file and not file.media_type:
            count += file_steps.revise(plan, file, partial(mended, name)).replacements
    return count


def _warning(fault: str, names: Sequence[str]) -> str | None:
    more = f" and {len(names) - 1:,} more" * (len(names) > 1)
    return f"{fault} in {min(names)[-WARNED_NAME_CHARS:]}{more}." if names else None
