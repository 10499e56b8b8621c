"""Ranked search: the files, notes or repository files that best answer a question, each at its best passage."""

import time
from collections import deque
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from codekeeper import limits
from codekeeper.core import repos
from codekeeper.core.access import Actor, visibility
from codekeeper.core.catalogs import State, Thing
from codekeeper.core.reach import readers
from codekeeper.git import Entry
from codekeeper.refusal import Refusal
from codekeeper.search.fusion import Score, fused
from codekeeper.search.passages import Passage, snippet
from codekeeper.store.content.files import File
from codekeeper.store.content.notes import Note, notes_in_sight
from codekeeper.store.database import Reader
from codekeeper.store.spaces import Space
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
    # How many documents there were to search, and how many of them the index does not hold yet.
    searched: int
    missing: int
    # Whether a model took part.
    meaning: bool = False


@dataclass(frozen=True)
class _Searched:
    """One index, and those of its documents that may be results, by id."""

    state: State
    things: Mapping[int, Thing]

    @property
    def only(self) -> Collection[int] | None:
        return None if self.things is self.state.things else self.things.keys()

    @property
    def missing(self) -> int:
        view = self.state.view
        return self.state.missing and len(self.things.keys() - (view.ids if view else set()))


def saved(
    actor: Actor,
    query: str,
    limit: int,
    *,
    scope: Scope = "both",
    file_pattern: str | None = None,
    seconds: float | None = None,
) -> Ranking:
    """Among files and notes, those of shared folders too. A pattern selects files, and the notes on them."""
    selects, end = _selector(query, file_pattern), _end(seconds)

    def among(reader: Reader) -> _Searched:
        space, is_visible = reader.space, visibility(actor, reader)
        state = deque(actor.runtime.ranked.of_user(space.owner_id).steps(reader.unbounded(), end), 1).pop()

        def is_wanted(thing: Thing) -> bool:
            if isinstance(thing, File | Entry):
                return scope != "notes" and selects(thing)
            return scope != "files" and selects(thing) and is_visible(thing.target)

        notes = state.things.notes.values()
        if space.is_whole and not file_pattern and scope == "both" and all(is_visible(each.target) for each in notes):
            return _Searched(state, state.things)
        shown_notes = {note.id: note for note in notes_in_sight(reader, list(notes))}
        seen = ((each, _in_sight(space, shown_notes, thing)) for each, thing in state.things.items())
        return _Searched(state, {each: thing for each, thing in seen if thing and is_wanted(thing)})

    with readers(actor) as logs:
        searched = [among(reader) for reader in logs.values()]
    return _rank(actor, searched, query, limit, end)


def in_repo(
    actor: Actor, name: str, query: str, limit: int, *, file_pattern: str | None = None, seconds: float | None = None
) -> Ranking:
    """At its default branch."""
    selects, end, repo = _selector(query, file_pattern), _end(seconds), repos.get(actor, name)
    with repos.at(actor, repo, None) as snapshot:
        state = deque(actor.runtime.ranked.of_repo(repo.id).steps(snapshot, end), 1).pop()
    things = {each: thing for each, thing in state.things.items() if selects(thing)} if file_pattern else state.things
    return _rank(actor, [_Searched(state, things)], query, limit, end)


def _rank(actor: Actor, searched: list[_Searched], query: str, limit: int, end: float) -> Ranking:
    # Not at the top, since compiling its patterns would slow every start.
    from codekeeper.search.scoring import View, rarities_in
    from codekeeper.search.terms import Analyzer

    total, missing = sum(len(each.things) for each in searched), sum(each.missing for each in searched)
    if not (views := [(each.state.view, each) for each in searched if each.state.view and each.things]):
        return Ranking([], total, missing)
    analyzer, count = Analyzer(), max(CANDIDATES, limit)
    weights = analyzer.weights(query)
    rarities = rarities_in([view for view, _ in views], weights)
    deadline = min(end + MEANING_SECONDS, time.monotonic() + limits.DEADLINE_SECONDS)
    scores, near = dict[int, Score](), dict[int, Score]()
    homes: dict[int, tuple[View, Thing]] = {}
    for view, part in views:
        # So that a term counts as it would in one index of them all.
        own = rarities_in([view], weights) if len(views) > 1 else rarities
        scaled = {term: weight * rarities[term] / own[term] for term, weight in weights.items()}
        ids = view.candidates(scaled, count, part.only)
        nearest = actor.runtime.ranked.meaning.nearest(view.folder.parent, query, count, ids, part.only, deadline)
        allowed = [each for each in ids | nearest.keys() if each in part.things]
        scores |= view.scores(scaled, allowed)
        near |= {each: nearest[each] for each in allowed if each in nearest}
        homes |= {each: (view, part.things[each]) for each in allowed}
    if near:
        scores = fused(scores, near, sum(rarities.values()))
    results = []
    for each in sorted(scores, key=lambda each: (-scores[each].value, _name(homes[each][1]), each))[:limit]:
        view, thing = homes[each]
        if found := view.passage(each, scores[each].passage):
            _, passage = found
            shown = snippet(passage.text, analyzer.placed(passage.text), rarities)
            results.append(Result(thing, passage, shown, analyzer.matches(shown, weights)))
    return Ranking(results, total, missing, meaning=bool(near))


def _in_sight(space: Space, shown_notes: Mapping[str, Note], thing: Thing) -> Thing | None:
    if isinstance(thing, Note):
        return shown_notes.get(thing.id)
    if space.is_whole or isinstance(thing, Entry):
        return thing
    return replace(thing, name=name) if (name := space.shown(thing.name)) else None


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
