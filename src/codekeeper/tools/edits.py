"""Changing the text and the labels of saved files."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any

from pydantic import Field, field_validator

from codekeeper import limits
from codekeeper.answers.budget import Json
from codekeeper.answers.document import Address, warning
from codekeeper.answers.files import file_document, file_meta
from codekeeper.answers.modes.outline import OneSymbol
from codekeeper.answers.modes.sections import OneSection
from codekeeper.answers.modes.text import LineRange
from codekeeper.answers.writes import replaced_answer, saved_answer
from codekeeper.core import edits, replacing
from codekeeper.core.changes.file_steps import blaming_file
from codekeeper.core.files import Labels
from codekeeper.core.guards import Guard
from codekeeper.core.records import File
from codekeeper.core.uploads import Upload
from codekeeper.outline import Symbol, has_outline
from codekeeper.refusal import Refusal
from codekeeper.refusal_codes import Code
from codekeeper.text.content import Content
from codekeeper.text.edit.replace import Pair
from codekeeper.tools.framework import tool
from codekeeper.tools.framework.arguments import (
    Arguments,
    Glob,
    GuardedArguments,
    Items,
    Lines,
    MergingArguments,
    WriteArguments,
)
from codekeeper.tools.framework.modes import Title, check_modes
from codekeeper.tools.framework.tool import Call

Tags = Annotated[list[str], Field(max_length=limits.TAGS)]

UploadId = Annotated[str | None, Field(description="From PUT /api/agent/upload, in place of the text")]


class UpdateFileDescription(WriteArguments):
    keeps_blank = frozenset({"description", "tags"})

    file_name: str
    description: str | None = Field(None, description="Up to 500 characters")
    tags: Tags | None = None


@tool.writes("files", idempotent=True)
def update_file_description(call: Call, args: UpdateFileDescription) -> Json:
    """Set a saved file's description or tags, without a new version. Blank clears; what is left out stays."""
    if args.description is None and args.tags is None:
        raise Refusal("no_fields_to_update", "Send description or tags.")
    saved = edits.describe(call.plan, args.file_name, Labels.parse(description=args.description, tags=args.tags))
    file, before = saved.file, saved.before or saved.file
    answer = {
        "ok": True,
        "file_name": file.name,
        "version": file.version,
        "previous_description": before.description,
        "description": file.description,
        "version_created": False,
        "unchanged": file == before,
    }
    return answer if args.tags is None else answer | {"tags": list(file.tags)}


class SaveFile(MergingArguments):
    file_name: str
    code: str = Field("", description="The whole text")
    upload_id: UploadId = None
    language: str | None = None
    description: str | None = None
    tags: Tags | None = None


@tool.writes("files")
def save_file(call: Call, args: SaveFile) -> Json:
    """Create a saved file, stored exactly as sent. To replace an existing file's whole text, also send
    expected_content_sha256. To change a part, use an edit tool. In any write, request_id makes a retry safe."""
    if not (text := _text_or_upload("code", args.code, args.upload_id)):
        raise Refusal("empty_code", "Send the file's text as code.")
    too_long = len(args.description or "") > limits.DESCRIPTION_CHARS
    labels = Labels.parse(language=args.language, description=None if too_long else args.description, tags=args.tags)
    sha256 = args.expected_content_sha256
    # For a new file, a blank hash is one that a client filled in.
    is_new = sha256 is None or (sha256 == "" and call.plan.find(args.file_name) is None)
    guard = Guard.parse(None if is_new else sha256, merge=args.on_conflict == "merge")
    saved = edits.save(call.plan, args.file_name, text, None if is_new else guard, labels)
    answer, hints = saved_answer(saved, created=is_new), []
    if saved.before and not saved.file.media_type and saved.file.size * 2 < saved.before.size:
        answer["shrunk"] = True
        hints.append(
            f"Over half of the text is gone. To undo: codekeeper_restore_file with version={saved.before.version}."
        )
    if too_long:
        answer["description_saved"] = False
        hints.append(f"The description is over {limits.DESCRIPTION_CHARS} characters, and was left out.")
    return answer | {"hint": " ".join(hints)} if hints else answer


class EditFile(MergingArguments):
    file_name: str
    old_string: str
    new_string: str
    replace_all: bool = False


@tool.writes("files")
def edit_file(call: Call, args: EditFile) -> Json:
    """Replace old_string in a saved file. It must match exactly, and once unless replace_all."""
    pair = Pair(args.old_string, args.new_string, args.replace_all)
    saved = edits.edit(call.plan, args.file_name, pair, args.guard())
    return saved_answer(saved, replacements=saved.replacements, changed_lines=saved.changed_lines)


class Edit(Arguments):
    old_string: str
    new_string: str
    replace_all: bool = False


Edits = Annotated[list[Any], Items(Edit)]


class MultiEditFile(MergingArguments):
    file_name: str
    edits: Edits


