"""Every change to a saved file: its text, name and labels, and moving it to the trash and back."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from codekeeper import limits
from codekeeper.core.access import Actor, writing
from codekeeper.core.files import NO_LABELS, Labels, current, not_text, require_version
from codekeeper.core.history import earlier_labels
from codekeeper.core.links import Relinking
from codekeeper.core.merges import TEXT, Draft, naming_authors
from codekeeper.core.plans import Plan, Saved, replace_with, write_files
from codekeeper.core.writes import UNGUARDED, Guard
from codekeeper.outline import Symbol
from codekeeper.outline.replacing import replace_symbol
from codekeeper.refusal import Refusal
from codekeeper.store.content.files import File, find_trashed
from codekeeper.store.content.requests import find_upload, insert_upload, spend_upload
from codekeeper.store.content.sources import encoding_of
from codekeeper.store.spaces import Space
from codekeeper.text.content import Content
from codekeeper.text.data import values
from codekeeper.text.decoding import decode
from codekeeper.text.edit import replace as texts
from codekeeper.text.edit.replace import Edited, Pair
from codekeeper.text.media import UNKNOWN, Attachment, as_attachment
from codekeeper.text.names import as_id, clean_folder, clean_name, is_folder
from codekeeper.text.oddities import accidental_heading
from codekeeper.text.spans import Span

# Finds a part of a file's version: where it starts and ends.
Locate = Callable[[File, Content], Span]


@dataclass(frozen=True)
class Upload:
    """A text or an attachment that `upload` took earlier."""

    id: str


@dataclass(frozen=True)
class FileEdits:
    name: str
    # Or a whole text, which creates the file, or with a guard replaces it.
    pairs: Sequence[Pair] | str
    guard: Guard = UNGUARDED


def save(
    actor: Actor,
    file: str | File,
    text: str | Upload,
    guard: Guard | None = None,
    labels: Labels = NO_LABELS,
    *,
    dry_run: bool = False,
) -> Saved:
    """Without a guard it creates the file, and with one it replaces the file's whole text."""

    def fill(plan: Plan) -> None:
        whole = _spent(actor, plan, text, file if isinstance(file, str) else file.name)
        if guard is None and isinstance(file, str):
            plan.create(file, whole, labels)
        elif isinstance(text, Upload):
            plan.overwrite(plan.get(file), whole, guard or UNGUARDED, labels)
        else:
            # This refuses an attachment, so that the text that was read from a PDF is not saved over it.
            plan.revise(plan.get(file), replace_with(text), guard or UNGUARDED, labels)

    return _write(actor, file, fill, dry_run=dry_run)


def save_draft(actor: Actor, base: File, draft: Draft, *, untrash: bool = False) -> Saved:
    """Merges a text that began from the version `base` with what was written since."""

    def fill(plan: Plan) -> None:
        file = current(plan.reader, base, trashed_too=untrash)
        file = plan.untrash(file) if file.deleted_at else file
        newest = plan.text(file).text
        plan.revise(file, replace_with(draft.merged({TEXT: newest}).get(TEXT, newest)))

    with naming_authors(actor, (base.key, base.version), base.name, file_key=base.key):
        saved = _write(actor, base, fill)
    return replace(saved, merged=saved.before is not None and saved.before.sha256 != base.sha256)


def describe_draft(
    actor: Actor, file: File, draft: Draft, old_tags: Sequence[str], tags: Sequence[str], links: Relinking | None = None
) -> Saved:
    """Merges a name, language and description with what was set since. Tags are added and removed, and never clash."""

    def fill(plan: Plan) -> None:
        found = plan.get(file)
        values = draft.merged({label: getattr(found, label) for label in ("name", "language", "description")})
        kept = [tag for tag in tags if tag in found.tags or tag not in old_tags]
        wanted = None if tags == old_tags else kept + [tag for tag in found.tags if tag not in old_tags]
        found = plan.rename(found, values.pop("name", found.name))
        plan.relabel(found, Labels.parse(**values, tags=wanted))
        if links:
            links.follow(actor, plan)

    with naming_authors(actor, None, file.name, file_key=file.key):
        return _write(actor, file, fill)


def put(actor: Actor, name: str, data: bytes, encoding: str, guard: Guard, labels: Labels) -> Saved:
    """Creates the file or replaces all of it. UTF-8 is kept to the byte, but for a BOM that an import took off."""
    read = as_attachment(name, data, encoding) or decode(data, encoding, strict=True)

    def whole_for(plan: Plan, file: File | None) -> str | Attachment:
        if isinstance(read, Attachment):
            return read
        keeps_bom = read.bom and read.encoding == "utf-8" and not (file and encoding_of(plan.reader, file).bom)
        return "\ufeff" + read.text if keeps_bom else read.text

    def fill(plan: Plan) -> None:
        if file := plan.get(name) if guard.sha256 else plan.find(name):
            plan.overwrite(file, whole_for(plan, file), guard, labels)
        else:
            plan.create(name, whole_for(plan, None), labels)

    return _write(actor, name, fill)


