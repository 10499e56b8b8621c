"""Reading, listing and describing saved files."""

from typing import Annotated, Any, Literal

from pydantic import Field

from codekeeper import limits
from codekeeper.answers.budget import Json, size
from codekeeper.answers.files import description_document, file_document, file_item, file_row
from codekeeper.answers.paging import page
from codekeeper.refusal import Refusal
from codekeeper.store import files, listing, writes
from codekeeper.store.database import Reader, Writer
from codekeeper.store.files import File
from codekeeper.store.labels import Labels
from codekeeper.tools import tool
from codekeeper.tools.arguments import Page, ReadArguments, WriteArguments, clamped
from codekeeper.tools.modes import ModeArguments
from codekeeper.tools.tool import Call

# A longer name is not repeated in `next`: the id says as much.
ECHOED_NAME_BYTES = 200

Tags = Annotated[list[str], Field(max_length=limits.TAGS)]


class GetFile(ModeArguments):
    file_name: str | None = None
    file_id: str | None = Field(None, description="In place of file_name")
    version: int | None = None
    part: Literal["code", "description"] = "code"


@tool.reads("files")
def get_file(call: Call, args: GetFile) -> Json:
    """Read a saved file, whole or by one mode: lines, query, toc, section, outline or symbol. Prefer a mode. If the
    answer has `next`, send that for the rest."""
    mode = args.mode()
    call.read_mode = mode.usage_name
    with call.reading() as reader:
        file = locate(call, reader, args.file_name, args.file_id, args.version)
        if file is None or (file.deleted_at and not call.request.cursor):
            return {"found": False} | _instead(reader, args, file)
        if args.part == "description":
            document = description_document(file, call.runtime.outliner)
        else:
            document = file_document(file, files.content_of(reader, file), call.runtime.outliner)
    return call.read(mode, document)


def locate(
    call: Call, reader: Reader, name: str | None, file_id: str | None, version: int | None = None
) -> File | None:
    """The version that the cursor pins, or the id or the name means. Leaves the request fit to repeat in `next`."""
    if call.request.cursor:
        file = files.find_by_id(reader, call.request.cursor.pin)
    elif file_id:
        file = files.find_by_id(reader, file_id, version)
    else:
        file = files.find_file(reader, name or "")
        file = file and files.at_version(reader, file, version or file.version)
    if file and (file_id or size(name) > ECHOED_NAME_BYTES):
        call.request = call.request.changed(file_name=None, file_id=file.id)
    return file


def _instead(reader: Reader, args: GetFile, trashed: File | None) -> Json:
    """What the caller may have meant."""
    if trashed:
        return {"in_trash": True}
    if args.file_id or not args.file_name:
        return {}
    if newest := files.find_file(reader, args.file_name):
        return {"latest_version": newest.version}
    if files.find_trashed(reader, args.file_name):
        return {"in_trash": True}
    return {"suggestions": near} if (near := files.suggest_names(reader, args.file_name)) else {}


class ListFiles(ReadArguments):
    prefix: str | None = Field(None, max_length=limits.NAME_BYTES, description="Of the name")
    language: str | None = Field(None, max_length=limits.LANGUAGE_CHARS)
    tag: str | None = Field(None, max_length=limits.TAG_CHARS)
    trashed: bool = False
    page: Page = 1
    per_page: Annotated[int, clamped(1, 200)] = 50


@tool.reads("files")
def list_files(call: Call, args: ListFiles) -> Json:
    """List saved files, last changed first, without their text."""
    wanted = listing.FileFilter(args.prefix, args.language, args.tag, args.trashed)
    with call.reading() as reader:
        if place := call.request.place(int, int, int, int):
            (as_of, total, start, first), skip = place, 0
        else:
            as_of, total = listing.start_listing(reader, wanted)
            start = as_of
            first = skip = (args.page - 1) * args.per_page
        listed = listing.list_files(reader, wanted, as_of=as_of, start=start, limit=args.per_page + 1, skip=skip)

    def shape(rows: list[Any], more: bool) -> Json:
        return {"files": rows, "total": total, "page": first // args.per_page + 1, "per_page": args.per_page}

    items = (
        file_item(call.request, entry.file, file_row(entry.file), (as_of, total, entry.place, index))
        for index, entry in enumerate(listed, first)
    )
    return page(call.request, items, shape, per_page=args.per_page)


class UpdateFileDescription(WriteArguments):
    keeps_blank = frozenset({"description", "tags"})

    file_name: str
    description: str | None = Field(None, description="Up to 500 characters")
    tags: Tags | None = None


@tool.writes("files", idempotent=True)
def update_file_description(call: Call, args: UpdateFileDescription, writer: Writer) -> Json:
    """Set a saved file's description or tags, without a new version. Blank clears; what is left out stays."""
    if args.description is None and args.tags is None:
        raise Refusal("no_fields_to_update", "Send description or tags.")
    labels = Labels.parse(description=args.description, tags=args.tags)
    before = files.require_file(writer, args.file_name)
    file = writes.relabel(writer, before, labels)
    answer = {
        "ok": True,
        "file_name": file.name,
        "version": file.version,
        "previous_description": before.description,
        "description": file.description,
        "version_created": False,
        "unchanged": file is before,
    }
    return answer if args.tags is None else answer | {"tags": list(file.tags)}
