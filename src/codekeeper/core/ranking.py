"""Ranked search: the files, notes or repository files that best answer a question, each at its best passage."""

import time
from collections import deque
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Literal

from codekeeper import limits
from codekeeper.core import repos
from codekeeper.core.access import Actor, reading, visibility
from codekeeper.core.catalogs import State, Thing
from codekeeper.git import Entry
from codekeeper.refusal import Refusal
from codekeeper.search.fusion import fused
from codekeeper.search.passages import Passage, snippet
from codekeeper.store.content.files import File
from codekeeper.store.content.notes import Note
from codekeeper.text.markup.sections import has_sections
from codekeeper.text.match.globs import FilePattern

Scope = Literal["files", "notes", "both"]

# So many documents, and those of so many passages, are scored in full.
CANDIDATES = 60
# Of a call's time, for catching up. A model that has to start may take the rest.
INDEXING_SECONDS = 0.6 * limits.DEADLINE_SECONDS
MEANING_SECONDS = 0.3 * limits.DEADLINE_SECONDS


@dataclass(frozen=True)
class Result:
    # A saved file, a note, or a file of the repository.
    thing: Thing
    passage: Passage
    snippet: str
    # The spans of its words that match.
    marks: list[tuple[int, int]]

    @property
    def name(self) -> str:
        return _name(self.thing)

    @property
    def is_section(self) -> bool:
        """Whether the passage's address is that of a section, not of a symbol."""
        is_pdf = isinstance(self.thing, File) and self.thing.media_type is not None
        return is_pdf or isinstance(self.thing, Note) or has_sections(self.name)


@dataclass(frozen=True)
class Ranking:
    results: list[Result]
    # How many documents there were to search, and how many of all the index does not hold yet.
    searched: int
    missing: int
    # Whether a model took part.
    meaning: bool = False


def saved(
    actor: Actor,
    query: str,
    limit: int,
    *,
    scope: Scope = "both",
    file_pattern: str | None = None,
    seconds: float | None = None,
) -> Ranking:
    """Among files and notes. A pattern selects files, and the notes on them."""
    runtime, selects, end = actor.runtime, _selector(query, file_pattern), _end(seconds)
    with reading(actor) as reader:
        state = deque(runtime.ranked.of_user(reader.owner_id).steps(reader, end), 1).pop()
        is_visible, only = visibility(actor, reader), None

        def is_wanted(thing: Thing) -> bool:
            if isinstance(thing, File | Entry):
                return scope != "notes" and selects(thing)
            return scope != "files" and selects(thing) and is_visible(thing.target)

        notes = state.things.notes.values()
        if file_pattern or scope != "both" or not all(is_visible(note.target) for note in notes):
            only = {each for each, thing in state.things.items() if is_wanted(thing)}
    return _rank(actor, state, query, limit, only, end)


def in_repo(
    actor: Actor, name: str, query: str, limit: int, *, file_pattern: str | None = None, seconds: float | None = None
) -> Ranking:
    """At its default branch."""
    selects, end, repo = _selector(query, file_pattern), _end(seconds), repos.get(actor, name)
    with repos.at(actor, repo, None) as snapshot:
        state = deque(actor.runtime.ranked.of_repo(repo.id).steps(snapshot, end), 1).pop()
    only = {each for each, thing in state.things.items() if selects(thing)} if file_pattern else None
    return _rank(actor, state, query, limit, only, end)


def _rank(actor: Actor, state: State, query: str, limit: int, only: Collection[int] | None, end: float) -> Ranking:
    # Not at the top, since compiling its patterns would slow every start.
    from codekeeper.search.terms import Analyzer

    allowed, view = state.things if only is None else only, state.view
    if view is None or not allowed:
        return Ranking([], len(allowed), state.missing)
    analyzer, count = Analyzer(), max(CANDIDATES, limit)
    weights = analyzer.weights(query)
    ids, rarities = view.candidates(weights, count, only), view.rarities(weights)
    deadline = min(end + MEANING_SECONDS, time.monotonic() + limits.DEADLINE_SECONDS)
    near = actor.runtime.ranked.meaning.nearest(view.folder.parent, query, count, ids, only, deadline)
    scores = view.scores(weights, [each for each in ids | near.keys() if each in allowed])
    if near := {each: found for each, found in near.items() if each in allowed}:
        scores = fused(scores, near, sum(rarities.values()))
    results = []
    for each in sorted(scores, key=lambda each: (-scores[each].value, _name(state.things[each]), each))[:limit]:
        if found := view.passage(each, scores[each].passage):
            _, passage = found
            shown = snippet(passage.text, analyzer.placed(passage.text), rarities)
            results.append(Result(state.things[each], passage, shown, analyzer.matches(shown, weights)))
    return Ranking(results, len(allowed), state.missing, meaning=bool(near))


def _selector(query: str, file_pattern: str | None) -> Callable[[Thing], bool]:
    """Refuses a bad query or pattern before any work is done."""
    if not query.strip():
        raise Refusal("query_too_short", "Send a question, or one or more words.")
    if len(query) > limits.QUERY_CHARS:
        raise Refusal("query_too_long", "Ask in fewer words.", max=limits.QUERY_CHARS)
    pattern = FilePattern(file_pattern) if file_pattern else None
    return lambda thing: pattern is None or pattern.matches(_name(thing))


def _name(thing: Thing) -> str:
    """A note has that of its file, if it is on one."""
    if isinstance(thing, File | Entry):
        return thing.name if isinstance(thing, File) else thing.path
    return thing.file_name or thing.repo_path or ""


def _end(seconds: float | None) -> float:
    return time.monotonic() + (seconds or INDEXING_SECONDS)
