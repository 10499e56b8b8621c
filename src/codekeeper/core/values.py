"""This module sets one key of a data file or of front matter, in one file or in all that match a pattern."""

from codekeeper import limits
from codekeeper.core.access import pattern_to_change, spaces_under
from codekeeper.core.changes import file_steps
from codekeeper.core.changes.commit import operation
from codekeeper.core.changes.file_steps import Saved, replace_with
from codekeeper.core.changes.plan import Plan
from codekeeper.core.guards import Guard
from codekeeper.refusal import Refusal
from codekeeper.store.content.files import File, FileFilter, files_by_name
from codekeeper.text.data.key_edits import KeyEdit, has_keys
from codekeeper.text.match.globs import FilePattern


@operation
def set_in_file(plan: Plan, name: str, edit: KeyEdit, guard: Guard) -> tuple[Saved, str | None]:
    """Edit a key of one file. Also return its old value as JSON text, if that is short."""
    file = file_steps.guarded(plan, file_steps.to_change(plan, name), guard)
    text, previous = edit.apply(file.name, plan.text(file).text)
    return file_steps.revise(plan, file, replace_with(text)), previous


@operation
def set_in_files(plan: Plan, file_pattern: str, edit: KeyEdit) -> list[Saved]:
    """Edit a key of every matching file that can have keys, or of none. Return those that this changed."""
    changed = []
    for file in _with_keys(plan, file_pattern):
        old = plan.text(file).text
        try:
            new = edit.apply(file.name, old, may_be_missing=True).text
        except Refusal as refusal:
            hint = f"{file.name}: {refusal.hint} No file was changed."
            raise Refusal(refusal.code, hint, file_name=file.name, **refusal.details) from None
        if new != old:
            changed.append(file_steps.revise(plan, file, replace_with(new)))
    return changed


def _with_keys(plan: Plan, file_pattern: str) -> list[File]:
    matches = FilePattern(file_pattern).matches
    found = []
    for space in spaces_under(plan.actor):
        is_named = pattern_to_change(plan.actor, space, file_pattern)
        matching = (file for file in files_by_name(plan.reader(space), FileFilter()) if matches(file.name))
        found += [file for file in matching if is_named(file.name) and has_keys(file.name) and not file.media_type]
    if not found:
        raise Refusal("no_match", "The file pattern selects no Markdown, JSON, YAML or TOML file.", "list_files")
    if len(found) > limits.BULK_FILES or sum(file.size for file in found) > limits.BULK_BYTES:
        hint = f"One call takes at most `max` files and {limits.BULK_BYTES // limits.MIB} MiB. Narrow file_pattern."
        raise Refusal("too_many_files", hint, max=limits.BULK_FILES)
    return found
