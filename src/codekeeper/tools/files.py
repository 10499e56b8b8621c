"""These tools read and list saved files, and give the primer."""

from functools import partial
from typing import Annotated, Any, Literal

from pydantic import Field

from codekeeper import limits
from codekeeper.answers.attachments import attachment_answer
from codekeeper.answers.budget import Json, cut, size
from codekeeper.answers.document import warning
from codekeeper.answers.files import GET_FILE, description_document, file_document, file_item, file_row
from codekeeper.answers.modes.text import Whole
from codekeeper.answers.paging import Excerpt, Item, fill, page, resumed_offset
from codekeeper.answers.primer import primer_for
from codekeeper.answers.repos import NO_FILE_HINT
from codekeeper.answers.request import Place
from codekeeper.core import attachments, files, listings, notes, properties
from codekeeper.core.access import may_use
from codekeeper.core.actors import TOOLSETS
from codekeeper.core.listings import ListPosition
from codekeeper.core.properties import Selected
from codekeeper.core.reach import Bookmark
from codekeeper.core.records import File, FileFilter
from codekeeper.refusal import Refusal
from codekeeper.tools.framework import tool
from codekeeper.tools.framework.arguments import Glob, PageNumber, ReadArguments, clamped
from codekeeper.tools.framework.modes import ModeArguments, Title
from codekeeper.tools.framework.tool import Call, WouldBlock

# A longer name is not repeated in `next`: the id says as much.
ECHOED_NAME_BYTES = 200


class GetFile(ModeArguments):
    """These arguments name a saved file or one of its versions, and whether to read its text or its description."""

    file_name: str | None = None
    file_id: str | None = Field(None, description="In place of file_name")
    version: int | None = None
    part: Literal["code", "description"] = "code"


@tool.reads("files")
def get_file(call: Call, args: GetFile) -> Json:
    """Read a saved file, whole or by one mode: lines, query, toc, section, outline or symbol. Prefer a mode. Also shows
    pictures and reads PDFs."""
    mode = args.mode()
    call.read_mode = mode.usage_name
    file = locate(call, args.file_name, args.file_id, args.version)
    if call.on_event_loop and not _is_small_text(file):
        raise WouldBlock
    if file is None:
        return {"found": False} | _instead(call, args)
    if file.deleted_at and not call.request.cursor:
        return {"found": False, "in_trash": True}
    outliner = call.actor.runtime.outliner
    if args.part == "description":
        return call.read(mode, description_document(file, outliner))
    if file.media_type and isinstance(mode, Whole):
        call.pin = file.id
        call.file_bytes = file.size
        answer, call.image = attachment_answer(call.actor, file, call.request, with_image=not call.is_in_batch)
        return answer
    if file.media_type:
        content = attachments.text(call.actor, file)
    else:
        content = files.text(call.actor, file)
    note_count = 0
    if may_use(call.actor, ["notes"]):
        note_count = notes.count_on(call.actor, file)
    return call.read(mode, file_document(file, content, outliner, note_count))


def _is_small_text(file: File | None) -> bool:
    if file is None or file.media_type:
        return False
    return file.size + len(file.description) <= limits.SMALL_TEXT_BYTES


def locate(call: Call, name: str | None, file_id: str | None, version: int | None = None) -> File | None:
    """Return the version that the cursor pins, or else the one that the id or the name means.

    This also leaves the request fit to repeat in `next`.
    """
    if call.pinned is not None:
        file = files.by_id(call.actor, call.pinned)
    elif file_id:
        file = files.by_id(call.actor, file_id, version)
    else:
        file = files.find(call.actor, name or "", version)
    if file and (file_id or size(name) > ECHOED_NAME_BYTES):
        call.repeat(file_name=None, file_id=file.id)
    return file


def _instead(call: Call, args: GetFile) -> Json:
    """Return what the caller may have meant by a file or a version that is not there."""
    if args.file_id or not args.file_name:
        return {}
    try:
        return {"latest_version": files.get(call.actor, args.file_name).version}
    except Refusal as refusal:
        if refusal.code != "not_found":
            raise
        return refusal.details