def edit(actor: Actor, name: str, pairs: Pair | Sequence[Pair], guard: Guard, *, dry_run: bool = False) -> Saved:
    """Replaces exact texts, each in the result of the last."""
    return _write(actor, name, lambda plan: _apply_pairs(plan, name, pairs, guard), dry_run=dry_run)


def edit_many(actor: Actor, entries: Sequence[FileEdits], *, dry_run: bool = False) -> list[Saved]:
    """All of the files, or none."""

    def fill(plan: Plan) -> None:
        for index, entry in enumerate(entries):
            with blaming_file(index):
                if not plan.reader.space.holds(clean_name(entry.name)):
                    continue
                if not isinstance(entry.pairs, str):
                    _apply_pairs(plan, entry.name, entry.pairs, entry.guard)
                elif entry.guard.sha256:
                    plan.revise(plan.get(entry.name), replace_with(entry.pairs), entry.guard)
                else:
                    plan.create(entry.name, entry.pairs)

    # They come one space after another.
    by_name = defaultdict[str, list[Saved]](list)
    for saved in write_files(actor, [entry.name for entry in entries], fill, dry_run=dry_run):
        by_name[saved.file.name].append(saved)
    return [by_name[clean_name(entry.name)].pop(0) for entry in entries]


@contextmanager
def blaming_file(index: int, outcome: str = "No file was changed.") -> Iterator[None]:
    """Makes a refusal say which of several files it is about."""
    try:
        yield
    except Refusal as refusal:
        raise Refusal(
            refusal.code, f"{refusal.hint} {outcome}".strip(), refusal.remedy, file_index=index, **refusal.details
        ) from None


def append(
    actor: Actor, name: str, text: str | Upload, guard: Guard, within: Locate | None = None
) -> tuple[Saved, int]:
    """Adds text on a new line, at the end of the file or of a part. Also returns how many characters that was."""
    added = ""

    def fill(plan: Plan) -> None:
        nonlocal added
        whole, file = _spent(actor, plan, text, name), plan.get(name)
        if isinstance(whole, Attachment):
            raise not_text(whole.media_type)
        added = whole

        def edited(old: Content) -> Edited:
            at = within(file, old)[1] if within else None
            return _with_heading_check(file, old, texts.append(old.text, added, at=at))

        plan.revise(file, edited, guard)

    return _write(actor, name, fill), len(added)


def replace_part(
    actor: Actor,
    name: str,
    locate: Callable[[File, Content], Span | Symbol],
    text: str,
    guard: Guard,
    *,
    dry_run: bool = False,
) -> Saved:
    """Replaces a stretch of text, or a symbol of the file's outline, whose syntax is then checked."""

    def edited(file: File, old: Content) -> Edited:
        part = locate(file, old)
        if isinstance(part, Symbol):
            return replace_symbol(actor.runtime.outliner, file.name, old, part, text)
        return _with_heading_check(file, old, texts.replace_span(old.text, *part, text))

    def fill(plan: Plan) -> None:
        file = _with_text(plan.get(name))
        plan.revise(file, partial(edited, file), guard)

    return _write(actor, name, fill, dry_run=dry_run)


def set_value(actor: Actor, name: str, key: str, value: str | None, guard: Guard) -> tuple[Saved, str | None]:
    """Sets a key to a value in JSON text, or with None removes it. Also returns the old value, if it is short."""
    previous = None

    def edited(file: File, old: Content) -> Edited:
        nonlocal previous
        text, previous = values.set_value(file.name, old.text, key, value)
        return Edited(text, 1, [])

    def fill(plan: Plan) -> None:
        file = plan.get(name)
        plan.revise(file, partial(edited, file), guard)

    return _write(actor, name, fill), previous


def describe(actor: Actor, file: str | File, labels: Labels) -> Saved:
    """Sets labels without a new version."""
    return _write(actor, file, lambda plan: plan.relabel(plan.get(file), labels))


def rename(actor: Actor, file: str | File, new_name: str, guard: Guard, links: Relinking | None = None) -> Saved:
    """A new name that ends in a slash is a folder to move it into."""

    def fill(plan: Plan) -> None:
        found = plan.check(plan.get(file), guard)
        is_move = is_folder(new_name)
        plan.rename(found, clean_folder(new_name) + found.name.rpartition("/")[2] if is_move else new_name)
        if links:
            links.follow(actor, plan)

    return _write(actor, file, fill)


