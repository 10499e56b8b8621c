"""Where one text occurs in another, counting matches that overlap."""

from codekeeper.text.spans import common_prefix

_SHORT = 64


def count_occurrences(text: str, needle: str) -> int:
    start = text.find(needle)
    if start < 0:
        return 0
    if text.find(needle, start + 1) < 0:
        return 1
    if len(needle) > _SHORT:
        return _count_runs(text, needle, start)

    import stringzilla

    # This compares the whole needle at every match, which only a short one can afford.
    return int(stringzilla.count(text.encode(), needle.encode(), allowoverlap=True))


def _count_runs(text: str, needle: str, start: int) -> int:
    """Two matches that overlap make the text periodic, and every further period holds one more."""
    count = 1
    while (following := text.find(needle, start + 1)) >= 0:
        period = following - start
        repeats = 1
        if period < len(needle):
            repeats += common_prefix(text, text, start + len(needle), following + len(needle)) // period
        count += repeats
        start += repeats * period
    return count


def occurrence_lines(text: str, needle: str, most: int) -> list[int]:
    """The first lines on which a match starts."""
    lines: list[int] = []
    line, offset = 1, 0
    while len(lines) < most and (start := text.find(needle, offset)) >= 0:
        line += text.count("\n", offset, start)
        lines.append(line)
        offset = text.find("\n", start) + 1
        if not offset:
            break
        line += 1
    return lines
