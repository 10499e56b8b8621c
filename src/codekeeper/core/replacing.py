"""This module replaces a text in many files at once, in all of them or in none."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

from codekeeper import limits
from codekeeper.core import search
from codekeeper.core.access import pattern_to_change, require_writable, spaces_under
from codekeeper.core.changes import file_steps
from codekeeper.core.changes.commit import operation
from codekeeper.core.changes.file_steps import Saved
from codekeeper.core.changes.plan import Plan
from codekeeper.refusal import Refusal
from codekeeper.store.content.files import File
from codekeeper.text.edit.diff import LineSlicer, line_changes
from codekeeper.text.match.globs import name_filter
from codekeeper.text.names import SHARED
from codekeeper.text.spans import common_prefix

if TYPE_CHECKING:
    from codekeeper.text.edit.substitution import Substitution

SAMPLE_LINES = 5


@dataclass(frozen=True)
class Replaced:
    """This says what a replacement did."""

    # By file name, in that order.
    counts: dict[str, int]
    warnings: dict[str, str]
    # Other owners' files that hold a match, and that were left because the pattern does not name them.
    left_alone: list[str]
    written: list[Saved]

    @property
    def hint(self) -> str:
        """Return a sentence on the shared files that were left, or nothing."""
        return _left_alone_hint(self.left_alone)


@dataclass(frozen=True)
class SampleLine:
    """A sample is a changed line, as it would be."""

    file_name: str
    line: int
    text: str


@operation
def replace_everywhere(
    plan: Plan,
    old: str,
    new: str,
    *,
    regex: bool = False,
    case_sensitive: bool = True,
    whole_word: bool = False,
    file_pattern: str | None = None,
    expected_count: int | None = None,
) -> Replaced:
    """Give each file that holds the text one new version. Counts and sizes are checked before any text is built."""
    from codekeeper.text.edit.substitution import Substitution

    substitution = Substitution(old, new, is_regex=regex, case_sensitive=case_sensitive, whole_word=whole_word)
    named, others = _candidates(plan, substitution, file_pattern)
    deadline = time.monotonic() + limits.BULK_SECONDS
    counts = _measure(plan, substitution, named, deadline, is_regex=regex)
    left_alone = [file.name for file in others if substitution.measure(plan.text(file).text, deadline)[0]]
    _check_counts(counts, expected_count, left_alone)

    written = [
        file_steps.revise(plan, file, lambda content: substitution.apply(content.text, deadline)) for file in counts
    ]
    warnings = {saved.file.name: saved.warning for saved in written if saved.warning}
    return Replaced({file.name: count for file, count in counts.items()}, warnings, left_alone, written)


def sample(plan: Plan, replaced: Replaced) -> list[SampleLine]:
    """Return a few of the lines that a planned replacement changes, from its first files."""
    lines_of_each = max(SAMPLE_LINES // len(replaced.written), 1)
    found: list[SampleLine] = []
    for saved in replaced.written[:SAMPLE_LINES]:
        old = plan.text(saved.before or saved.file).text
        found += islice(_changed_lines(saved.file, old, plan.text(saved.file).text), lines_of_each)
    return found


def _candidates(plan: Plan, substitution: "Substitution", file_pattern: str | None) -> tuple[list[File], list[File]]:
    """Return the files that may hold the text: those that may be changed, and those of other owners that may not."""
    matches = name_filter(file_pattern)
    named: list[File] = []
    others: list[File] = []
    selects_a_file = False
    for space in spaces_under(plan.actor):
        holding = search.files_holding(plan.actor, plan.reader(space), substitution.needles, matches)
        selects_a_file = selects_a_file or holding is not None
        is_named = pattern_to_change(plan.actor, space, file_pattern)
        for file in holding or ():
            if is_named(file.name):
                named.append(file)
            elif space.mount:
                others.append(file)
    if file_pattern and not selects_a_file:
        raise Refusal("no_match", "The file pattern selects no saved file.", "list_files")
    return named, others


def _measure(
    plan: Plan, substitution: "Substitution", files: Sequence[File], deadline: float, *, is_regex: bool
) -> dict[File, int]:
    """Count the occurrences in each file that has any."""
    # The growth of a pattern is only a bound, so the exact size is checked once more when the text is built.
    most_bytes = 2 * limits.FILE_BYTES if is_regex else limits.FILE_BYTES
    counts = {}
    total_bytes = 0
    for file in files:
        count, growth = substitution.measure(plan.text(file).text, deadline)
        if not count:
            continue
        require_writable(plan.actor, plan.space(file.name), file.name)
        if file.size + growth > most_bytes:
            hint = "That would take a file over the size limit. Nothing was changed."
            raise Refusal("code_too_large", hint, file_name=file.name, max=limits.FILE_BYTES)
        counts[file] = count
        total_bytes += file.size + max(growth, 0)
        if len(counts) > limits.BULK_FILES or total_bytes > limits.BULK_BYTES:
            most = limits.BULK_BYTES // limits.MIB
            hint = f"One call changes at most `max` files and {most} MiB. Narrow file_pattern."
            raise Refusal("too_many_files", hint, max=limits.BULK_FILES)
    return counts


def _check_counts(counts: dict[File, int], expected: int | None, left_alone: list[str]) -> None:
    total = sum(counts.values())
    if not total and left_alone:
        raise Refusal("no_match", f"None of your own files holds that text. {_left_alone_hint(left_alone)}")
    if not total:
        raise Refusal("no_match", "No saved file holds that text.")
    if expected not in (None, total):
        found = {file.name: count for file, count in counts.items()}
        hint = f"There are {total} occurrences, not {expected}. Nothing was changed."
        raise Refusal("count_mismatch", hint, replacements=total, counts=found)


def _left_alone_hint(names: Sequence[str]) -> str:
    if not names:
        return ""
    owner = names[0].removeprefix(SHARED).partition("/")[0]
    files = f"{len(names):,} shared files also hold"
    if len(names) == 1:
        files = "1 shared file also holds"
    return f"{files} it. Another owner's files change only under a pattern that names them, such as {SHARED}{owner}/**."


def _changed_lines(file: File, old: str, new: str) -> Iterator[SampleLine]:
    before = LineSlicer(old)
    after = LineSlicer(new)
    for change in line_changes(old, new):
        line = after.cut(change.new_start, change.new_start + min(change.new_count, 1)).rstrip("\r\n")
        # Of a long line, show the part where it starts to differ.
        same = common_prefix(before.cut(change.old_start, change.old_start + 1), line)
        start = max(min(same - limits.LABEL_CHARS, len(line) - 2 * limits.LABEL_CHARS), 0)
        yield SampleLine(file.name, change.new_start, line[start : start + 2 * limits.LABEL_CHARS])
