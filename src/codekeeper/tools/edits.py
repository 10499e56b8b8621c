"""Changing the text of saved files."""

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import Field, field_validator

from codekeeper import limits
from codekeeper.answers.budget import Json
from codekeeper.answers.document import Address
from codekeeper.answers.files import file_document, file_meta
from codekeeper.answers.modes.lines import LineRange
from codekeeper.answers.modes.outline import OneSymbol
from codekeeper.answers.modes.section import OneSection
from codekeeper.refusal import Refusal
from codekeeper.store import files, writes
from codekeeper.store.database import Writer
from codekeeper.store.files import File
from codekeeper.store.guard import Guard
from codekeeper.store.labels import NO_LABELS, Labels
from codekeeper.store.revisions import Revision, replace_with, revise, sized
from codekeeper.store.uploads import take_upload
from codekeeper.text.content import Content
from codekeeper.text.edit.diff import unified_diff
from codekeeper.text.edit.replace import Edited, Pair, append, apply_pair, apply_pairs, is_beside_comma, replace_span
from codekeeper.tools import tool
from codekeeper.tools.arguments import Arguments, Items, Lines, WriteArguments
from codekeeper.tools.files import Tags
from codekeeper.tools.guarded import GuardedArguments, MergingArguments
from codekeeper.tools.modes import Title, check_modes
from codekeeper.tools.tool import Call

UploadId = Annotated[str | None, Field(description="From PUT /api/agent/upload, in place of the text")]


class SaveFile(MergingArguments):
    file_name: str
    code: str = Field("", description="The whole text")
    upload_id: UploadId = None
    language: str | None = None
    description: str | None = None
    tags: Tags | None = None


@tool.writes("files")
def save_file(call: Call, args: SaveFile, writer: Writer) -> Json:
    """Create a saved file, stored exactly as sent. To replace an existing file's whole text, also send
    expected_content_sha256. To change a part, use an edit tool."""
    if args.upload_id:
        args = args.model_copy(update={"code": _uploaded(writer, args, "code", args.upload_id, keep=args.dry_run)})
    if not args.code:
        raise Refusal("empty_code", "Send the file's text as code.")
    too_long = len(args.description or "") > limits.DESCRIPTION_CHARS
    labels = Labels.parse(language=args.language, description=None if too_long else args.description, tags=args.tags)
    is_blank = args.expected_content_sha256 == "" and files.find_file(writer, args.file_name) is None
    if is_blank or args.expected_content_sha256 is None:
        answer = _create(writer, args, labels)
    else:
        answer = _save_over(writer, args, labels)
    if too_long:
        hint = f"The description is over {limits.DESCRIPTION_CHARS} characters, and was left out."
        answer |= {"description_saved": False, "hint": f"{answer.get('hint', '')} {hint}".strip()}
    return answer


def _create(writer: Writer, args: SaveFile, labels: Labels) -> Json:
    Guard.parse(None, merge=args.on_conflict == "merge")
    if args.dry_run:
        return _preview(unified_diff(writes.free_name(writer, args.file_name), "", sized(args.code).text))
    return {"ok": True, "created": True, "file": file_meta(writes.create(writer, args.file_name, args.code, labels))}


def _save_over(writer: Writer, args: SaveFile, labels: Labels) -> Json:
    guard = args.guard()
    revision = revise(writer, files.require_file(writer, args.file_name), replace_with(args.code), guard)
    answer = _finish(writer, revision, {"created": False}, labels, dry_run=args.dry_run)
    if not args.dry_run and len(revision.after.data) * 2 < revision.file.size:
        hint = f"Over half of the text is gone. To undo: codekeeper_restore_file with version={revision.file.version}."
        answer |= {"shrunk": True, "hint": hint}
    return answer


class EditFile(MergingArguments):
    file_name: str
    old_string: str
    new_string: str
    replace_all: bool = False


@tool.writes("files")
def edit_file(call: Call, args: EditFile, writer: Writer) -> Json:
    """Replace old_string in a saved file. It must match exactly, and once unless replace_all."""
    guard, pair = args.guard(), Pair(args.old_string, args.new_string, args.replace_all)
    revision = revise(writer, _editable(writer, args.file_name), lambda content: apply_pair(content.text, pair), guard)
    counts = {"replacements": revision.replacements, "changed_lines": revision.changed_lines}
    return _finish(writer, revision, counts, dry_run=args.dry_run)


class Edit(Arguments):
    old_string: str
    new_string: str
    replace_all: bool = False


Edits = Annotated[list[Any], Items(Edit)]


class MultiEditFile(MergingArguments):
    file_name: str
    edits: Edits


@tool.writes("files")
def multi_edit_file(call: Call, args: MultiEditFile, writer: Writer) -> Json:
    """Make up to 50 exact replacements in a saved file as one version, each on the result of the last: all or none."""
    pairs = _pairs(args.edits)
    revision = _revise_by_pairs(writer, args.file_name, pairs, args.guard())
    counts = {"edits_applied": len(pairs), "replacements": revision.replacements}
    return _finish(writer, revision, counts | {"changed_lines": revision.changed_lines}, dry_run=args.dry_run)


class FileEdits(Arguments):
    file_name: str
    edits: Edits
    expected_content_sha256: str | None = None


class EditFiles(WriteArguments):
    files: list[FileEdits]

    @field_validator("files", mode="before")
    @classmethod
    def _counted_first(cls, sent: Any) -> Any:
        if isinstance(sent, list) and len(sent) > limits.BATCH_ITEMS:
            raise Refusal("too_many_files", "Split the files over calls.", count=len(sent), max=limits.BATCH_ITEMS)
        return sent


