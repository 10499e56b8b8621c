"""These are the steps that a plan can take on a note. A note is short, so each of its versions is stored whole."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from codekeeper.core.changes.plan import Plan
from codekeeper.core.changes.steps import Step
from codekeeper.store.columns import new_id
from codekeeper.store.content.files import File
from codekeeper.store.content.notes import Note, Target
from codekeeper.store.content.versions import pack_keyframe
from codekeeper.text.content import Content


def create(plan: Plan, target: Target, file: File | None, content: Content, values: Mapping[str, Any]) -> Note:
    """Make a note with these values of its fields. `file` is the one that the target names, if it names one."""
    plan.screen("", content.text, field="content")
    unset = dict.fromkeys(("title", "mode", "anchor_text", "line", "lost_from", "deleted_at", "file_deleted_at"))
    dates = {"created_at": plan.now, "updated_at": plan.now}
    given: dict[str, Any] = {"id": new_id(), **unset, **dates, **vars(target), **_newest(1, content), **values}
    # Its number is that of its event, which it gets when it is stored.
    note = Note(number=0, file_name=file.name if file else None, **given)
    plan.add(Step("note_created", None, note, pack_keyframe(1, content)))
    return note


def change(plan: Plan, note: Note, event: str, changes: Mapping[str, Any], content: Content | None = None) -> Note:
    """Set a note's fields, and with `content` its next version. Where nothing differs, there is no step."""
    if content and content.sha256 == note.sha256:
        content = None
    if content is None and replace(note, **changes) == note:
        return note
    if content and event != "note_restored":
        plan.screen(plan.text(note).text, content.text, field="content")
    after = replace(note, **changes, updated_at=plan.now)
    packed = None
    if content:
        after = replace(after, **_newest(note.version + 1, content))
        packed = pack_keyframe(after.version, content)
    plan.add(Step(event, note, after, packed))
    return after


def _newest(number: int, content: Content) -> dict[str, Any]:
    return {"version": number, "sha256": content.sha256, "size": len(content.data)}
