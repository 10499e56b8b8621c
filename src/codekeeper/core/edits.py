"""This module changes the text and the labels of saved files. `moves` renames, trashes and restores them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from codekeeper.core.changes import file_steps
from codekeeper.core.changes.commit import operation
from codekeeper.core.changes.file_steps import Saved, blaming_file, replace_with
from codekeeper.core.changes.merge import TEXT, Draft
from codekeeper.core.changes.plan import Plan
from codekeeper.core.disputes import naming_authors
from codekeeper.core.files import NO_LABELS, Labels, not_text
from codekeeper.core.guards import UNGUARDED, Guard
from codekeeper.core.link_mending import LinkReport, follow_renames
from codekeeper.core.uploads import Upload, spend
from codekeeper.outline import Symbol
from codekeeper.outline.replacing import replace_symbol
from codekeeper.refusal import Refusal
from codekeeper.store.content.files import LABELS, File
from codekeeper.text.content import Content
from codekeeper.text.edit import replace as texts
from codekeeper.text.edit.replace import Edited, Pair
from codekeeper.text.ingest import Body
from codekeeper.text.media import Attachment
from codekeeper.text.oddities import accidental_heading
from codekeeper.text.spans import Span

# Finds a part of a file's version: where it starts and ends.
Locate = Callable[[File, Content], Span]


@dataclass(frozen=True)
class FileEdits:
    """This is what a change to several files does to one of them."""

    name: str
    # The texts to replace. Or else a whole text, which creates the file, or with a guard replaces it.
    pairs: Sequence[Pair] | str
    guard: Guard = UNGUARDED


@operation
def save(
    plan: Plan, file: str | File, text: str | Body | Upload, guard: Guard | None = None, labels: Labels = NO_LABELS
) -> Saved:
    """Create a file; or with a guard, replace its whole text."""
    name = file if isinstance(file, str) else file.name
    plan.open(name)
    new = _received(plan, text, name)
    if guard is None and isinstance(file, str):
        return file_steps.create(plan, file, new, labels)
    found = file_steps.to_change(plan, file)
    if isinstance(new, Body):
        return file_steps.overwrite(plan, found, new, guard or UNGUARDED, labels)
    # This refuses an attachment, so that the text that was read from a PDF is not saved over it.
    return file_steps.revise(plan, found, replace_with(new), guard or UNGUARDED, labels)


@operation
def save_draft(plan: Plan, base: File, draft: Draft, *, untrash: bool = False) -> Saved:
    """Save a text that began from the version `base`, merged with what was written since."""
    file = file_steps.to_change(plan, base, trashed_too=untrash)
    if file.deleted_at:
        file = file_steps.untrash(plan, file).file
    newest = plan.text(file).text
    with naming_authors(plan, (base.key, base.version), base.name, file_key=base.key):
        text = draft.merged({TEXT: newest}).get(TEXT, newest)
    saved = file_steps.revise(plan, file, replace_with(text))
    return replace(saved, merged=file.sha256 != base.sha256)


@operation
def describe_draft(plan: Plan, file: File, draft: Draft, *, update_links: bool) -> LinkReport:
    """Set a file's name and labels, merged with what was set since the draft began."""
    found = file_steps.to_change(plan, file)
    with naming_authors(plan, None, file.name, file_key=file.key):
        wanted = draft.merged({field: getattr(found, field) for field in ("name", *LABELS)})
    found = file_steps.rename(plan, found, wanted.pop("name", found.name)).file
    file_steps.relabel(plan, found, Labels.parse(**wanted))
    return follow_renames(plan, found.name, update=update_links)


@operation
def put(plan: Plan, name: str, body: Body, guard: Guard = UNGUARDED, labels: Labels = NO_LABELS) -> Saved:
    """Create a file from bytes that came from outside, or replace all of one."""
    plan.open(name)
    if guard.sha256:
        return file_steps.overwrite(plan, file_steps.to_change(plan, name), body, guard, labels)
    file = plan.find(name)
    if file is None:
        return file_steps.create(plan, name, body, labels)
    return file_steps.overwrite(plan, file, body, guard, labels)


@operation
def edit(plan: Plan, name: str, pairs: Pair | Sequence[Pair], guard: Guard) -> Saved:
    """Replace exact texts, each in the result of the last."""

    def edited(old: Content) -> Edited:
        if isinstance(pairs, Pair):
            return texts.apply_pair(old.text, pairs)
        return texts.apply_pairs(old.text, pairs)

    return file_steps.revise(plan, _with_text(file_steps.to_change(plan, name)), edited, guard)


@operation
def edit_many(plan: Plan, entries: Sequence[FileEdits]) -> list[Saved]:
    """Change all of these files, or none."""
    plan.open(*(entry.name for entry in entries))
    written = []
    for index, entry in enumerate(entries):
        with blaming_file(index):
            if isinstance(entry.pairs, str):
                # Only with a hash may a whole text replace a file.
                guard = entry.guard if entry.guard.sha256 else None
                written.append(save(plan, entry.name, entry.pairs, guard))
            else:
                written.append(edit(plan, entry.name, entry.pairs, entry.guard))
    return written


@operation
def append(
    plan: Plan,
    name: str,
    text: str | Body | Upload,
    guard: Guard,
    within: Locate | None = None,
    *,
    create: bool = False,
) -> tuple[Saved, int]:
    """Add text on a new line, at the end of the file or of a part. Also return how many characters that was.

    With `create`, a missing file is made of the text.
    """
    plan.open(name)
    added = _as_text(_received(plan, text, name))
    if create and not guard.sha256 and plan.find(name) is None:
        if within:
            raise Refusal("section_not_found", "A new file has no sections. Leave section out, and send the heading.")
        return file_steps.create(plan, name, added), len(added)
    file = file_steps.to_change(plan, name)

    def edited(old: Content) -> Edited:
        end_of_part = within(file, old)[1] if within else None
        return _with_heading_check(file, old, texts.append(old.text, added, at=end_of_part))

    return file_steps.revise(plan, file, edited, guard), len(added)


@operation
def replace_part(
    plan: Plan, name: str, locate: Callable[[File, Content], Span | Symbol], text: str, guard: Guard
) -> Saved:
    """Replace a span of text, or a symbol of the file's outline, whose syntax is then checked."""
    file = _with_text(file_steps.to_change(plan, name))

    def edited(old: Content) -> Edited:
        part = locate(file, old)
        if isinstance(part, Symbol):
            return replace_symbol(plan.actor.runtime.outliner, file.name, old, part, text)
        return _with_heading_check(file, old, texts.replace_span(old.text, *part, text))

    return file_steps.revise(plan, file, edited, guard)


@operation
def describe(plan: Plan, file: str | File, labels: Labels) -> Saved:
    """Set a file's labels, without a new version."""
    return file_steps.relabel(plan, file_steps.to_change(plan, file), labels)


def _received(plan: Plan, text: str | Body | Upload, name: str) -> str | Body:
    if isinstance(text, Upload):
        return spend(plan, text, name)
    return text


def _as_text(given: str | Body) -> str:
    if isinstance(given, str):
        return given
    if isinstance(given.content, Attachment):
        raise not_text(given.content.media_type)
    return given.content.text


def _with_heading_check(file: File, old: Content, edited: Edited) -> Edited:
    return replace(edited, warning=accidental_heading(file.name, old.text, edited.text))


def _with_text(file: File) -> File:
    if not file.size:
        raise Refusal("empty_file", "The file is empty.", "append")
    return file