@tool.writes("files")
def edit_files(call: Call, args: EditFiles, writer: Writer) -> Json:
    """Make exact replacements in up to 20 saved files: all or none."""
    if not args.files:
        raise Refusal("missing_files", "Send at least one file with its edits.")
    edited = []
    for index, entry in enumerate(args.files):
        try:
            pairs = _pairs(entry.edits)
            revision = _revise_by_pairs(writer, entry.file_name, pairs, Guard.parse(entry.expected_content_sha256))
        except Refusal as refusal:
            hint = f"{refusal.hint} No file was changed."
            raise Refusal(refusal.code, hint, file_index=index, **refusal.details) from None
        edited.append(file_meta(writes.commit(writer, revision)))
    return {"ok": True, "files": edited}


class AppendFile(GuardedArguments):
    file_name: str
    content: str = ""
    upload_id: UploadId = None
    section: Title | None = Field(None, description="Add at the end of this heading's section")


@tool.writes("files")
def append_file(call: Call, args: AppendFile, writer: Writer) -> Json:
    """Add text at the end of a saved file, starting on a new line."""
    if args.upload_id:
        args = args.model_copy(update={"content": _uploaded(writer, args, "content", args.upload_id)})
    if not args.content:
        raise Refusal("empty_content", "Send the text to add as content.")
    guard, section = args.guard(), OneSection(args.section) if args.section else None
    file = files.require_file(writer, args.file_name)

    def change(content: Content) -> Edited:
        return append(content.text, args.content, at=_span(call, section, file, content)[1] if section else None)

    return _finish(writer, revise(writer, file, change, guard), {"appended_chars": len(args.content)})


class ReplacePart(MergingArguments):
    file_name: str
    content: str = Field(description="Empty removes the part")
    lines: Lines | None = None
    section: Title | None = None
    symbol: Title | None = None

    def address(self) -> Address:
        check_modes(self.model_fields_set)
        if self.lines:
            return LineRange.parse(self.lines)
        if self.section:
            return OneSection(self.section)
        if self.symbol:
            return OneSymbol(self.symbol)
        raise Refusal("missing_address", "Name the part with lines, section or symbol.")


@tool.writes("files", idempotent=True)
def replace_part(call: Call, args: ReplacePart, writer: Writer) -> Json:
    """Replace exactly what codekeeper_get_file returns for lines, section (with its heading) or symbol, without
    sending the old text. Needs expected_content_sha256."""
    address = args.address()
    if args.expected_content_sha256 is None:
        raise Refusal("hash_required", "Send expected_content_sha256: the part may have moved since you read it.")
    guard = args.guard()
    file = _editable(writer, args.file_name)
    advice: Json = {}

    def change(content: Content) -> Edited:
        span = _span(call, address, file, content)
        if args.symbol and not args.content and is_beside_comma(content.text, *span):
            advice["hint"] = "The comma beside the part is kept. If it is spare, remove it with codekeeper_edit_file."
        return replace_span(content.text, *span, args.content)

    revision = revise(writer, file, change, guard)
    return _finish(writer, revision, {"changed_lines": revision.changed_lines}, dry_run=args.dry_run) | advice


def _uploaded(writer: Writer, args: Arguments, field: str, upload_id: str, *, keep: bool = False) -> str:
    if getattr(args, field):
        raise Refusal(f"{field}_and_upload_id", f"Send either {field} or upload_id.")
    return take_upload(writer, upload_id, keep=keep)


def _span(call: Call, address: Address, file: File, content: Content) -> tuple[int, int]:
    return address.span(file_document(file, content, call.runtime.outliner), call.request)


def _editable(writer: Writer, name: str) -> File:
    file = files.require_file(writer, name)
    if not file.size:
        raise Refusal("empty_file", "The file is empty. Add to it with codekeeper_append_file.")
    return file


def _pairs(edits: Sequence[Any]) -> list[Pair]:
    if not edits:
        raise Refusal("missing_edits", "Send at least one {old_string, new_string} in edits.")
    if len(edits) > limits.EDIT_PAIRS:
        raise Refusal("too_many_edits", "Split the edits over calls.", count=len(edits), max=limits.EDIT_PAIRS)
    pairs = []
    for index, sent in enumerate(edits):
        try:
            edit = Edit.parse(sent)
        except Refusal as refusal:
            hint = "Each edit is {old_string, new_string, replace_all?}."
            raise Refusal("invalid_edit", hint, index=index, **refusal.details) from None
        pairs.append(Pair(edit.old_string, edit.new_string, edit.replace_all))
    return pairs


def _revise_by_pairs(writer: Writer, name: str, pairs: list[Pair], guard: Guard) -> Revision:
    return revise(writer, _editable(writer, name), lambda content: apply_pairs(content.text, pairs), guard)


def _preview(diff: str) -> Json:
    return {"ok": True, "dry_run": True, "diff": diff}


def _finish(
    writer: Writer, revision: Revision, facts: Json, labels: Labels = NO_LABELS, *, dry_run: bool = False
) -> Json:
    merged = {"merged": True} if revision.merged else {}
    if dry_run:
        return _preview(revision.diff()) | merged
    unchanged = {} if revision.changes_text else {"unchanged": True}
    return {"ok": True} | facts | merged | unchanged | {"file": file_meta(writes.commit(writer, revision, labels))}
