"""This module mends the links that a rename or a move would break, and warns of those that an edit breaks."""

import re
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from codekeeper import limits
from codekeeper.core.access import may_change
from codekeeper.core.changes import file_steps
from codekeeper.core.changes.plan import Plan
from codekeeper.core.links import LinkView, warning_about
from codekeeper.refusal import Refusal
from codekeeper.search.pages import ParsedPage
from codekeeper.store.content.files import File, files_in_folder
from codekeeper.store.database import Reader
from codekeeper.store.identity.audiences import partial_audiences
from codekeeper.store.spaces import Space
from codekeeper.text.content import Content
from codekeeper.text.counts import counted
from codekeeper.text.edit.replace import Edited
from codekeeper.text.links.anchors import Anchors
from codekeeper.text.links.mending import Audiences, Mender, MoveMender, RetitlingMender, TextMoveMender
from codekeeper.text.links.scanning import Scanned, has_links, scan
from codekeeper.text.links.syntax import Link
from codekeeper.text.links.targets import name_key
from codekeeper.text.markup.sections import is_markdown
from codekeeper.text.spans import common_lines

# A change that takes out or puts in no such line leaves a page's anchors as they are.
_MAY_BE_ANCHOR = re.compile(r"#\s|#$|\^[\w-]+\s*+$|\s(?:id|name)=|^[ >]*+(?:=+|-+)\s*+$", re.MULTILINE)
_MAY_HIDE_ANCHOR = re.compile(r"```|~~~|<!--|\$\$")

_KEPT_PRIVATE = "on pages whose guest or confined agent may not see the new name"


@dataclass
class LinkReport:
    """A report says what a rename did to the links that it would break."""

    # Whether they were to be mended.
    update: bool
    mended: int = 0
    # Those that are left broken. None if they could not be counted in a moment.
    broken: int | None = 0
    # With `update`, why each kind was left, as the end of a sentence.
    reasons: tuple[str, ...] = ()

    @property
    def summary(self) -> str:
        """Return what a person is told, which is nothing if no link was affected."""
        sentences = []
        if self.mended:
            sentences.append(f"Links mended: {self.mended:,}.")
        if self.broken:
            why = ""
            if self.reasons:
                why = ", " + " or ".join(self.reasons)
            sentences.append(f"Links broken: {self.broken:,}{why}.")
        return " ".join(sentences)

    @property
    def kept_a_name_private(self) -> bool:
        """Tell whether a link was left broken because mending it would have told its page's reader too much."""
        return _KEPT_PRIVATE in self.reasons

    def add_broken(self, reason: str) -> None:
        """Count one more link that is left broken."""
        self.broken = (self.broken or 0) + 1
        if self.update and reason not in self.reasons:
            self.reasons += (reason,)


def follow_renames(plan: Plan, place: str, *, update: bool, folder: tuple[str, str] | None = None) -> LinkReport:
    """Count or mend the links that the plan's renames break. `folder` has both names of one that moved whole."""
    reader = plan.reader(place)
    space = reader.space
    renamed = _renamed(plan, space)
    if not renamed:
        return LinkReport(update)

    view = _view(plan, reader, update=update)
    if folder:
        stored = (space.stored(folder[0]), space.stored(folder[1]))
        move = _move_mender(reader, view, renamed, [stored], whole_folder=stored)
    else:
        move = _move_mender(reader, view, renamed)
    try:
        pages = _affected_pages(view, move)
    except Refusal:
        if update:
            raise
        return LinkReport(update, broken=None)
    return _follow(plan, space, move, pages, update=update)


