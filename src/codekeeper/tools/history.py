"""What changed, and the ways back: versions, diffs, restoring, renaming and the trash."""

from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import Field

from codekeeper.answers.budget import Json, timestamp
from codekeeper.answers.excerpt import Excerpt, resumed_offset
from codekeeper.answers.files import file_meta
from codekeeper.answers.paging import Item, fill, page
from codekeeper.answers.request import invalid_cursor
from codekeeper.refusal import Refusal
from codekeeper.store import events, files, versions, writes
from codekeeper.store.database import Reader, Writer
from codekeeper.store.events import Event
from codekeeper.store.files import File
from codekeeper.store.guard import Guard
from codekeeper.store.revisions import check_guard, replace_with, revise
from codekeeper.store.versions import Version
from codekeeper.text.content import Content
from codekeeper.text.edit.diff import unified_diff
from codekeeper.tools import tool
from codekeeper.tools.arguments import Page, ReadArguments, clamped, invalid_arguments
from codekeeper.tools.files import locate
from codekeeper.tools.guarded import GuardedArguments
from codekeeper.tools.tool import Call

LATEST_CHANGES = 20
# No row of list_changes is shorter, so the budget bounds how many need be read.
SHORTEST_CHANGE_BYTES = 80


class ListVersions(ReadArguments):
    file_name: str
    page: Page = 1
    per_page: Annotated[int, clamped(1, 200)] = 25


@tool.reads("files")
def list_versions(call: Call, args: ListVersions) -> Json:
    """List a saved file's versions, newest first, with who wrote each."""
    with call.reading() as reader:
        cursor = call.request.cursor
        file = _found(files.find_by_id(reader, cursor.pin)) if cursor else files.require_file(reader, args.file_name)
        (first,) = call.request.place(int) or (file.version - (args.page - 1) * args.per_page,)
        listed = versions.versions_down_from(reader, file.key, min(max(first, 0), file.version), args.per_page + 1)

    def shape(rows: list[Any], more: bool) -> Json:
        return {"file_name": file.name, "count": len(rows), "total": file.version, "versions": rows}

    if not cursor:
        call.request = call.request.changed(file_name=file.name)
    items = (Item(_version_row(call, version), (version.number,)) for version in listed)
    return page(call.request, items, shape, per_page=args.per_page, pin=file.id)


def _version_row(call: Call, version: Version) -> Json:
    return {
        "id": files.version_id(version.file_key, version.number),
        "version": version.number,
        "file_size": version.size,
        "content_sha256": version.sha256,
        "updated_at": timestamp(version.created_at),
        "author": _author(call, version.via),
    }


def _author(call: Call, via: str) -> Json:
    return {"user": call.caller.user.name, "via": via}


class DiffFile(ReadArguments):
    file_name: str | None = None
    file_id: str | None = None
    from_version: int | None = None
    to_version: int | None = None


@tool.reads("files")
def diff_file(call: Call, args: DiffFile) -> Json:
    """A unified diff between two versions of a saved file; by default its last change."""
    with call.reading() as reader:
        file = locate(call, reader, args.file_name, args.file_id) or _missing(reader, args.file_name, args.file_id)
        new = files.require_version(reader, file, args.to_version or file.version)
        start = args.from_version or new.version - 1
        before = files.content_of(reader, files.require_version(reader, file, start)) if start else Content("")
        after = files.content_of(reader, new)
    diff = after.derive("diff", (file.name, before.sha256), lambda: unified_diff(file.name, before.text, after.text))
    frame = {"ok": True, "from_version": start, "to_version": new.version}
    excerpt = Excerpt(diff, 0, len(diff), resumed_offset(call.request))
    return excerpt.fit(call.request, lambda text: frame | {"diff": text}, pin=file.id, at_line_end=True)


def _missing(reader: Reader, name: str | None, file_id: str | None) -> File:
    return _found(None) if file_id or not name else files.require_file(reader, name)


def _found(file: File | None) -> File:
    if file is None:
        raise Refusal("not_found", "No saved file has that id. codekeeper_list_files shows them.")
    return file


