"""These tools change the text and the labels of saved files."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Annotated, Any

from pydantic import Field, field_validator

from codekeeper import limits
from codekeeper.answers.budget import Json, encode
from codekeeper.answers.document import Address, warning
from codekeeper.answers.files import file_document, file_meta
from codekeeper.answers.links import relinked
from codekeeper.answers.modes.outline import OneSymbol
from codekeeper.answers.modes.sections import OneSection
from codekeeper.answers.modes.text import LineRange
from codekeeper.answers.writes import changed_files_answer, moved_answer, replaced_answer, saved_answer
from codekeeper.core import copies, edits, moves, replacing, values
from codekeeper.core.changes.file_steps import blaming_file
from codekeeper.core.files import Labels
from codekeeper.core.guards import Guard
from codekeeper.core.records import DESCRIPTIVE_LABELS, File
from codekeeper.core.uploads import Upload
from codekeeper.outline import Symbol, has_outline
from codekeeper.refusal import Refusal
from codekeeper.refusal_codes import Code
from codekeeper.text.content import Content
from codekeeper.text.data.key_edits import KeyEdit
from codekeeper.text.edit.replace import Pair
from codekeeper.text.ingest import Body
from codekeeper.text.names import clean_name
from codekeeper.tools.framework import tool
from codekeeper.tools.framework.arguments import (
    Arguments,
    Glob,
    GuardedArguments,
    Items,
    Lines,
    MergingArguments,
    WriteArguments,
    invalid_arguments,
)
from codekeeper.tools.framework.modes import Title, check_modes
from codekeeper.tools.framework.tool import Call

Tags = Annotated[list[str], Field(max_length=limits.TAGS)]

UploadId = Annotated[str | None, Field(description="From PUT /api/agent/upload, in place of the text")]


class UpdateFileDescription(WriteArguments):
    """These arguments hold a file's new labels. A blank one clears that label."""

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
    file = saved.file
    before = saved.before or file
    answer = {
        "ok": True,
        "file_name": file.name,
        "version": file.version,
        "previous_description": before.description,
        "description": file.description,
        "version_created": False,
        "unchanged": file == before,
    }
    return answer | {label: getattr(file, label) for label in DESCRIPTIVE_LABELS if label in args.model_fields_set}


class TextArguments(GuardedArguments):
    """A write's text can be sent, uploaded, or taken from a saved file."""

    file_name: str
    upload_id: UploadId = None
    from_file: str | None = Field(None, description="Copy this saved file, in place of the text")
    from_section: Title | None = Field(None, description="Only this heading's section")
    from_version: int | None = None
    move: bool = Field(False, description="Also remove it from there")

    @property
    def moves_whole_file(self) -> bool:
        """Tell whether the write takes all of another file's current text, and removes that file."""
        return bool(self.move and self.from_file and not (self.from_section or self.from_version))

    def text(self, call: Call, field: str, sent: str) -> tuple[str | Body | Upload, Json]:
        """Return what is to be written, and what the answer says of links. `field` is the text's argument.

        With `move`, the text's removal is planned too.
        """
        if sent and self.upload_id:
            code: Code = "code_and_upload_id" if field == "code" else "content_and_upload_id"
            raise Refusal(code, f"Send either {field} or upload_id.")
        if self.from_file is None:
            if self.from_section or self.from_version or self.move:
                raise invalid_arguments(
                    [{"loc": ["from_file"], "msg": "is needed with from_section, from_version or move"}]
                )
            if self.upload_id:
                return Upload(self.upload_id), {}
            return sent, {}
        if sent or self.upload_id:
            raise invalid_arguments([{"loc": ["from_file"], "msg": f"goes in place of {field} or upload_id"}])
        if self.move and self.from_version:
            raise invalid_arguments([{"loc": ["move"], "msg": "cannot remove an earlier version"}])
        if self.moves_whole_file and clean_name(self.from_file) == clean_name(self.file_name):
            raise invalid_arguments([{"loc": ["from_file"], "msg": "cannot be moved into itself"}])

        part = _section_finder(call, self.from_section)
        if not self.move:
            return copies.source(call.plan, self.from_file, self.from_version, part).taken, {}
        taken, links = copies.move(call.plan, self.from_file, self.file_name, part)
        about_links = {}
        if links.mended or links.broken:
            about_links = relinked(links)
        if self.moves_whole_file:
            about_links |= warning(copies.merged_links_warning(call.plan, self.from_file))
        return taken, about_links