def unmended_links_warning(plan: Plan, space: Space, moved_folders: Iterable[str]) -> str | None:
    """Return a warning if the plan's renames break links that its edits do not mend.

    An accepted part of a proposal can hold a rename without the edits that went with it.
    """
    renamed = _renamed(plan, space)
    if not renamed:
        return None
    reader = plan.reader(space)
    view = _view(plan, reader, update=False)
    folders = []
    for old in moved_folders:
        inside = next((name for name in renamed if name.startswith(old)), None)
        if inside:
            new = renamed[inside].removesuffix(inside.removeprefix(old))
            folders.append((old, new))
    move = _move_mender(reader, view, renamed, folders)
    try:
        pages = _affected_pages(view, move)
    except Refusal:
        return "Links to what was renamed were not checked, since pages are still being indexed."

    changed = {space.stored(before.name): after for before, after in _changed_files(plan) if before}
    holders = []
    for name, page in pages.items():
        broken = [link for link in page.links if move.breaks(name, link)]
        if broken and name in changed:
            remaining = {link.target for link in _planned_links(plan, changed[name])}
            broken = [link for link in broken if link.target in remaining]
        holders += [space.mount + move.new_name(name)] * len(broken)
    return warning_about(f"This breaks {counted(len(holders), 'link')} to what was renamed,", sorted(set(holders)))


def follow_retitling(plan: Plan, file: File, old_text: str, new_text: str) -> LinkReport:
    """Mend the links to a page, one of whose headings has just got another title."""
    reader = plan.reader(file.name)
    name = reader.space.stored(file.name)
    view = _view(plan, reader, update=True)
    old = scan(name, old_text).anchors
    scanned = scan(name, new_text)
    if len(old.titles) != len(scanned.titles):
        raise Refusal("invalid_title", "That title would hide other headings. Choose a plainer one.")
    retitling = RetitlingMender(view.graph.targets, name, old, scanned.anchors, _audiences(reader))
    pages = view.graph.linking_to([name_key(name)], view.source)
    pages[name] = ParsedPage(ParsedPage.record_of(name, new_text))
    return _follow(plan, reader.space, retitling, pages, update=True)


def follow_moved_text(
    plan: Plan, source: File, destination: str, text: str, *, is_whole: bool
) -> tuple[str, LinkReport]:
    """Return a text that moves into another page, with its links leading where they did, and a report on them."""
    report = LinkReport(update=True)
    if not (is_markdown(source.name) and is_markdown(destination)) or source.name == destination:
        return text, report
    scanned = scan(source.name, text)
    if not is_whole:
        for _ in range(_parted_references(plan, source, scanned)):
            report.add_broken("whose definition or footnote is now in another page")
    if not scanned.links:
        return text, report

    reader = plan.reader(source.name)
    space = reader.space
    page = space.stored(source.name)
    targets = _view(plan, reader, update=True).graph.targets
    if not space.holds(destination):
        for link in scanned.links:
            if link.path and targets.resolve(page, link):
                report.add_broken("that cannot lead to another owner's files")
        return text, report

    own_anchors = None if is_whole else scanned.anchors
    mender = TextMoveMender(
        targets, space.stored(destination), _audiences(reader), own_anchors=own_anchors, visible_folders=space.folders
    )
    # Another write may add a file that a link would mean instead.
    plan.depend_on_every_file(space)
    mended = mender.mend(page, text)
    for link in scanned.links:
        if not mender.breaks(page, link):
            continue
        if not mender.mending(page, link):
            report.add_broken(_why_left(mender, page, link, may_mend=True))
        elif mended is None:
            report.add_broken("since one of them cannot hold its new path")
    if mended is None:
        return text, report
    report.mended = mended.replacements
    return mended.text, report


def lost_anchors_warning(plan: Plan) -> str | None:
    """Return a warning if the plan takes away headings or blocks that links still lead to when it is done.

    It gives up after a moment, since no write should wait for a warning.
    """
    deadline = time.monotonic() + limits.SIDE_SEARCH_SECONDS
    changed = _changed_files(plan)
    edited: dict[Space, dict[str, tuple[Anchors, Anchors]]] = {}
    for before, after in changed:
        if before and time.monotonic() < deadline:
            anchors = _changed_anchors(plan, before, after)
            if anchors:
                space = plan.space(before.name)
                edited.setdefault(space, {})[space.stored(before.name)] = anchors

    holders: list[str] = []
    for space, pages in edited.items():
        try:
            view = LinkView(plan.actor, plan.reader(space), deadline - time.monotonic())
            holders += _holders_of_lost_links(plan, view, pages, changed)
        except Refusal:
            return "A heading has changed, and the links to it were not checked, since pages are still being indexed."
    return warning_about(f"This breaks {counted(len(holders), 'link')} to a heading or block,", sorted(set(holders)))


