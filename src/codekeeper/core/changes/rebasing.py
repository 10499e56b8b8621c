"""This module carries a change to a record over to another state of that record."""

from dataclasses import replace
from typing import NamedTuple

from codekeeper.core.changes.differences import TextOf
from codekeeper.core.changes.kinds import plain_fields
from codekeeper.core.changes.proposing import is_live
from codekeeper.core.changes.steps import Record
from codekeeper.store.content.files import File
from codekeeper.store.content.notes import Note
from codekeeper.text.edit.merge import merge


class Rebased(NamedTuple):
    """This is the record that a rebased change leads to. The record itself still names the change's own text."""

    record: Record | None
    # The merged text that a file or a note is to have in place of that one.
    text: str | None = None
    has_clash: bool = False


def rebase(before: Record | None, after: Record | None, onto: Record | None, text_of: TextOf) -> Rebased:
    """Apply the change from `before` to `after` to the state `onto`. Where both changed a field, the change wins."""
    if not (before and after and onto and all(map(is_live, (before, after, onto)))):
        return Rebased(after)
    untouched = [field for field in plain_fields(after) if getattr(before, field) == getattr(after, field)]
    record = replace(after, **{field: getattr(onto, field) for field in untouched})

    versions = [each for each in (before, after, onto) if isinstance(each, File | Note)]
    has_attachment = any(isinstance(each, File) and each.media_type for each in versions)
    if not versions or has_attachment:
        return Rebased(record)
    text = merge(*map(text_of, versions))
    return Rebased(record, text, has_clash=text is None)
