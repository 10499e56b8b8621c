"""These tools show one file's versions and diffs, and restore, rename and delete files."""

from typing import Annotated, Any, Literal

from pydantic import Field

from codekeeper.answers.budget import Json, most_that_fit, timestamp
from codekeeper.answers.changes import author_of
from codekeeper.answers.paging import Excerpt, Item, page, resumed_offset
from codekeeper.answers.writes import moved_answer
from codekeeper.core import files, history, moves
from codekeeper.core.records import DESCRIPTIVE_LABELS, File, Version, version_id
from codekeeper.tools.files import locate
from codekeeper.tools.framework import tool
from codekeeper.tools.framework.arguments import GuardedArguments, PageNumber, ReadArguments, clamped
from codekeeper.tools.framework.tool import Call

LOST_LABELS = 5


class ListVersions(ReadArguments):
    """These arguments name a file, and the page of its versions to list."""

    file_name: str
    page: PageNumber = 1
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
    total = file.version - history.first_version(call.actor, file) + 1
    is_first_page = first == file.version
    lost = _lost_labels(call, file) if is_first_page else {}

    def shape(rows: list[Any], more: bool) -> Json:
        return {"file_name": file.name, "count": len(rows), "total": total, "versions": rows} | lost

    items = (Item(_version_row(version), (version.number,)) for version in listed)
    return page(call.request, items, shape, per_page=args.per_page, pin=file.id)


def _lost_labels(call: Call, file: File) -> Json:
    """Return the latest of a file's earlier descriptions and tags, in at most a quarter of the budget."""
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


class DiffFile(ReadArguments):
    """These arguments name a file, and the two versions to compare."""

    file_name: str | None = None
    file_id: str | None = None
    from_version: int | None = None
    to_version: int | None = None


@tool.reads("files")
def diff_file(call: Call, args: DiffFile) -> Json:
    """A unified diff between two versions of a saved file; by default its last change."""
    file = locate(call, args.file_name, args.file_id)
    if file is None:
        if args.file_id or not args.file_name:
            raise files.missing_id()
        # Its refusal says why the name finds nothing.
        file = files.get(call.actor, args.file_name)
    compared = history.compare(call.actor, file, args.from_version, args.to_version)
    frame = {"ok": True, "from_version": compared.start, "to_version": compared.file.version}
    excerpt = Excerpt(compared.diff, 0, len(compared.diff), resumed_offset(call.request))
    return excerpt.fit(call.request, lambda text: frame | {"diff": text}, pin=file.id, at_line_end=True)


def _found(file: File | None) -> File:
    if file is None:
        raise files.missing_id()
    return file


class RestoreFile(GuardedArguments):
    """These arguments name what to bring back: a trashed file or folder, an earlier version, or earlier labels."""

    file_name: str | None = None
    file_id: str | None = None
    version: int | None = None
    new_name: str | None = None
    labels: list[Literal[DESCRIPTIVE_LABELS]] = Field(  # type: ignore[valid-type]
        [], max_length=len(DESCRIPTIVE_LABELS), description="Bring these back"
    )


@tool.writes("files")
def restore_file(call: Call, args: RestoreFile) -> Json:
    """Store an earlier version's text as a new version, or with new_name as a copy. Without version, take a file or
    folder/ out of the trash."""
    file: File | str = args.file_name or ""
    if args.file_id:
        file = _found(files.by_id(call.actor, args.file_id))
    moved = moves.restore(call.plan, file, args.version, args.guard(), args.new_name, earlier=args.labels)
    answer = moved_answer(moved, args.version)
    if moved.saved is None:
        return answer
    answer |= {label: getattr(moved.saved.file, label) for label in args.labels}
    if args.version and not args.labels and history.lost_labels(call.actor, moved.saved.file):
        answer["hint"] = "Its labels were left as they are. To bring back one, such as description, name it in labels."
    return answer


class RenameFile(GuardedArguments):
    """These arguments name a file, a folder or a heading, and its new name."""

    file_name: str
    new_name: str
    section: str | None = Field(None, description="A heading, to retitle as new_name")
    update_links: bool = True


@tool.writes("files")
def rename_file(call: Call, args: RenameFile) -> Json:
    """Rename a saved file, a folder/ or a heading. Links, history and notes follow."""
    if args.section is None:
        moved = moves.rename(call.plan, args.file_name, args.new_name, args.guard(), update_links=args.update_links)
    else:
        moved = moves.rename_heading(
            call.plan, args.file_name, args.section, args.new_name, args.guard(), update_links=args.update_links
        )
    return moved_answer(moved)


class DeleteFile(GuardedArguments):
    """These arguments name the file or folder to move to the trash."""

    file_name: str


@tool.writes("files")
def delete_file(call: Call, args: DeleteFile) -> Json:
    """Move a saved file or a folder/ to the trash, freeing its name. codekeeper_restore_file brings it back."""
    return moved_answer(moves.trash(call.plan, args.file_name, args.guard()))
