"""This module finds what changed between two texts, line by line, and writes it as a unified diff.

As in git, a line here includes its LF, so a text that ends in one has no empty last line.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from codekeeper.refusal import Refusal
from codekeeper.text.content import Lines
from codekeeper.text.spans import MAX_LINE_RANGES, LineRange, common_lines, join_ranges


@dataclass(frozen=True, slots=True)
class LineChange:
    """A line change replaces a run of old lines with a run of new ones.

    Lines count from 1. Where a count is 0, the start is the line that follows the gap.
    """

    old_start: int
    old_count: int
    new_start: int
    new_count: int

    @property
    def old_end(self) -> int:
        """Return the number of the line that follows the old lines."""
        return self.old_start + self.old_count

    @property
    def new_end(self) -> int:
        """Return the number of the line that follows the new lines."""
        return self.new_start + self.new_count


class LineSlicer:
    """A slicer cuts a text at line numbers. As in git, a line includes its LF, so none follows a final one."""

    def __init__(self, text: str) -> None:
        self._text = text
        # Small blocks, since a diff cuts in many places.
        self._lines = Lines(text, "\n", block=512)
        self.end = self._lines.count
        """The number that follows the last line."""
        if not text.endswith("\n"):
            self.end += 1

    def cut(self, start: int, end: int) -> str:
        """Return the lines from `start` up to `end`, with their line ends."""
        if start >= end:
            return ""
        return self._text[self._offset(start) : self._offset(end)]

    def _offset(self, line: int) -> int:
        if line >= self.end:
            return len(self._text)
        return self._lines.start(line)


CONTEXT_LINES = 3
# libgit2 takes minutes on millions of lines that repeat, and holds the GIL. So long texts are compared a window at a
# time, and once this many lines have been found to differ, the rest is reported as one change.
_WINDOW_LINES = 20_000
_EFFORT_LINES = 300_000
_HUNK_HEADER = re.compile(rb"\n@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
_NEEDS_QUOTING = re.compile(r'["\\\x00-\x1f\x7f]')


def has_words(line: str) -> bool:
    """Tell whether a line says something. Blank lines, rules and lone brackets repeat without being copies."""
    return any(map(str.isalnum, line))


def line_changes(old: str, new: str) -> list[LineChange]:
    """Return the runs of lines that differ between two texts, in order."""
    if old == new:
        return []
    if max(old.count("\n"), new.count("\n")) < _WINDOW_LINES:
        return _compare(old, new, 0, 0)
    head, tail = common_lines(old, new)
    skipped = old.count("\n", 0, head)
    return list(_compare_windows(old[head : len(old) - tail], new[head : len(new) - tail], skipped))


def changed_lines(old: str, new: str) -> list[LineRange]:
    """Return the lines of `new` that differ from `old`. A removal counts for the line that took its place."""
    if not new:
        return []
    ranges = ((change.new_start, max(change.new_start, change.new_end - 1)) for change in line_changes(old, new))
    return join_ranges(ranges, MAX_LINE_RANGES)


def hunks(old: str, new: str, context: int = CONTEXT_LINES) -> list[list[LineChange]]:
    """Return the changes between two texts, a list for each hunk of their diff."""
    return grouped(line_changes(old, new), context)


def grouped(changes: list[LineChange], context: int = CONTEXT_LINES) -> list[list[LineChange]]:
    """Group changes as a unified diff does: those whose context would touch go together."""
    groups: list[list[LineChange]] = []
    for change in changes:
        if not groups or change.old_start - groups[-1][-1].old_end > 2 * context:
            groups.append([])
        groups[-1].append(change)
    return groups


def with_hunk(old: str, new: str, index: int, *, all_but: bool = False) -> str:
    """Return the old text with one hunk of its diff applied, or with `all_but` every other one."""
    found = hunks(old, new)
    if not 0 <= index < len(found):
        raise Refusal("not_found", "The diff has no such hunk.")
    first = found[index][0]
    last = found[index][-1]
    old_lines = LineSlicer(old)
    new_lines = LineSlicer(new)
    if all_but:
        middle = old_lines.cut(first.old_start, last.old_end)
        return new_lines.cut(1, first.new_start) + middle + new_lines.cut(last.new_end, new_lines.end)
    middle = new_lines.cut(first.new_start, last.new_end)
    return old_lines.cut(1, first.old_start) + middle + old_lines.cut(last.old_end, old_lines.end)


def unified_diff(name: str, old: str, new: str, *, context: int = CONTEXT_LINES) -> str:
    """Return the diff between two texts of one file, or nothing if they are the same."""
    body = _body(old, new, context)
    if not body:
        return ""
    return f"--- {_label('a/' + name)}\n+++ {_label('b/' + name)}\n{body}"


def git_diff(old: tuple[str, str] | None, new: tuple[str, str] | None) -> str:
    """Return git's patch between two states of a file, each a name and a text. None is a file that is not there."""
    existing = old or new
    if existing is None or old == new:
        return ""
    old_name, old_text = old or (existing[0], "")
    new_name, new_text = new or (old_name, "")
    lines = [f"diff --git {quoted_path('a/' + old_name)} {quoted_path('b/' + new_name)}"]
    if old is None:
        lines.append("new file mode 100644")
    elif new is None:
        lines.append("deleted file mode 100644")
    elif old_name != new_name:
        lines += [f"rename from {quoted_path(old_name)}", f"rename to {quoted_path(new_name)}"]
    body = _body(old_text, new_text, CONTEXT_LINES)
    if body:
        old_label = _label("a/" + old_name) if old else "/dev/null"
        new_label = _label("b/" + new_name) if new else "/dev/null"
        lines += [f"--- {old_label}", f"+++ {new_label}"]
    return "".join(f"{line}\n" for line in lines) + body