def _parted_references(plan: Plan, page: File, moved: Scanned) -> int:
    """Count the references that lose their definition when a part leaves a page, whichever of the two moves."""
    remainder = plan.find(page.name)
    assert remainder is not None
    before = scan(page.name, plan.text(page).text, limit=0)
    after = scan(page.name, plan.text(remainder).text, limit=0)
    return before.reference_count - after.reference_count - moved.reference_count


def _renamed(plan: Plan, space: Space) -> dict[str, str]:
    """Return the new name of each file that the plan renames, by its old one, both as they are stored."""
    renamed = {}
    for before, after in _changed_files(plan):
        if before and before.name != after.name:
            renamed[space.stored(before.name)] = space.stored(after.name)
    return renamed


def _move_mender(
    reader: Reader,
    view: LinkView,
    renamed: Mapping[str, str],
    folders: Sequence[tuple[str, str]] = (),
    *,
    whole_folder: tuple[str, str] | None = None,
) -> MoveMender:
    """Return the mender for some renames. `folders` has both names of each that takes roots and rights along."""
    targets = view.graph.targets
    roots = dict(targets.roots)
    for old, new in folders:
        roots |= _carried_roots(reader, targets.roots, old, new)
    audiences = _audiences(reader).following(folders)
    return MoveMender(targets, renamed, audiences, folder=whole_folder, roots=roots, visible_folders=view.space.folders)


def _affected_pages(view: LinkView, move: MoveMender) -> dict[str, ParsedPage]:
    """Return the pages that move, and those whose links may mean something else afterwards."""
    moving = {name: page for name, page in view.graph.pages(view.source).items() if name in move.renamed}
    return view.graph.linking_to(move.keys, view.source) | moving


def _planned_links(plan: Plan, file: File) -> list[Link]:
    """Return the links that a file has once the plan is done."""
    if file.deleted_at or file.media_type or not has_links(file.name):
        return []
    return scan(file.name, plan.text(file).text, limits.PAGE_LINKS).links


def _view(plan: Plan, reader: Reader, *, update: bool) -> LinkView:
    seconds = limits.BULK_SECONDS if update else limits.SIDE_SEARCH_SECONDS
    return LinkView(plan.actor, reader, seconds)


def _audiences(reader: Reader) -> Audiences:
    return Audiences(partial_audiences(reader.connection, reader.owner_id))


def _changed_files(plan: Plan) -> list[tuple[File | None, File]]:
    """Return each file that the plan changes, as it was at first and as it ends."""
    changed: dict[str, tuple[File | None, File]] = {}
    for step in plan.steps:
        if isinstance(step.after, File):
            before = step.before if isinstance(step.before, File) else None
            first, _ = changed.get(step.after.key, (before, None))
            changed[step.after.key] = (first, step.after)
    return list(changed.values())


def _carried_roots(reader: Reader, roots: Mapping[str, bool], old: str, new: str) -> dict[str, bool]:
    """Return the roots that the commit of a folder's move will add: its own, except where their files join others."""
    moving = {key for key, _ in files_in_folder(reader, old)}
    carried = {}
    for folder, is_vault in roots.items():
        if folder.startswith(old):
            place = new + folder.removeprefix(old)
            if moving.issuperset(key for key, _ in files_in_folder(reader, place)):
                carried[place] = is_vault
    return carried