@tool.writes("files")
def multi_edit_file(call: Call, args: MultiEditFile) -> Json:
    """Make up to 50 exact replacements in a saved file as one version, each on the result of the last: all or none."""
    pairs = _pairs(args.edits)
    saved = edits.edit(call.plan, args.file_name, pairs, args.guard())
    return saved_answer(
        saved, edits_applied=len(pairs), replacements=saved.replacements, changed_lines=saved.changed_lines
    )


class FileEdits(Arguments):
    file_name: str
    edits: Edits = []  # noqa: RUF012 - pydantic copies it
    code: str | None = None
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
def edit_files(call: Call, args: EditFiles) -> Json:
    """Change up to 20 saved files, all or none: each by edits, or with code as save_file would."""
    if not args.files:
        raise Refusal("missing_files", "Send at least one file with its edits.")
    entries = []
    for index, entry in enumerate(args.files):
        with blaming_file(index):
            if entry.code and entry.edits:
                raise Refusal("code_and_edits", "Send either code or edits for a file.")
            # For a new file, a blank hash is one that a client filled in.
            guard = Guard.parse(
                (entry.expected_content_sha256 or None) if entry.code else entry.expected_content_sha256
            )
            entries.append(edits.FileEdits(entry.file_name, entry.code or _pairs(entry.edits), guard))
    written = edits.edit_many(call.plan, entries)
    warned = warning(
        " ".join(f"files[{index}]: {saved.warning}" for index, saved in enumerate(written) if saved.warning)
    )
    return {"ok": True, "files": [file_meta(saved.file) for saved in written]} | warned


class ReplaceInFiles(WriteArguments):
    old_string: str
    new_string: str
    regex: bool = Field(False, description=r"\1 is a group")
    case_sensitive: bool = True
    whole_word: bool = False
    file_pattern: Glob = None
    expected_count: int | None = None


@tool.writes("files")
def replace_in_files(call: Call, args: ReplaceInFiles) -> Json:
    """Replace every occurrence in all saved files, or those of file_pattern: all or none. No need to read first."""
    options = args.model_dump(exclude={"old_string", "new_string", "request_id", "dry_run"})
    replaced = replacing.replace_everywhere(call.plan, args.old_string, args.new_string, **options)
    return replaced_answer(replaced, replacing.sample(call.plan, replaced) if args.dry_run else None)


class AppendFile(GuardedArguments):
    file_name: str
    content: str = ""
    upload_id: UploadId = None
    section: Title | None = Field(None, description="Add at the end of this heading's section")


@tool.writes("files", additive=True)
def append_file(call: Call, args: AppendFile) -> Json:
    """Add text at the end of a saved file, starting on a new line."""
    if not (text := _text_or_upload("content", args.content, args.upload_id)):
        raise Refusal("empty_content", "Send the text to add as content.")
    within = partial(_span, call, OneSection(args.section)) if args.section else None
    saved, chars = edits.append(call.plan, args.file_name, text, args.guard(), within)
    return saved_answer(saved, appended_chars=chars)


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
def replace_part(call: Call, args: ReplacePart) -> Json:
    """Replace exactly what codekeeper_get_file returns for lines, section (with its heading) or symbol, without
    sending the old text. Needs expected_content_sha256."""
    address = args.address()
    if args.expected_content_sha256 is None:
        raise Refusal("hash_required", "Send expected_content_sha256: the part may have moved since you read it.")

    def locate(file: File, content: Content) -> tuple[int, int] | Symbol:
        if isinstance(address, OneSymbol) and has_outline(file.name):
            return address.find(file_document(file, content, call.actor.runtime.outliner), call.request)
        return _span(call, address, file, content)

    saved = edits.replace_part(call.plan, args.file_name, locate, args.content, args.guard())
    return saved_answer(saved, changed_lines=saved.changed_lines)


class SetValue(GuardedArguments):
    file_name: str
    key: Title = Field(description="As in the outline: a.b[0].c")
    value: str | None = Field(None, description="JSON text")
    remove: bool = False


@tool.writes("files")
def set_value(call: Call, args: SetValue) -> Json:
    """Set, add or remove one key of JSON, YAML, TOML or Markdown front matter. Comments and layout stay."""
    if args.remove == (args.value is not None):
        raise Refusal("value_or_remove", "Send either value, as JSON text in a string, or remove=true.")
    saved, previous = edits.set_value(call.plan, args.file_name, args.key, args.value, args.guard())
    return saved_answer(saved) if previous is None else saved_answer(saved, previous=previous)


def _text_or_upload(field: str, text: str, upload_id: str | None) -> str | Upload:
    if text and upload_id:
        code: Code = "code_and_upload_id" if field == "code" else "content_and_upload_id"
        raise Refusal(code, f"Send either {field} or upload_id.")
    return Upload(upload_id) if upload_id else text


def _span(call: Call, address: Address, file: File, content: Content) -> tuple[int, int]:
    return address.span(file_document(file, content, call.actor.runtime.outliner), call.request)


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