def trash(actor: Actor, file: str | File, guard: Guard) -> Saved:
    return _write(actor, file, lambda plan: plan.trash(plan.check(plan.get(file), guard)))


def restore(
    actor: Actor,
    file: str | File,
    version: int | None = None,
    guard: Guard = UNGUARDED,
    new_name: str | None = None,
    *,
    earlier: Sequence[str] = (),
) -> Saved:
    """Takes a file out of the trash if it is there; and with `version`, stores that text again as a new version.

    The labels named in `earlier` get their earlier values back.
    """

    def fill(plan: Plan) -> None:
        found = plan.check(_to_restore(plan, file, prefer_live=bool(version or earlier)), guard)
        labels = earlier_labels(plan.reader, found, earlier, version) if earlier else NO_LABELS
        if found.deleted_at:
            found = plan.untrash(found, new_name)
        elif version is None and not earlier:
            raise Refusal("not_in_trash", "The file is not in the trash.", "name_version")
        elif new_name:
            found = plan.rename(found, new_name)
        if version is not None:
            plan.overwrite(
                found, plan.whole(require_version(plan.reader, found, version)), labels=labels, kind="restored"
            )
        elif earlier:
            plan.relabel(found, labels)

    return _write(actor, file, fill)


def upload(actor: Actor, data: bytes) -> Upload:
    """Keeps a text or an attachment for a few minutes, so that it need not pass through a model to be saved."""
    if not data:
        raise Refusal("empty_content", "Send the text as the body of the request.")
    # A PDF can start with much ASCII, and its name is not known yet.
    if not (as_attachment("", data) or data.startswith(b"%PDF-")):
        _check_uploaded_text(data)
    with writing(actor, Space(actor.user.id, (), ())) as writer:
        if upload_id := insert_upload(writer, data):
            return Upload(upload_id)
    hint = "Save one of the waiting uploads first, or let it expire."
    raise Refusal("too_many_uploads", hint, max=limits.UPLOADS_PER_USER)


def _check_uploaded_text(data: bytes) -> None:
    if len(data) > limits.FILE_BYTES:
        hint = f"A text holds at most {limits.FILE_BYTES // limits.MIB} MiB."
        raise Refusal("body_too_large", hint, max_bytes=limits.FILE_BYTES)
    try:
        data.decode()
    except UnicodeDecodeError as error:
        hint = f"Byte 0x{data[error.start]:02x} at offset {error.start} is not UTF-8. Convert the text first."
        raise Refusal("invalid_utf8", hint, offset=error.start) from None


def _write(actor: Actor, file: str | File, fill: Callable[[Plan], object], *, dry_run: bool = False) -> Saved:
    """What the plan's last step on its first file did. Other files may have had their links mended."""
    steps = write_files(actor, [file if isinstance(file, str) else file.name], fill, dry_run=dry_run)
    return next(saved for saved in reversed(steps) if saved.file.key == steps[0].file.key)


def _apply_pairs(plan: Plan, name: str, pairs: Pair | Sequence[Pair], guard: Guard) -> None:
    def edited(old: Content) -> Edited:
        return texts.apply_pair(old.text, pairs) if isinstance(pairs, Pair) else texts.apply_pairs(old.text, pairs)

    plan.revise(_with_text(plan.get(name)), edited, guard)


def _with_heading_check(file: File, old: Content, edited: Edited) -> Edited:
    return replace(edited, warning=accidental_heading(file.name, old.text, edited.text))


def _with_text(file: File) -> File:
    if not file.size:
        raise Refusal("empty_file", "The file is empty.", "append")
    return file


def _spent(actor: Actor, plan: Plan, text: str | Upload, name: str) -> str | Attachment:
    """What is to be saved under that name. An upload is used up if the plan is stored."""
    if isinstance(text, str):
        return text
    data = find_upload(plan.reader, actor.user.id, text.id) if as_id(text.id) else None
    if data is None:
        raise Refusal("upload_not_found", "That upload is unknown, used or expired.", "upload")
    plan.also(lambda writer: spend_upload(writer, text.id))
    try:
        return as_attachment(name, data) or data.decode()
    except UnicodeDecodeError:
        return Attachment(data, UNKNOWN)


def _to_restore(plan: Plan, file: str | File, *, prefer_live: bool) -> File:
    if isinstance(file, File):
        return current(plan.reader, file, trashed_too=True)
    live, trashed = plan.find(file), find_trashed(plan.reader, file)
    return (live or trashed if prefer_live else trashed or live) or plan.get(file)