class SaveFile(MergingArguments, TextArguments):
    """These arguments hold a file's whole text, or its source, and its labels."""

    file_name: str
    code: str = Field("", description="The whole text")
    language: str | None = None
    description: str | None = None
    tags: Tags | None = None


@tool.writes("files")
def save_file(call: Call, args: SaveFile) -> Json:
    """Create a saved file, exactly as sent, or as a copy. To replace a whole file, add expected_content_sha256."""
    if args.moves_whole_file and not (args.code or args.upload_id or args.expected_content_sha256):
        # To a new name that is a rename, which links and history follow.
        moved = moves.rename(call.plan, args.from_file or "", args.file_name, update_links=True)
        edits.describe(call.plan, args.file_name, Labels.parse(description=args.description, tags=args.tags))
        return moved_answer(moved)
    text, about_links = args.text(call, "code", args.code)
    if not text:
        raise Refusal("empty_code", "Send the file's text as code.")
    description = args.description
    is_description_too_long = len(description or "") > limits.DESCRIPTION_CHARS
    if is_description_too_long:
        description = None
    labels = Labels.parse(language=args.language, description=description, tags=args.tags)
    sha256 = args.expected_content_sha256
    # For a new file, a blank hash is one that a client filled in.
    if sha256 == "" and call.plan.find(args.file_name) is None:
        sha256 = None
    is_new = sha256 is None
    # Parsed for a new file too, so that a merge without a hash is refused.
    guard = Guard.parse(sha256, merge=args.on_conflict == "merge")
    saved = edits.save(call.plan, args.file_name, text, None if is_new else guard, labels)

    answer = saved_answer(saved, created=is_new, **about_links)
    hints = []
    if "hint" in about_links:
        hints.append(about_links["hint"])
    if saved.before and not saved.file.media_type and saved.file.size * 2 < saved.before.size:
        answer["shrunk"] = True
        hints.append(
            f"Over half of the text is gone. To undo: codekeeper_restore_file with version={saved.before.version}."
        )
    if is_description_too_long:
        answer["description_saved"] = False
        hints.append(f"The description is over {limits.DESCRIPTION_CHARS} characters, and was left out.")
    if hints:
        answer["hint"] = " ".join(hints)
    return answer


class EditFile(MergingArguments):
    """These arguments hold one exact replacement in one file."""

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
    """An edit is one exact replacement in a list of them."""

    old_string: str
    new_string: str
    replace_all: bool = False


Edits = Annotated[list[Any], Items(Edit)]


class MultiEditFile(MergingArguments):
    """These arguments hold the replacements to make in one file, in order."""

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


class EditsOfFile(Arguments):
    """This is one file's part of `edit_files`: its edits, or its whole text."""

    file_name: str
    edits: Edits = []  # noqa: RUF012 - pydantic copies it
    code: str | None = None
    expected_content_sha256: str | None = None


class EditFiles(WriteArguments):
    """These arguments list the files to change together. They are counted before any is validated."""

    files: list[EditsOfFile]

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
            sha256 = entry.expected_content_sha256
            # For a new file, a blank hash is one that a client filled in.
            if entry.code and not sha256:
                sha256 = None
            guard = Guard.parse(sha256)
            entries.append(edits.FileEdits(entry.file_name, entry.code or _pairs(entry.edits), guard))
    written = edits.edit_many(call.plan, entries)
    warnings = [f"files[{index}]: {saved.warning}" for index, saved in enumerate(written) if saved.warning]
    return {"ok": True, "files": [file_meta(saved.file) for saved in written]} | warning(" ".join(warnings))


class ReplaceInFiles(WriteArguments):
    """These arguments say what to replace, how it is matched, and in which files."""

    old_string: str
    new_string: str
    regex: bool = Field(False, description=r"\1 is a group")
    case_sensitive: bool = True
    whole_word: bool = False
    file_pattern: Glob = None
    expected_count: int | None = Field(None, description="Refuse any other total")


