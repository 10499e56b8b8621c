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
from codekeeper.core.access import Actor, reading, space_of_pattern
from codekeeper.core.files import missing_file
from codekeeper.core.plans import Plan
from codekeeper.refusal import Refusal
from codekeeper.search.pages import Edge, Page, Source
from codekeeper.store.content.files import File, FileFilter, files_changed_after, find_file
from codekeeper.store.database import Reader, Stale, Writer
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
    with reading(actor, name or prefix) as reader:
        if (file := find_file(reader, name) if name else None) is None and name:
            raise missing_file(reader, name)
        view = _View(actor, reader, seconds)
        graph, source, start = view.graph, view.source, reader.space.stored(prefix)
        if file and not inward:
            own = reader.space.stored(file.name)
            edges, page = graph.out_of(own, source), graph.page(own, source)
            cut = [own] if page and page.has_more_links else []
        else:
            pages = graph.pages(source)
            cut = [each for each, page in pages.items() if page.has_more_links and each.startswith(start)]
            if file:
                edges = list(graph.into(reader.space.stored(file.name), source))
            elif broken:
                edges = graph.broken(start, source)
            else:
                edges = [
                    edge for each in sorted(pages) if each.startswith(start) for edge in graph.out_of(each, source)
                ]
    return Listing(
        [edge for edge in map(view.shown, edges) if edge.page.startswith(prefix) and (edge.is_broken or not broken)],
        _warning(f"Links after the first {limits.PAGE_LINKS:,} are left out", [view.mount + each for each in cut]),
    )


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
    with reading(actor, space_of_pattern(actor, file_pattern, wanted.prefix)) as reader:
        view = _View(actor, reader, seconds)
        named = ((view.mount + name, page) for name, page in view.graph.pages(view.source).items())
    pages = {name: page for name, page in named if name.startswith(prefix) and matches(name)}
    read = {name: page.properties for name, page in pages.items() if page.properties is not None}
    names = {name for name, properties in read.items() if all(each.holds(properties) for each in conditions)}
    warning = _warning("The front matter cannot be read", [name for name in pages if name not in read])
    return Selected(names if where else None, read, [unicodedata.normalize("NFC", key) for key in fields], warning)


@dataclass
class Relinking:
    """What a rename is to do about links, and afterwards how many it mended and broke."""

    update: bool
    mended: int = 0
    # With `update`, those on pages that the actor may only read. None if they could not be counted in a moment.
    broken: int | None = 0

    def follow(self, actor: Actor, plan: Plan, folder: tuple[str, str] | None = None) -> None:
        """For a plan whose renames are all made. `folder` is the old and new name of one that moved whole."""
        space, stored = plan.reader.space, plan.reader.space.stored
        names = ((each.before.name, each.file.name) for each in plan.saved if each.before)
        renamed = {stored(old): stored(new) for old, new in names if old != new}
        self.mended = self.broken = 0
        if not renamed:
            return
        view = _View(actor, plan.reader, limits.BULK_SECONDS if self.update else limits.SIDE_SEARCH_SECONDS)
        move = Move(view.graph.targets, renamed, folder and (stored(folder[0]), stored(folder[1])))
        try:
            pages = view.graph.touched_by(move, view.source)
        except Refusal:
            if self.update:
                raise
            self.broken = None
            return
        if self.update:
            writable = {name: pages.pop(name) for name in sorted(pages) if space.may_write(space.mount + name)}
            self.mended = _mend(plan, view, move, writable)
        self.broken = sum(move.breaks(name, link) for name, page in pages.items() for link in page.links)


class _View:
    """The graph of the files that a reader sees, as of an event or later."""

    def __init__(self, actor: Actor, reader: Reader, seconds: float) -> None:
        deadline, index = time.monotonic() + seconds, actor.runtime.indexes.of_user(reader.owner_id)
        self.as_of, files = index.current(reader)
        self.mount, stored = reader.space.mount, reader.space.stored
        self.graph = index.pages.graph(files, lambda: {stored(each.file.name): each.blob for each in files.entries})
        self.source = Source(files.loader(reader, actor.runtime.decoder), deadline)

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
    count = 0

    def mended(name: str, content: Content) -> Edited:
        nonlocal count
        if (result := move.mend(name, content.text)) is None:
            hint = f"A link in {view.mount}{name} cannot hold the new name. Choose a plainer one. Nothing was changed."
            raise Refusal("cannot_update_links", hint, file_name=view.mount + name)
        count += result.replacements
        return result

    for name in names:
        if (file := plan.find(view.mount + move.renamed.get(name, name))) and not file.media_type:
            plan.revise(file, partial(mended, name))
    plan.also(partial(_check_alone, view.as_of, {saved.file.key for saved in plan.saved}))
    return count


def _check_alone(as_of: int, own: set[str], writer: Writer) -> None:
    """Another write may have added a link, or a file that a mended link would mean instead."""
    if any(file.key not in own for file in files_changed_after(writer, as_of)):
        raise Stale


def _warning(fault: str, names: Sequence[str]) -> str | None:
    more = f" and {len(names) - 1:,} more" * (len(names) > 1)
    return f"{fault} in {min(names)[-WARNED_NAME_CHARS:]}{more}." if names else None