def _follow(plan: Plan, space: Space, mender: Mender, pages: Mapping[str, ParsedPage], *, update: bool) -> LinkReport:
    """Mend the links of these pages where that is wanted and allowed, and count the others that break."""
    report = LinkReport(update)
    to_mend = []
    for name, page in sorted(pages.items()):
        may_mend = update and may_change(space, name)
        needs_mending = may_mend and page.has_more_links
        for link in page.links:
            if may_mend and mender.mending(name, link):
                needs_mending = True
            elif mender.breaks(name, link):
                report.add_broken(_why_left(mender, name, link, may_mend=may_mend))
        if needs_mending:
            to_mend.append(name)
    if not update:
        return report

    # Another write may add a link, or a file that a mended link would mean instead.
    plan.depend_on_every_file(space)
    if len(to_mend) > limits.BULK_FILES:
        hint = "One call mends the links of at most `max` pages. Move fewer files at a time. Nothing was changed."
        raise Refusal("too_many_files", hint, max=limits.BULK_FILES)
    for name in to_mend:
        file = plan.find(space.mount + mender.new_name(name))
        if file and not file.media_type:
            report.mended += file_steps.revise(plan, file, partial(_mended, mender, space, name)).replacements
    return report


def _why_left(mender: Mender, page: str, link: Link, *, may_mend: bool) -> str:
    if not may_mend:
        return "on pages that you may only read"
    if mender.respelling(page, link):
        return _KEPT_PRIVATE
    if isinstance(mender, RetitlingMender):
        return "that cannot tell two headings of one title apart"
    return "that cannot reach the file's new place, as from another synced or imported folder"


def _mended(mender: Mender, space: Space, name: str, content: Content) -> Edited:
    result = mender.mend(name, content.text)
    if result is None:
        page = space.mount + name
        hint = f"A link in {page} cannot hold the new name. Choose a plainer one, or do not update links."
        raise Refusal("cannot_update_links", f"{hint} Nothing was changed.", file_name=page)
    return result


def _changed_anchors(plan: Plan, before: File, after: File) -> tuple[Anchors, Anchors] | None:
    """Return a page's anchors before and after an edit, if it may have lost one."""
    is_page_edit = is_markdown(before.name) and before.sha256 != after.sha256
    if not is_page_edit or before.media_type or after.media_type or before.deleted_at or after.deleted_at:
        return None
    old = plan.text(before).text
    new = plan.text(after).text
    if new.startswith(old) and old.endswith("\n"):
        return None
    head, tail = common_lines(old, new)
    # The line after the change counts too, since it may underline a title.
    end = old.find("\n", len(old) - tail)
    removed = old[head:] if end < 0 else old[head:end]
    if not _MAY_BE_ANCHOR.search(removed) and not _MAY_HIDE_ANCHOR.search(removed + new[head : len(new) - tail]):
        return None
    was = scan(before.name, old, limit=0)
    now = scan(before.name, new, limit=0)
    if set(was.ids) <= set(now.ids) and was.titles == now.titles[: len(was.titles)]:
        return None
    return was.anchors, now.anchors


def _holders_of_lost_links(
    plan: Plan,
    view: LinkView,
    edited: Mapping[str, tuple[Anchors, Anchors]],
    changed: list[tuple[File | None, File]],
) -> Iterator[str]:
    """Yield a page's name for each of its links that finds an anchor before the edits and none after them."""
    space = view.space
    links = {name: page.links for name, page in view.graph.linking_to(map(name_key, edited), view.source).items()}
    # The plan may have mended or removed those links itself.
    for before, after in changed:
        if before is None or not space.holds(before.name):
            continue
        name = space.stored(before.name)
        if name not in links and name not in edited:
            continue
        links[name] = _planned_links(plan, after)

    for page, own in links.items():
        for link in own:
            if not link.fragment:
                continue
            target = view.graph.targets.resolve(page, link)
            if target and target in edited:
                old, new = edited[target]
                if old.find(link.fragments) is not None and new.find(link.fragments) is None:
                    yield space.mount + page