@tool.writes("files")
def replace_in_files(call: Call, args: ReplaceInFiles) -> Json:
    """Replace every occurrence in all saved files, or those of file_pattern: all or none. No need to read first."""
    options = args.model_dump(exclude={"old_string", "new_string", "request_id", "dry_run"})
    replaced = replacing.replace_everywhere(call.plan, args.old_string, args.new_string, **options)
    if args.dry_run:
        return replaced_answer(replaced, replacing.sample(call.plan, replaced))
    return replaced_answer(replaced)


class AppendFile(TextArguments):
    """These arguments hold the text to add, or its source, and where it goes."""

    file_name: str
    content: str = ""
    section: Title | None = Field(None, description="Add at the end of this heading's section")
    create: bool = Field(False, description="If missing")


@tool.writes("files", additive=True)
def append_file(call: Call, args: AppendFile) -> Json:
    """Add text at the end of a saved file, starting on a new line."""
    text, about_links = args.text(call, "content", args.content)
    if not text:
        raise Refusal("empty_content", "Send the text to add as content.")
    within = _section_finder(call, args.section)
    saved, chars = edits.append(call.plan, args.file_name, text, args.guard(), within, create=args.create)
    created = {}
    if saved.before is None:
        created["created"] = True
    return saved_answer(saved, appended_chars=chars, **created, **about_links)


class ReplacePart(MergingArguments):
    """These arguments name one part of a file, and hold the text that takes its place."""

    file_name: str
    content: str = Field(description="Empty removes the part")
    lines: Lines | None = Field(None, description="[first,last]")
    section: Title | None = Field(None, description="With its heading")
    symbol: Title | None = Field(None, description="A definition or key")

    def address(self) -> Address:
        """Return the part that the arguments name, and refuse if they name none or two."""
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
    """Replace or remove lines, a section or a symbol without sending the old text. Needs expected_content_sha256."""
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
    """These arguments name a key, in one file or many, and what to do to its value."""

    file_name: str | None = None
    file_pattern: str | None = Field(None, description="Globs, in place of file_name")
    key: Title = Field(description="As a.b[0].c")
    value: str | None = Field(None, description="JSON, or a bare word")
    add: str | None = Field(None, description="Item(s) to put in the key's list")
    drop: str | None = Field(None, description="Item(s) to take out of it")
    remove: bool = Field(False, description="The whole key")

    @classmethod
    def tidy(cls, sent: Mapping[str, Any]) -> Json:
        """Take a real JSON value as its text."""
        as_text = {}
        for name in ("value", "add", "drop"):
            given = sent.get(name)
            # A client that fills in every argument sends these for none.
            is_blank = given is None or (name != "value" and given == [])
            if not is_blank and not isinstance(given, str):
                with suppress(ValueError):
                    as_text[name] = encode(given).decode()
        return super().tidy({**sent, **as_text})

    def edit(self) -> KeyEdit:
        """Return the one edit that the arguments ask for."""
        edits_items = self.add is not None or self.drop is not None
        if [self.value is not None, self.remove, edits_items].count(True) != 1:
            raise Refusal("value_or_remove", "Send one of: value; add, drop or both; or remove=true.")
        return KeyEdit(self.key, self.value, self.add, self.drop)


@tool.writes("files")
def set_value(call: Call, args: SetValue) -> Json:
    """Set one key of JSON, YAML, TOML or Markdown front matter, such as tags, in one file or many. Layout stays."""
    if (args.file_name is None) == (args.file_pattern is None):
        raise invalid_arguments([{"loc": ["file_name"], "msg": "send either it or file_pattern"}])
    if args.file_pattern:
        if args.expected_content_sha256:
            raise invalid_arguments([{"loc": ["expected_content_sha256"], "msg": "goes only with file_name"}])
        return changed_files_answer(values.set_in_files(call.plan, args.file_pattern, args.edit()))
    saved, previous = values.set_in_file(call.plan, args.file_name or "", args.edit(), args.guard())
    if previous is None:
        return saved_answer(saved)
    return saved_answer(saved, previous=previous)


def _span(call: Call, address: Address, file: File, content: Content) -> tuple[int, int]:
    return address.span(file_document(file, content, call.actor.runtime.outliner), call.request)


def _section_finder(call: Call, title: str | None) -> Callable[[File, Content], tuple[int, int]] | None:
    """Return the function that finds a heading's section in a file, or None if no heading was named."""
    if not title:
        return None
    return partial(_span, call, OneSection(title))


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
