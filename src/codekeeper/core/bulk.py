"""Changes to many files at once, each whole or not at all: replacing a text everywhere, and moving a folder."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from codekeeper import limits
from codekeeper.core import search
from codekeeper.core.access import Actor, space_of_pattern
from codekeeper.core.links import Relinking
from codekeeper.core.plans import Plan, write_files
from codekeeper.core.writes import UNGUARDED, Guard
from codekeeper.refusal import Refusal
from codekeeper.store.content.files import File, FileFilter, files_by_name, last_trashed_together
from codekeeper.text.edit.diff import LineSlicer, line_changes
from codekeeper.text.names import clean_folder
from codekeeper.text.spans import common_prefix

SAMPLE_LINES = 5
SHOWN_NAMES = 20
RESPELT = "It is also spelt with other points, accents or letters, which a search finds and this leaves."


@dataclass(frozen=True)
class Replaced:
    # By file name, in that order.
    counts: dict[str, int]
    warnings: dict[str, str]
    # Only of a dry run: some changed lines, as they would be, each with its file's name and its number.
    sample: list[tuple[str, int, str]]


def replace_everywhere(
    actor: Actor,
    old: str,
    new: str,
    *,
    regex: bool = False,
    case_sensitive: bool = True,
    whole_word: bool = False,
    file_pattern: str | None = None,
    expected_count: int | None = None,
    dry_run: bool = False,
) -> Replaced:
    """One version for each file. The counts and sizes are checked before any new text is built."""
    from codekeeper.text.edit.substitution import Substitution

    substitution = Substitution(old, new, is_regex=regex, case_sensitive=case_sensitive, whole_word=whole_word)
    counts: dict[File, int] = {}
    sample: list[tuple[str, int, str]] = []
    respelt: dict[str, str] = {}

    def fill(plan: Plan) -> None:
        candidates = search.files_holding(actor, plan.reader, substitution.needles, file_pattern)
        deadline = time.monotonic() + limits.BULK_SECONDS
        counts.clear()
        weight = 0
        for file in candidates:
            count, growth = substitution.measure(text := plan.text(file).text, deadline)
            if substitution.misses_a_spelling(text):
                respelt[file.name] = RESPELT
            # The growth of a pattern is only a bound, so the exact size is checked once more when it is built.
            if file.size + growth > limits.FILE_BYTES * (2 if regex else 1):
                hint = "That would take a file over the size limit. Nothing was changed."
                raise Refusal("code_too_large", hint, file_name=file.name, max=limits.FILE_BYTES)
            if count:
                counts[file], weight = count, weight + file.size + max(growth, 0)
            if len(counts) > limits.BULK_FILES or weight > limits.BULK_BYTES:
                hint = f"One call changes at most `max` files and {limits.BULK_BYTES >> 20} MiB. Narrow file_pattern."
                raise Refusal("too_many_files", hint, max=limits.BULK_FILES)
        _check_counts(counts, expected_count, respelt)
        for file in islice(counts, SAMPLE_LINES if dry_run else None):
            if dry_run:
                lines = _changed_lines(file, text := plan.text(file).text, substitution.apply(text, deadline).text)
                sample.extend(islice(lines, max(SAMPLE_LINES // len(counts), 1)))
            else:
                plan.revise(file, lambda content: substitution.apply(content.text, deadline))

    warnings = {
        saved.file.name: saved.warning
        for saved in write_files(actor, (), fill, places=[space_of_pattern(actor, file_pattern)], dry_run=dry_run)
        if saved.warning
    }
    return Replaced(
        {file.name: count for file, count in counts.items()},
        warnings | {name: hint for name, hint in respelt.items() if name not in warnings},
        sample,
    )


def move_folder(
    actor: Actor, folder: str, new_folder: str, guard: Guard = UNGUARDED, links: Relinking | None = None
) -> int:
    """Into a folder that may exist already; `/` is the top. Returns the number of files."""
    old, new = _folder(folder, guard), clean_folder(new_folder)
    count = 0

    def fill(plan: Plan) -> None:
        nonlocal count
        moving = _live_files(plan, old)
        _check_free(plan, [new + file.name.removeprefix(old) for file in moving], {file.name for file in moving})
        # Where one folder is inside the other, a name must be left before it is taken.
        for file in sorted(moving, key=lambda file: len(file.name), reverse=len(new) > len(old)):
            plan.rename(file, new + file.name.removeprefix(old))
        count = len(moving)
        if links:
            links.follow(actor, plan, (old, new))

    write_files(actor, (), fill, places=[old])
    return count


def trash_folder(actor: Actor, folder: str, guard: Guard = UNGUARDED) -> int:
    prefix = _folder(folder, guard)
    return len(
        write_files(actor, (), lambda plan: [plan.trash(file) for file in _live_files(plan, prefix)], places=[prefix])
    )


def restore_folder(
    actor: Actor, folder: str, version: int | None = None, guard: Guard = UNGUARDED, new_folder: str | None = None
) -> int:
    """Brings back what the last deletion in the folder took."""
    old = _folder(folder, guard)
    new = clean_folder(new_folder) if new_folder else old
    if version is not None:
        raise Refusal("version_of_folder", "A folder has no versions. Leave the version out, or name a file.")

    def fill(plan: Plan) -> None:
        if not (trashed := last_trashed_together(plan.reader, old)):
            raise Refusal("not_in_trash", "Nothing from that folder is in the trash.")
        names = [new + file.name.removeprefix(old) for file in trashed]
        _check_free(plan, names, set())
        for file, name in zip(trashed, names, strict=True):
            plan.untrash(file, name)

    return len(write_files(actor, (), fill, places=[old]))


def _check_counts(counts: dict[File, int], expected: int | None, respelt: dict[str, str]) -> None:
    if not (total := sum(counts.values())):
        raise Refusal("no_match", "No saved file holds exactly that text." + f" {RESPELT}" * bool(respelt))
    if expected not in (None, total):
        found = {file.name: count for file, count in counts.items()}
        hint = f"There are {total} occurrences, not {expected}. Nothing was changed."
        raise Refusal("count_mismatch", hint, replacements=total, counts=found)


def _changed_lines(file: File, old: str, new: str) -> Iterator[tuple[str, int, str]]:
    before, after = LineSlicer(old), LineSlicer(new)
    for change in line_changes(old, new):
        line = after.cut(change.new_start, change.new_start + min(change.new_count, 1)).rstrip("\r\n")
        # Of a long line, the part where it starts to differ.
        same = common_prefix(before.cut(change.old_start, change.old_start + 1), line)
        start = max(min(same - limits.LABEL_CHARS, len(line) - 2 * limits.LABEL_CHARS), 0)
        yield file.name, change.new_start, line[start : start + 2 * limits.LABEL_CHARS]


def _folder(name: str, guard: Guard) -> str:
    if guard.sha256:
        raise Refusal("hash_of_folder", "A folder has no hash. Leave the hash out, or name a file.")
    if not (folder := clean_folder(name)):
        raise Refusal("invalid_file_name", "Name a folder: the top one cannot be moved, deleted or restored.")
    return folder


def _live_files(plan: Plan, prefix: str) -> list[File]:
    if found := files_by_name(plan.reader, FileFilter(prefix)):
        return found
    raise Refusal("not_found", "No saved file is in that folder.", "list_files")


def _check_free(plan: Plan, names: list[str], freed: set[str]) -> None:
    if taken := [name for name in names if name not in freed and plan.find(name)]:
        hint = f"{len(taken)} of the new names are taken, such as {taken[0]}. Nothing was changed."
        raise Refusal("file_exists", hint, names=taken[:SHOWN_NAMES])
