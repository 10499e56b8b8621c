"""This module joins two texts that each added lines to the end of one base, as happens to a log or a daily note."""

from codekeeper.text.edit.diff import has_words


def joined_appends(base: str, ours: str, theirs: str) -> str | None:
    """Return the base, then their lines, then ours. Every line of the three texts has its line end.

    What both begin with, or what one holds of the other whole, is written once. The result is None if a side changed
    the base, or if they share a line in any other way: under two headings, it may well be meant twice.
    """
    if not (ours.startswith(base) and theirs.startswith(base)):
        return None
    our_tail = ours[len(base) :]
    their_tail = theirs[len(base) :]
    if _contains_lines(their_tail, our_tail):
        return theirs
    if _contains_lines(our_tail, their_tail):
        return ours

    our_lines = our_tail.split("\n")
    their_lines = their_tail.split("\n")
    rest = our_lines[_shared_start(our_lines, their_lines) :]
    repeated = set(map(str.strip, rest)) & set(map(str.strip, their_lines))
    if any(map(has_words, repeated)):
        return None
    return theirs + "\n".join(rest)


def _contains_lines(lines: str, part: str) -> bool:
    return "\n" + part in "\n" + lines


def _shared_start(ours: list[str], theirs: list[str]) -> int:
    """Count the lines that both begin with. A blank line or a fence after those belongs to what follows it."""
    count = 0
    for number, (our_line, their_line) in enumerate(zip(ours, theirs, strict=False), 1):
        if our_line != their_line:
            break
        if has_words(our_line):
            count = number
    return count