class RestoreFile(GuardedArguments):
    file_name: str | None = None
    file_id: str | None = None
    version: int | None = None
    new_name: str | None = None


@tool.writes("files")
def restore_file(call: Call, args: RestoreFile, writer: Writer) -> Json:
    """Undo: store an earlier version's text as a new version. Without version, bring a file back from the trash."""
    guard = args.guard()
    file = _to_restore(writer, args)
    check_guard(writer, file, guard)
    if file.deleted_at:
        file = writes.untrash(writer, file, args.new_name)
    elif args.version is None:
        raise Refusal("not_in_trash", "The file is not in the trash. To go back to an earlier text, send version.")
    elif args.new_name:
        file = writes.rename(writer, file, args.new_name)
    if args.version is None:
        return {"ok": True, "file": file_meta(file)}
    old = files.content_of(writer, files.require_version(writer, file, args.version))
    restored = writes.commit(writer, revise(writer, file, replace_with(old.text), Guard()), kind="restored")
    return {"ok": True, "restored_version": args.version, "file": file_meta(restored)}


def _to_restore(writer: Writer, args: RestoreFile) -> File:
    """At its newest version. A name means the live file when a version is asked for, and else the trashed one."""
    if args.file_id:
        return _found(files.find_by_key(writer, _found(files.find_by_id(writer, args.file_id)).key))
    name = args.file_name or ""
    live, trashed = files.find_file(writer, name), files.find_trashed(writer, name)
    return (live or trashed if args.version else trashed or live) or files.require_file(writer, name)


class RenameFile(GuardedArguments):
    file_name: str
    new_name: str


@tool.writes("files")
def rename_file(call: Call, args: RenameFile, writer: Writer) -> Json:
    """Rename a saved file. Its history, notes and collections follow."""
    return {"ok": True, "file": file_meta(writes.rename(writer, _guarded(writer, args.file_name, args), args.new_name))}


class DeleteFile(GuardedArguments):
    file_name: str


@tool.writes("files", removes=True)
def delete_file(call: Call, args: DeleteFile, writer: Writer) -> Json:
    """Move a saved file to the trash, freeing its name. codekeeper_restore_file brings it back."""
    return {"ok": True, "file": file_meta(writes.trash(writer, _guarded(writer, args.file_name, args)))}


def _guarded(writer: Writer, name: str, args: GuardedArguments) -> File:
    guard = args.guard()
    file = files.require_file(writer, name)
    check_guard(writer, file, guard)
    return file


class ListChanges(ReadArguments):
    since: str | None = Field(None, max_length=40, description="ISO 8601 time, in place of a cursor")


@tool.reads("files", "notes")
def list_changes(call: Call, args: ListChanges) -> Json:
    """Changes to files and notes, oldest first, with their authors: the latest, or all since the cursor of an earlier
    answer."""
    request = call.request.changed(since=None)
    since = args.since and _moment(args.since)
    with call.reading() as reader:
        last = events.last_event_number(reader)
        start = events.last_event_before(reader, since) if since else max(last - LATEST_CHANGES, 0)
        (after,) = request.place(int) or (start,)
        if after > last:
            raise invalid_cursor()
        found = events.events_after(reader, after, request.budget // SHORTEST_CHANGE_BYTES + 2)

    def shape(rows: list[Any], more: bool) -> Json:
        seen = found[len(rows) - 1].number if rows else after
        return {"ok": True, "changes": rows, "cursor": request.write_cursor("", (seen,))}

    return fill(request, (Item(_change_row(call, event), (event.number - 1,)) for event in found), shape)


def _moment(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise invalid_arguments([{"loc": ["since"], "msg": "not a time such as 2026-01-31T09:00:00Z"}]) from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _change_row(call: Call, event: Event) -> Json:
    subject = {"note_id": event.note_id} if event.note_id else {"file_name": event.file_name}
    about = {"version": event.version, "author": _author(call, event.via), "at": timestamp(event.at)}
    return {"kind": event.kind} | subject | about