@tool.reads(*TOOLSETS)
def get_primer(call: Call, args: ReadArguments) -> Json:
    """The user's standing instructions, the project's handover, and the latest files."""
    text = primer_for(call.actor)
    excerpt = Excerpt(text, 0, len(text), resumed_offset(call.request))
    return excerpt.fit(call.request, lambda piece: {"ok": True, "primer": piece}, pin="", at_line_end=True)


Conditions = Annotated[list[Title], Field(max_length=limits.CONDITIONS, fail_fast=True)]


class ListFiles(ReadArguments):
    """These arguments filter the saved files, and choose between full rows and names alone."""

    prefix: str | None = Field(None, max_length=limits.NAME_BYTES, description="Of the name")
    language: str | None = Field(None, max_length=limits.LANGUAGE_CHARS)
    tag: str | None = Field(None, max_length=limits.TAG_CHARS)
    file_pattern: Glob = None
    names_only: bool = False
    depth: Annotated[int, clamped(0, limits.NAME_BYTES)] = Field(0, description="Names only; folds deeper ones")
    trashed: bool = Field(False, description="List the trash")
    where: Conditions = Field([], description="By front matter: status=open, due<2027-01-01")
    fields: Conditions = Field([], description="Front matter keys to show")
    page: PageNumber = 1
    per_page: Annotated[int, clamped(1, 200)] = 50


@tool.reads("files")
def list_files(call: Call, args: ListFiles) -> Json:
    """List saved files, last changed first. names_only is far cheaper: by name, each after prefix."""
    wanted = FileFilter(args.prefix, args.language, args.tag, args.trashed)
    if args.fields and (args.names_only or args.depth):
        raise Refusal("fields_and_names_only", "A list of names has no fields. Leave out names_only and depth.")
    selected = properties.select(call.actor, wanted, args.file_pattern, args.where, args.fields)
    if args.names_only or args.depth:
        return _names(call, args, wanted, selected)
    latest = partial(
        listings.latest, call.actor, args.per_page + 1, wanted, file_pattern=args.file_pattern, among=selected.names
    )
    place = call.request.place(str, int, str, int)
    if place:
        as_of, total, start, first = place
        listing = latest(position=ListPosition(Bookmark.parse(as_of), total, Bookmark.parse(start)))
    else:
        first = (args.page - 1) * args.per_page
        listing = latest(skip=first)

    def shape(rows: list[Any], more: bool) -> Json:
        paging = {"total": listing.total, "page": first // args.per_page + 1, "per_page": args.per_page}
        return {"files": rows} | paging | _no_file(args, listing.total) | warning(selected.warning)

    as_of = str(listing.as_of)
    items = (
        _item(call, each.row, selected, (as_of, listing.total, str(each.here), index))
        for index, each in enumerate(listing.placed, first)
    )
    return page(call.request, items, shape, per_page=args.per_page)


def _item(call: Call, file: File, selected: Selected, place: Place) -> Item:
    """Return a file's item, with the front matter fields that were asked for. Those go first if it is too big."""
    plain = file_item(call.request, file, file_row(file), place)
    if not selected.keys:
        return plain
    rest = cut() | {"next": call.request.aside(GET_FILE, file.id, file_id=file.id, lines=[1, max(file.lines, 1)])}
    row = plain.row | {"fields": selected.fields(file.name)}
    return Item(row, place, lambda: (plain.row | rest, *plain.smaller()))


def _names(call: Call, args: ListFiles, wanted: FileFilter, selected: Selected) -> Json:
    tree = listings.tree(call.actor, wanted, file_pattern=args.file_pattern, depth=args.depth, among=selected.names)
    (start,) = call.request.place(str) or ("",)
    total = tree.total()

    def shape(rows: list[Any], more: bool) -> Json:
        answer: Json = {"total": total}
        if args.prefix:
            # The names are relative to it.
            answer["prefix"] = args.prefix
        answer["names"] = [name for name in rows if not name.endswith("/")]
        if args.depth:
            answer["folders"] = {name: tree[name] for name in rows if name.endswith("/")}
        return answer | _no_file(args, total) | warning(selected.warning)

    return fill(call.request, (Item(name, (name,)) for name in tree if name >= start), shape)


def _no_file(args: ListFiles, total: int) -> Json:
    if args.file_pattern and not total and not args.where:
        return {"hint": NO_FILE_HINT}
    return {}
