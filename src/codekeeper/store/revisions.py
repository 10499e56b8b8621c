"""Working out a file's next text under the guard. Nothing is stored until `writes.commit`."""

from collections.abc import Callable
from dataclasses import dataclass

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.store.database import Reader
from codekeeper.store.files import File, content_of
from codekeeper.store.guard import Guard
from codekeeper.store.versions import Version, latest_with_hash, load_content
from codekeeper.text.content import Content
from codekeeper.text.edit.diff import changed_lines, unified_diff
from codekeeper.text.edit.merge import merge
from codekeeper.text.edit.replace import Edited

Change = Callable[[Content], Edited]


@dataclass(frozen=True)
class Revision:
    file: File
    before: Content
    after: Content
    replacements: int
    changed_lines: list[tuple[int, int]]
    merged: bool = False

    @property
    def changes_text(self) -> bool:
        return self.after.sha256 != self.file.sha256

    def diff(self) -> str:
        return unified_diff(self.file.name, self.before.text, self.after.text)


def replace_with(text: str) -> Change:
    return lambda _content: Edited(text, 0, [])


def sized(text: str) -> Content:
    """The text as a file's content, if it is not too large for one."""
    content = Content(text) if len(text) <= limits.FILE_BYTES else None
    if content is None or len(content.data) > limits.FILE_BYTES:
        raise Refusal("code_too_large", "A file holds at most `max` bytes. Split the text.", max=limits.FILE_BYTES)
    return content


def revise(reader: Reader, file: File, change: Change, guard: Guard) -> Revision:
    newest = content_of(reader, file)
    if guard.admits(file.sha256):
        edited = change(newest)
        return Revision(file, newest, sized(edited.text), edited.replacements, edited.changed_lines)
    base = latest_with_hash(reader, file.key, guard.sha256 or "")
    if base is None or not guard.merge:
        raise _conflict(reader, file, base)
    original = load_content(reader, file.key, base.number, base.sha256)
    edited = change(original)
    merged = merge(original.text, sized(edited.text).text, newest.text)
    if merged is None:
        raise _conflict(reader, file, base, overlapping=True)
    return Revision(file, newest, sized(merged), edited.replacements, changed_lines(newest.text, merged), merged=True)


def check_guard(reader: Reader, file: File, guard: Guard) -> None:
    """For writes that have nothing to merge."""
    if not guard.admits(file.sha256):
        raise _conflict(reader, file, latest_with_hash(reader, file.key, guard.sha256 or ""))


def _conflict(reader: Reader, file: File, base: Version | None, *, overlapping: bool = False) -> Refusal:
    if base is None:
        return Refusal("conflict", "No version of this file has that hash. Read the file again.", file=file)
    original = load_content(reader, file.key, base.number, base.sha256)
    cause = "Your change overlaps one made since your read" if overlapping else "The file changed since your read"
    return Refusal(
        "conflict",
        f"{cause}; nothing was written. See `changes`, and send yours again with file.content_sha256.",
        file=file,
        base_version=base.number,
        changes=unified_diff(file.name, original.text, content_of(reader, file).text, context=1),
    )
