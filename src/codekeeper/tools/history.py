"""What changed, and the ways back: versions, diffs, restoring, renaming and the trash."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import Field

from codekeeper.answers.budget import Json, most_that_fit, timestamp
from codekeeper.answers.paging import Excerpt, Item, fill, page, resumed_offset
from codekeeper.answers.request import invalid_cursor
from codekeeper.answers.writes import folder_answer, moved_answer
from codekeeper.core import bulk, edits, files, history
from codekeeper.core.records import Event, File, Version, version_id
from codekeeper.text.names import is_folder
from codekeeper.tools.files import locate
from codekeeper.tools.framework import tool
from codekeeper.tools.framework.arguments import GuardedArguments, Page, ReadArguments, clamped, invalid_arguments
from codekeeper.tools.framework.tool import Call

LATEST_CHANGES = 20
LOST_LABELS = 5
# No row of list_changes is shorter, so the budget bounds how many need be read.
SHORTEST_CHANGE_BYTES = 80


class ListVersions(ReadArguments):
    file_name: str
    page: Page = 1
    per_page: Annotated[int, clamped(1, 200)] = 25


@tool.reads("files")
def list_versions(call: Call, args: ListVersions) -> Json:
    """List a saved file's versions, newest first, with who wrote each."""
    if call.pinned is None:
        file = files.get(call.actor, args.file_name)
        call.repeat(file_name=file.name)
    else:
        file = _found(files.by_id(call.actor, call.pinned))
    (first,) = call.request.place(int) or (file.version - (args.page - 1) * args.per_page,)
    listed = history.versions(call.actor, file, first=first, limit=args.per_page + 1)
    lost = _lost_labels(call, file) if first == file.version else {}

    def shape(rows: list[Any], more: bool) -> Json:
        return {"file_name": file.name, "count": len(rows), "total": file.version, "versions": rows} | lost

    items = (Item(_version_row(version), (version.number,)) for version in listed)
    return page(call.request, items, shape, per_page=args.per_page, pin=file.id)


def _lost_labels(call: Call, file: File) -> Json:
    """The latest that fit in a part of the budget."""
    rows = [
        {each.label: each.old, "replaced_at": timestamp(each.event.at)}
        for each in history.lost_labels(call.actor, file)[:LOST_LABELS]
    ]
    count = most_that_fit(call.request.budget // 4, len(rows), lambda count: {"": rows[:count]})
    return {"earlier_labels": rows[:count]} if count else {}


def _version_row(version: Version) -> Json:
    return {
        "id": version_id(version.subject, version.number),
        "version": version.number,
        "file_size": version.size,
        "content_sha256": version.sha256,
        "updated_at": timestamp(version.created_at),
        "author": author_of(version),
    }


def author_of(change: Version | Event) -> Json:
    return {"user": change.author, "via": change.via}


class DiffFile(ReadArguments):
    file_name: str | None = None
    file_id: str | None = None
    from_version: int | None = None
    to_version: int | None = None


@tool.reads("files")
def diff_file(call: Call, args: DiffFile) -> Json:
    """A unified diff between two versions of a saved file; by default its last change."""
    file = locate(call, args.file_name, args.file_id)
    file = file or (files.get(call.actor, args.file_name) if args.file_name and not args.file_id else _found(None))
    compared = history.compare(call.actor, file, args.from_version, args.to_version)
    frame = {"ok": True, "from_version": compared.start, "to_version": compared.file.version}
    excerpt = Excerpt(compared.diff, 0, len(compared.diff), resumed_offset(call.request))
    return excerpt.fit(call.request, lambda text: frame | {"diff": text}, pin=file.id, at_line_end=True)


def _found(file: File | None) -> File:
    if file is None:
        raise files.missing_id()
    return file


class RestoreFile(GuardedArguments):
    file_name: str | None = None
    file_id: str | None = None
    version: int | None = None
    new_name: str | None = None
    labels: list[Literal["description", "tags"]] = Field([], max_length=2, description="Bring these back")


@tool.writes("files")
def restore_file(call: Call, args: RestoreFile) -> Json:
    """Store an earlier version's text as a new version. Without version, take a file or folder/ out of the
    trash."""
    guard = args.guard()
    if args.file_name and is_folder(args.file_name):
        return folder_answer(bulk.restore_folder(call.actor, args.file_name, args.version, guard, args.new_name))
    file = _found(files.by_id(call.actor, args.file_id)) if args.file_id else args.file_name or ""
    saved = edits.restore(call.actor, file, args.version, guard, args.new_name, earlier=args.labels)
    answer = moved_answer(saved, args.version) | {label: getattr(saved.file, label) for label in args.labels}
    if args.version and not args.labels and history.lost_labels(call.actor, saved.file):
        answer["hint"] = "The description and tags were left as they are. To bring one back, name it in labels."
    return answer


class RenameFile(GuardedArguments):
    file_name: str
    new_name: str


@tool.writes("files")
def rename_file(call: Call, args: RenameFile) -> Json:
    """Rename a saved file, or a whole folder/. History, notes and collections follow."""
    if is_folder(args.file_name):
        return folder_answer(bulk.move_folder(call.actor, args.file_name, args.new_name, args.guard()))
    return moved_answer(edits.rename(call.actor, args.file_name, args.new_name, args.guard()))


class DeleteFile(GuardedArguments):
    file_name: str


@tool.writes("files")
def delete_file(call: Call, args: DeleteFile) -> Json:
    """Move a saved file or a folder/ to the trash, freeing its name. codekeeper_restore_file brings it back."""
    if is_folder(args.file_name):
        return folder_answer(bulk.trash_folder(call.actor, args.file_name, args.guard()))
    return moved_answer(edits.trash(call.actor, args.file_name, args.guard()))


class ListChanges(ReadArguments):
    since: str | None = Field(None, max_length=40, description="ISO 8601 time, in place of a cursor")
    all_kinds: bool = Field(False, description="Also boards, collections")


@tool.reads("files", "notes")
def list_changes(call: Call, args: ListChanges) -> Json:
    """Changes to files and notes, oldest first, with their authors: the latest, or all since the cursor of an earlier
    answer."""
    actor, request = call.actor, call.request.changed(since=None)
    since = args.since and _moment(args.since)
    if place := request.place(int):
        if (after := place[0]) > history.last_event(actor):
            raise invalid_cursor()
    elif since:
        after = history.last_event(actor, before=since)
    else:
        latest = history.latest(actor, LATEST_CHANGES, all_kinds=args.all_kinds)
        after = latest[-1].number - 1 if latest else 0
    found = history.after(actor, after, request.budget // SHORTEST_CHANGE_BYTES + 2, all_kinds=args.all_kinds)

    def shape(rows: list[Any], more: bool) -> Json:
        seen = found[len(rows) - 1].number if rows else after
        return {"ok": True, "changes": rows, "cursor": request.write_cursor("", (seen,))}

    return fill(request, (Item(_change_row(event), (event.number - 1,)) for event in found), shape)


def _moment(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise invalid_arguments([{"loc": ["since"], "msg": "not a time such as 2026-01-31T09:00:00Z"}]) from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _change_row(event: Event) -> Json:
    subject = {"note_id": event.note_id} if event.note_id else {"file_name": event.file_name}
    subject |= {name: value for name in ("board_id", "collection_id") if (value := getattr(event, name))}
    return (
        {"kind": event.kind}
        | subject
        | {"version": event.version, "author": author_of(event), "at": timestamp(event.at)}
    )
