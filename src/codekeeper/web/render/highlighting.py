"""This module gives texts their syntax colours.

Some texts stall a lexer's regex, which no thread can interrupt, so Pygments runs in a process.
"""

import atexit
import hashlib
import json
import sys
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter

from markupsafe import Markup, escape

from codekeeper import limits
from codekeeper.processes import Worker, WorkerFailure
from codekeeper.text.languages import PLAIN
from codekeeper.text.match.query import Matcher
from codekeeper.web.render.characters import reveal_in
from codekeeper.worker_results import WorkerResults

_BOOT = "from codekeeper.web.render import lexing; lexing.serve()"
_CACHE_BYTES = 32 * limits.MIB
_RUN_BYTES = 64
_RESTART_AFTER_BYTES = limits.MIB

# Pieces of text, each after the class of its colour.
Line = list[tuple[str, str]]
# A whole text, as the class and the length of each of its pieces.
Runs = list[tuple[str, int]]


class Lexer:
    """A lexer colours texts in a worker process, and caches the colours."""

    def __init__(self, deadline_seconds: float) -> None:
        self._worker = Worker(_BOOT, deadline_seconds)
        self._results = WorkerResults[list[Runs]](
            self._worker,
            wait_seconds=deadline_seconds,
            max_bytes=_CACHE_BYTES,
            size_of=lambda texts: _RUN_BYTES * sum(map(len, texts)),
        )

    def runs(self, sources: Sequence[tuple[str, str]]) -> list[Runs]:
        """Return the runs of each (language, text). They are empty where colours cannot be had in time."""
        # Lexers expect a last line end.
        request = json.dumps([(language, text + "\n") for language, text in sources]).encode()
        try:
            return self._results.get(hashlib.sha256(request).digest(), lambda: self._ask(request))
        except WorkerFailure:
            return [[] for _ in sources]

    def close(self) -> None:
        """End the worker."""
        self._results.forget()

    def _ask(self, request: bytes) -> list[Runs]:
        (reply,) = self._worker.ask(request, keep=len(request) < _RESTART_AFTER_BYTES)
        return [[(sys.intern(color), length) for color, length in runs] for runs in json.loads(reply)]


_lexer = Lexer(limits.HIGHLIGHT_SECONDS)
atexit.register(_lexer.close)


def highlight(sources: Sequence[tuple[str, str]]) -> list[list[Line]]:
    """Return the lines of each (language, text), without their LF. They are plain if colours cannot be had in time."""
    runs: list[Runs] = [[] for _ in sources]
    if any(language != PLAIN and text for language, text in sources):
        runs = _lexer.runs(sources)
    return [_lines(text, own or [("", len(text))]) for (_, text), own in zip(sources, runs, strict=True)]


def painted(line: Line, marks: Sequence[tuple[int, int]] = ()) -> Markup:
    """Return a line as HTML, with the spans in `marks` marked. Those must be in order."""
    html = []
    # One span for a piece, whatever marks cut it: a browser lays each span out by itself, and would reorder a word.
    for index, parts in groupby(_split(line, marks), key=itemgetter(0)):
        color, whole = line[index]
        piece = "".join(f"<mark>{escape(text)}</mark>" if is_marked else escape(text) for _, text, is_marked in parts)
        if color or not whole.isascii():
            piece = f'<span class="t-{color or "plain"}">{piece}</span>'
        html.append(piece)
    return reveal_in("".join(html))


def with_matches(line: str, matchers: list[Matcher]) -> Markup:
    """Return a line as HTML, with the first match of each matcher marked. Matches that touch get one mark."""
    spans = [matcher.pattern.span(line, None) for matcher in matchers if matcher.count(line.encode())]
    marks: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if marks and start <= marks[-1][1]:
            last_start, last_end = marks[-1]
            marks[-1] = (last_start, max(end, last_end))
        else:
            marks.append((start, end))
    return painted([("", line)], marks)


def part_of(line: Line, start: int, end: int) -> Line:
    """Return the characters of a line from `start` up to `end`, with their colours."""
    return [(line[index][0], text) for index, text, inside in _split(line, [(start, end)]) if inside]


def _lines(text: str, runs: Runs) -> list[Line]:
    lines: list[Line] = [[]]
    at = 0
    for color, length in runs:
        for index, piece in enumerate(text[at : at + length].split("\n")):
            if index:
                lines.append([])
            if piece:
                lines[-1].append((color, piece))
        at += length
    return lines


def _split(line: Line, spans: Sequence[tuple[int, int]]) -> Iterator[tuple[int, str, bool]]:
    """Cut a line's pieces at the edges of `spans`.

    Yield each part with its piece's index and whether it is inside one.
    """
    edges = [edge for span in spans for edge in span]
    at = passed = 0
    for index, (_, text) in enumerate(line):
        start = at
        end = start + len(text)
        while at < end:
            while passed < len(edges) and edges[passed] <= at:
                passed += 1
            stop = end
            if passed < len(edges):
                stop = min(end, edges[passed])
            yield index, text[at - start : stop - start], passed % 2 == 1
            at = stop
