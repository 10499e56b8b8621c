"""The arrival of one thing. A label or a field that the store would refuse costs only itself."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

from codekeeper import limits
from codekeeper.moving_in.backup import BackupFile
from codekeeper.moving_in.records import NoteRecord
from codekeeper.moving_in.report import Left, Report, quoted
from codekeeper.refusal import Refusal
from codekeeper.store import notes
from codekeeper.store.database import Writer
from codekeeper.store.labels import Labels
from codekeeper.store.note_fields import NoteFields
from codekeeper.store.notes import Target

T = TypeVar("T")


@dataclass(frozen=True)
class Step:
    """The transaction of one thing, and what the report says if it commits."""

    writer: Writer
    shown: str
    report: Report

    def count(self, kind: str, *, is_new: bool) -> None:
        (self.report.carried if is_new else self.report.already_here)[kind] += 1

    def leave(self, part: str, why: str) -> None:
        self.report.left.append(Left(f"{part} of {self.shown}", why))

    def optional(self, part: str, check: Callable[..., T], *args: object, **keywords: object) -> T | None:
        """A part that is refused is left, and the rest arrives without it."""
        try:
            return check(*args, **keywords)
        except Refusal as refusal:
            self.leave(part, refusal.hint)
            return None


def file_labels(step: Step, source: BackupFile) -> Labels:
    record = source.record
    language = step.optional("the language", Labels.parse, language=record.programming_language)
    parsed = (step.optional(f"the tag {quoted(tag)}", Labels.parse, tags=[tag]) for tag in record.tags)
    tags = tuple(dict.fromkeys(tag for labels in parsed if labels for tag in labels.tags or ()))
    for tag in tags[limits.TAGS :]:
        step.leave(f"the tag {quoted(tag)}", f"A file has at most {limits.TAGS} tags.")
    return Labels(language.language if language else None, record.description, tags[: limits.TAGS])


def note_fields(step: Step, record: NoteRecord, target: Target) -> NoteFields:
    fields = NoteFields(is_minimized=record.is_minimized)
    for name in ("title", "color", "mode", "anchor_text"):
        one = NoteFields(**{name: getattr(record, name)})
        fields = replace(fields, **step.optional(f"the {name}", one.checked) or {})
    if fields.title and notes.id_of_titled(step.writer, target, fields.title):
        step.leave("the title", "Another note there has it.")
        return replace(fields, title=None)
    return fields