def _body(old: str, new: str, context: int) -> str:
    old_lines = LineSlicer(old)
    new_lines = LineSlicer(new)
    pieces: list[str] = []
    for hunk in hunks(old, new, context):
        pieces += _hunk(hunk, old_lines, new_lines, context)
    return "".join(pieces)


def _compare(old: str, new: str, old_skipped: int, new_skipped: int) -> list[LineChange]:
    """Diff two parts of texts with libgit2. The counts say how many lines of each text come before its part."""
    import pygit2

    # The patch points into these, so they must outlive it.
    old_data = old.encode()
    new_data = new.encode()
    patch = pygit2.Patch.create_from(old_data, new_data, flag=pygit2.enums.DiffOption.FORCE_TEXT, context_lines=0)
    changes = []
    for header in _HUNK_HEADER.finditer(patch.data):
        old_start, old_count, new_start, new_count = map(int, header.groups(b"1"))
        # For an empty range, git gives the line before the gap.
        if old_count == 0:
            old_start += 1
        if new_count == 0:
            new_start += 1
        changes.append(LineChange(old_skipped + old_start, old_count, new_skipped + new_start, new_count))
    return changes


def _compare_windows(old: str, new: str, skipped: int) -> Iterator[LineChange]:
    """Yield the changes between two long texts, which both come after `skipped` lines, a window at a time."""
    old_lines = LineSlicer(old)
    new_lines = LineSlicer(new)
    old_at = new_at = 1
    window = _WINDOW_LINES
    effort = 0
    while effort < _EFFORT_LINES and old_at < old_lines.end and new_at < new_lines.end:
        old_end = min(old_at + window, old_lines.end)
        new_end = min(new_at + window, new_lines.end)
        old_part = old_lines.cut(old_at, old_end)
        new_part = new_lines.cut(new_at, new_end)
        changes = []
        if old_part != new_part:
            changes = _compare(old_part, new_part, skipped + old_at - 1, skipped + new_at - 1)
        if (old_end, new_end) == (old_lines.end, new_lines.end):
            yield from changes
            return

        effort += sum(change.old_count + change.new_count for change in changes)
        unchanged = old_end - old_at - sum(change.old_count for change in changes)
        if unchanged < window // 4:
            # Too little in common to trust: a long insertion or removal may hide the real match.
            window *= 2
            continue
        if changes and (changes[-1].old_end, changes[-1].new_end) == (skipped + old_end, skipped + new_end):
            # A change that reaches the edge of the window may go on, so the next window starts with it.
            unfinished = changes.pop()
            old_end = unfinished.old_start - skipped
            new_end = unfinished.new_start - skipped
        yield from changes
        old_at = old_end
        new_at = new_end
        window = _WINDOW_LINES

    if (old_at, new_at) != (old_lines.end, new_lines.end):
        yield LineChange(skipped + old_at, old_lines.end - old_at, skipped + new_at, new_lines.end - new_at)


def _hunk(changes: list[LineChange], old: LineSlicer, new: LineSlicer, context: int) -> Iterator[str]:
    """Yield the text of one hunk in pieces: its header, and then its changes with their context."""
    first = changes[0]
    last = changes[-1]
    before = min(context, first.old_start - 1)
    after = min(context, old.end - last.old_end)
    old_range = _range(first.old_start - before, last.old_end + after)
    new_range = _range(first.new_start - before, last.new_end + after)
    yield f"@@ -{old_range} +{new_range} @@\n"
    line = first.old_start - before
    for change in changes:
        yield _marked(" ", old.cut(line, change.old_start))
        yield _marked("-", old.cut(change.old_start, change.old_end))
        yield _marked("+", new.cut(change.new_start, change.new_end))
        line = change.old_end
    yield _marked(" ", old.cut(line, line + after))


def _range(start: int, end: int) -> str:
    if end == start:
        return f"{start - 1},0"
    if end == start + 1:
        return str(start)
    return f"{start},{end - start}"


def _marked(mark: str, lines: str) -> str:
    if not lines:
        return ""
    marked = mark + lines.removesuffix("\n").replace("\n", "\n" + mark) + "\n"
    if not lines.endswith("\n"):
        marked += "\\ No newline at end of file\n"
    return marked


def _label(path: str) -> str:
    """Write a path as git does after `---`, where a tab ends one that has a space."""
    quoted = quoted_path(path)
    if quoted == path and " " in path:
        return path + "\t"
    return quoted


def quoted_path(path: str) -> str:
    """Quote a path as git does with `core.quotePath` off, so that a Hebrew name stays readable."""
    if _NEEDS_QUOTING.search(path):
        return '"' + _NEEDS_QUOTING.sub(lambda found: f"\\{ord(found[0]):03o}", path) + '"'
    return path
