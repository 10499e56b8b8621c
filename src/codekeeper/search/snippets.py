"""This module chooses what a search result shows of its passage."""

import re
from collections.abc import Iterable, Mapping

# A snippet starts where this many characters hold the most of the query, or with that sentence if it starts near.
WINDOW_CHARS = 100
LEAD_CHARS = 30
SNIPPET_CHARS = 300

_LEAD = re.compile(r".*(?:\n|[.!?]\s|[。！？])|\S*\s", re.DOTALL)
_HEADING = re.compile(r"\A(?:#{1,6}[ \t].*|(?:[=~^*#-]{3,}\s*\n)?.+\n[=~^*#-]{3,}[ \t\r]*$)", re.MULTILINE)
# A table's rule, an underline or the fence of a code block.
_ONLY_MARKUP = re.compile(r"[\s|:+=~^*_>-]*|\s*(?:```|~~~).*")
_RULE_OF_TABLE = re.compile(r"^[ \t:-]*\|[ \t|:-]*-[ \t|:\r-]*$", re.MULTILINE)
_CELL_BORDER = re.compile(r"(?<!\\)\|")


def prose(text: str, *, is_section: bool) -> str:
    """Return a passage of a page without its heading, which a result names anyway, and with tables as plain lists."""
    if is_section:
        text = _HEADING.sub("", text)
    has_table = _RULE_OF_TABLE.search(text) is not None
    lines = []
    for line in text.split("\n"):
        if _ONLY_MARKUP.fullmatch(line):
            continue
        if line.lstrip(" >").startswith("|") or (has_table and " | " in line):
            cells = (cell.strip(" \t\r>") for cell in _CELL_BORDER.split(line))
            line = ", ".join(filter(None, cells)).replace("\\|", "|") + ";"
        lines.append(line)
    return "\n".join(lines).removesuffix(";")


def snippet(text: str, placed: Iterable[tuple[int, str]], weights: Mapping[str, float]) -> str:
    """Return the text on one line, from where it says the most of the query. `placed` has its terms, with offsets."""
    found = sorted((offset, term) for offset, term in placed if term in weights)

    def worth(start: int) -> float:
        terms = {term for offset, term in found if 0 <= offset - start < WINDOW_CHARS}
        return sum(weights[term] for term in sorted(terms))

    best_start = max((offset for offset, _ in found), key=worth, default=0)
    start = min(best_start, len(text) - WINDOW_CHARS + LEAD_CHARS)
    if start <= LEAD_CHARS:
        shown = " ".join(text.split())
    else:
        lead = _LEAD.match(text, start - LEAD_CHARS, start)
        if lead:
            start = lead.end()
        shown = "…" + " ".join(text[start:].split())
    if len(shown) > SNIPPET_CHARS:
        return shown[:SNIPPET_CHARS] + "…"
    return shown
